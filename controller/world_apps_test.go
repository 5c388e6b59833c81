package controller

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
)

// operator is the kind of an owner that reseat can't read. Like a StatefulSet, it replaces a pod only once that is gone.
const operator cluster.Kind = "Database"

// app is a workload: a Deployment, a StatefulSet or an operator's, as its template's owner says.
type app struct {
	template PodBuilder
	replicas int
	minReady time.Duration
	made     int
	// minAvailable is below zero for an app with no disruption budget.
	minAvailable int
	lastCrash    time.Time
}

func (a *app) kind() cluster.Kind { return cluster.Kind(a.template.API.OwnerReferences[0].Kind) }

// next makes the next pod. Only a StatefulSet's has the ordinal in its name.
func (a *app) next(ordinal int) PodBuilder {
	a.made++
	pod := a.template.Copy(fmt.Sprintf("%s-%d", a.template.API.Name, a.made))
	if a.kind() == cluster.KindStatefulSet {
		pod.API.Name, pod.API.UID = a.nameOf(ordinal), types.UID(pod.API.Name)
	}
	return pod
}

func (a *app) nameOf(ordinal int) string { return fmt.Sprintf("%s-%d", a.template.API.Name, ordinal) }

func (w *world) putOwners(a *app) {
	if a.kind() == operator {
		return
	}
	owners := a.template.Owners(a.replicas)
	for _, owner := range owners {
		owner.(*cluster.Owner).MinReady = a.minReady
	}
	w.put(owners)
}

// deploy starts an app with a Ready replica on each of the nodes.
func (w *world) deploy(template PodBuilder, nodes ...string) {
	w.change(func() {
		a := &app{template: template, replicas: len(nodes), minAvailable: -1}
		w.apps[template.API.Name] = a
		w.putOwners(a)
		for i, node := range nodes {
			w.setPod(a.next(i).On(node))
		}
	})
}

// deploySingles starts that many single-replica Deployments on a node.
func (w *world) deploySingles(template PodBuilder, count int, node string) {
	for i := range count {
		name := fmt.Sprint(template.API.Name, i)
		w.deploy(template.Copy(name).Of(name), node)
	}
}

func (w *world) scale(name string, replicas int) {
	w.change(func() {
		w.apps[name].replicas = replicas
		w.putOwners(w.apps[name])
		w.reconcile(name)
	})
}

func (w *world) setMinReady(name string, minReady time.Duration) {
	w.change(func() {
		w.apps[name].minReady = minReady
		w.putOwners(w.apps[name])
	})
}

func (w *world) setPod(pod PodBuilder) {
	w.pods[pod.API.Name] = pod
	w.put(pod)
}

// editPods changes each live pod of an app.
func (w *world) editPods(name string, edit func(PodBuilder) PodBuilder) {
	w.change(func() {
		for _, pod := range w.live(name) {
			w.setPod(edit(pod))
		}
	})
}

// podsOf includes those that are terminating.
func (w *world) podsOf(name string) (pods []PodBuilder) {
	if workload := w.truth.Workload(w.apps[name].template.Shrunk().Workload()); workload != nil {
		for _, pod := range workload.Pods {
			pods = append(pods, w.pods[pod.Name])
		}
	}
	slices.SortFunc(pods, func(a, b PodBuilder) int { return cmp.Compare(a.API.Name, b.API.Name) })
	return pods
}

func (w *world) live(name string) []PodBuilder {
	return slices.DeleteFunc(w.podsOf(name), func(pod PodBuilder) bool {
		return pod.API.DeletionTimestamp != nil || pod.API.Status.Phase == corev1.PodFailed
	})
}

// isReady and isAvailable read the world's own objects, and none of reseat's code.
func (w *world) isReady(pod PodBuilder) bool {
	node, exists := w.nodes[pod.API.Spec.NodeName]
	return exists && node.API.Status.Conditions[0].Status == corev1.ConditionTrue &&
		pod.API.DeletionTimestamp == nil && pod.API.Status.Conditions[0].Status == corev1.ConditionTrue
}

func (w *world) isAvailable(pod PodBuilder) bool {
	return w.isReady(pod) && time.Since(pod.API.Status.Conditions[0].LastTransitionTime.Time) >= w.apps[pod.API.Labels["app"]].minReady
}

// serving counts the app's Ready pods, as a disruption budget does.
func (w *world) serving(name string) int {
	return len(slices.DeleteFunc(w.live(name), func(pod PodBuilder) bool { return !w.isReady(pod) }))
}

func (w *world) available(name string) int {
	return len(slices.DeleteFunc(w.live(name), func(pod PodBuilder) bool { return !w.isAvailable(pod) }))
}

// reconcile does what the app's controller would.
func (w *world) reconcile(name string) {
	if a := w.apps[name]; a.kind() == cluster.KindStatefulSet {
		w.reconcileInOrder(a)
	} else {
		w.reconcileCount(a)
	}
	w.after(bindDelay, w.schedule)
}

func (w *world) reconcileCount(a *app) {
	name := a.template.API.Name
	live := slices.DeleteFunc(w.live(name), func(pod PodBuilder) bool { return pod.API.Labels[cluster.MarkReleased] != "" })
	w.sortByWorth(live)
	for _, pod := range live[min(len(live), a.replicas):] {
		w.terminate(pod)
	}
	missing := a.replicas - len(live)
	if a.kind() == operator {
		missing = a.replicas - len(w.podsOf(name))
	}
	for ; missing > 0 && w.create(a, 0); missing-- {
	}
}

func (w *world) reconcileInOrder(a *app) {
	name := a.template.API.Name
	for _, pod := range w.live(name) {
		var ordinal int
		if _, err := fmt.Sscanf(pod.API.Name, name+"-%d", &ordinal); err == nil && ordinal >= a.replicas {
			w.terminate(pod)
		}
	}
	for ordinal := range a.replicas {
		pod, exists := w.pods[a.nameOf(ordinal)]
		if !exists {
			w.create(a, ordinal)
		}
		if !exists || !w.isAvailable(pod) {
			return
		}
	}
}

// create reports false if the pod was refused, and then tries again in a minute.
func (w *world) create(a *app, ordinal int) bool {
	name := a.template.API.Name
	if w.quirks.refuseCreate != nil && w.quirks.refuseCreate(name) {
		w.after(time.Minute, func() { w.reconcile(name) })
		return false
	}
	w.setPod(w.gate(a.next(ordinal).Created(time.Now().Truncate(time.Second)).On("")))
	return true
}

// sortByWorth puts last the pods that a ReplicaSet with too many would delete first.
func (w *world) sortByWorth(pods []PodBuilder) {
	perNode := map[string]int{}
	for _, pod := range pods {
		perNode[pod.API.Spec.NodeName]++
	}
	progress := func(pod *cluster.Pod) int {
		return len(slices.DeleteFunc([]bool{pod.Node != "", pod.Phase == corev1.PodRunning, pod.Ready}, func(reached bool) bool { return !reached }))
	}
	slices.SortStableFunc(pods, func(x, y PodBuilder) int {
		a, b := x.Shrunk(), y.Shrunk()
		return cmp.Or(cmp.Compare(progress(b), progress(a)), cmp.Compare(perNode[a.Node], perNode[b.Node]), a.Created.Compare(b.Created))
	})
}

func (w *world) setBudget(name string, minAvailable int) {
	w.change(func() {
		if w.apps[name].minAvailable = minAvailable; !slices.Contains(w.budgeted, name) {
			w.budgeted = append(w.budgeted, name)
		}
	})
}

func (w *world) countBudgets() {
	for _, name := range w.budgeted {
		healthy, wanted := int32(w.serving(name)), int32(w.apps[name].minAvailable)
		budget := Budget(name, name, policyv1.PodDisruptionBudgetStatus{
			CurrentHealthy: healthy, DesiredHealthy: wanted, DisruptionsAllowed: max(0, healthy-wanted),
		})[0].(*cluster.Budget)
		if old := cluster.Get[*cluster.Budget](w.truth, budget.Key()); old == nil || old.BudgetStatus != budget.BudgetStatus {
			w.put(Objects{budget})
		}
	}
}
