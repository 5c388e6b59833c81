package controller

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"reseat.dev/reseat/controller/evictor"
	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/placement"
	"reseat.dev/reseat/watchers"
)

// How long the simulated cluster takes over each step of a move.
const (
	createDelay = 10 * time.Millisecond
	bindDelay   = 20 * time.Millisecond
	stopDelay   = time.Second
	startDelay  = 2 * time.Second
)

// world is a cluster on testing/synctest's clock: ReplicaSets, a scheduler,
// kubelets, disruption budgets and the Eviction API. It is for logic and timing.
// What Kubernetes itself would do is tested in e2e.
type world struct {
	t      *testing.T
	random *rand.Rand

	mu        sync.Mutex
	over      bool
	truth     *cluster.Cluster
	scheduler *placement.Predictor
	watches   []chan watchers.Update
	nodes     map[string]NodeBuilder
	apps      map[string]*app
	pods      map[string]PodBuilder
	evictions []eviction
	calls     int
	quirks    quirks
}

// quirks are the ways in which the world can misbehave. Each may be nil.
type quirks struct {
	refuseCreate func(app string) bool
	redirect     func(app string) (node string)
	// start returns the pod as its kubelet leaves it, in place of Ready.
	start  func(pod PodBuilder) (PodBuilder, bool)
	answer func(m *move.Move) (evictor.Answer, bool)
}

type app struct {
	template PodBuilder
	replicas int
	made     int
	// minAvailable is below zero for an app with no disruption budget.
	minAvailable int
}

type eviction struct {
	// at counts from the start of the test.
	at   time.Duration
	move *move.Move
	// wasServing is false for a pod that was down already.
	wasServing bool
	// serving is how many of the app's pods were Ready afterwards.
	serving, replicas int
}

func simulate(t *testing.T, seed uint64, play func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{
			t: t, random: rand.New(rand.NewPCG(seed, 0)), truth: Cluster(),
			nodes: map[string]NodeBuilder{}, apps: map[string]*app{}, pods: map[string]PodBuilder{},
		}
		w.scheduler = placement.New(w.truth, placement.DefaultConfig(), 34)
		defer w.change(func() { w.over = true })
		play(w)
	})
}

// pass lets time go by, and everything that it sets off come to rest.
func (w *world) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (w *world) now() time.Duration { return time.Since(Now) }

// change runs f with the world locked, and then lets its controllers react.
func (w *world) change(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
	w.countBudgets()
}

func (w *world) after(d time.Duration, f func()) {
	time.AfterFunc(d, func() {
		w.change(func() {
			if !w.over {
				f()
			}
		})
	})
}

func (w *world) send(update watchers.Update) {
	update.Apply(w.truth, func(_, _ cluster.Object) {})
	for _, watch := range w.watches {
		watch <- update
	}
}

func (w *world) put(parts ...Part) {
	for _, part := range parts {
		for _, object := range part.Objects() {
			w.send(watchers.Put(object))
		}
	}
}

func (w *world) add(parts ...Part) { w.change(func() { w.put(parts...) }) }

// setNodes adds nodes, or replaces them.
func (w *world) setNodes(nodes ...NodeBuilder) {
	w.change(func() {
		for _, node := range nodes {
			w.nodes[node.API.Name] = node
			w.put(node)
		}
		w.after(bindDelay, w.schedule)
	})
}

func (w *world) plainNodes(names ...string) {
	for _, name := range names {
		w.setNodes(Node(name))
	}
}

// deploy starts a Deployment with a Ready replica on each of the nodes.
func (w *world) deploy(template PodBuilder, nodes ...string) {
	w.change(func() {
		a := &app{template: template, replicas: len(nodes), minAvailable: -1}
		w.apps[template.API.Name] = a
		w.put(template.Owners(a.replicas))
		for _, node := range nodes {
			w.setPod(a.next().On(node))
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
		w.put(w.apps[name].template.Owners(replicas))
		w.reconcile(name)
	})
}

func (a *app) next() PodBuilder {
	a.made++
	return a.template.Copy(fmt.Sprintf("%s-%d", a.template.API.Name, a.made))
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

func (w *world) live(name string) []PodBuilder {
	var live []PodBuilder
	if workload := w.truth.Workload(cluster.Key{Kind: cluster.KindDeployment, Namespace: w.apps[name].template.API.Namespace, Name: name}); workload != nil {
		for _, pod := range workload.Pods {
			if pod.Live() {
				live = append(live, w.pods[pod.Name])
			}
		}
	}
	slices.SortFunc(live, func(a, b PodBuilder) int { return compareNames(a.API.Name, b.API.Name) })
	return live
}

func compareNames(a, b string) int { return slices.Compare([]byte(a), []byte(b)) }

func (w *world) serving(name string) int {
	return len(slices.DeleteFunc(w.live(name), func(pod PodBuilder) bool { return !w.truth.Serving(pod.Shrunk()) }))
}

func (w *world) reconcile(name string) {
	a, live := w.apps[name], w.live(name)
	for _, pod := range live[min(len(live), a.replicas):] {
		w.terminate(pod)
	}
	for range a.replicas - len(live) {
		if w.quirks.refuseCreate != nil && w.quirks.refuseCreate(name) {
			w.after(time.Minute, func() { w.reconcile(name) })
			return
		}
		w.setPod(a.next().Created(time.Now().Truncate(time.Second)).On(""))
	}
	w.after(bindDelay, w.schedule)
}

func (w *world) terminate(pod PodBuilder) {
	w.setPod(pod.Terminating())
	w.after(createDelay, func() { w.reconcile(pod.API.Labels["app"]) })
	w.after(stopDelay, func() {
		delete(w.pods, pod.API.Name)
		w.send(watchers.Delete(pod.Shrunk().Key()))
		w.schedule()
	})
}

// schedule binds each Pending pod to any node that could win.
func (w *world) schedule() {
	pending := slices.SortedFunc(w.truth.Unscheduled(), func(a, b *cluster.Pod) int { return compareNames(a.Name, b.Name) })
	for _, waiting := range pending {
		pod, node := w.pods[waiting.Name], ""
		if winners := w.scheduler.Predict(waiting.PodClass, placement.Options{}).Winners; len(winners) > 0 {
			node = winners[w.random.IntN(len(winners))].Name
		}
		if w.quirks.redirect != nil {
			node = w.quirks.redirect(waiting.Labels["app"])
		}
		if node != "" && waiting.Live() {
			w.setPod(pod.On(node))
			w.after(startDelay, func() { w.start(waiting.Name) })
		}
	}
}

func (w *world) start(name string) {
	pod, ok := w.pods[name]
	if !ok {
		return
	}
	if w.quirks.start != nil {
		if started, odd := w.quirks.start(pod); odd {
			w.setPod(started)
			return
		}
	}
	w.setPod(ready(pod))
}

func ready(pod PodBuilder) PodBuilder {
	return pod.Edit(func(pod *corev1.Pod) {
		pod.Status.Phase, pod.Status.Conditions[0].Status = corev1.PodRunning, corev1.ConditionTrue
		pod.Status.ContainerStatuses[0].State = corev1.ContainerState{}
	})
}

func (w *world) setBudget(name string, minAvailable int) {
	w.change(func() { w.apps[name].minAvailable = minAvailable })
}

func (w *world) countBudgets() {
	for name, a := range w.apps {
		if a.minAvailable < 0 {
			continue
		}
		healthy, wanted := int32(w.serving(name)), int32(a.minAvailable)
		budget := Budget(name, name, policyv1.PodDisruptionBudgetStatus{
			CurrentHealthy: healthy, DesiredHealthy: wanted, DisruptionsAllowed: max(0, healthy-wanted),
		})[0].(*cluster.Budget)
		if old := cluster.Get[*cluster.Budget](w.truth, budget.Key()); old == nil || old.BudgetStatus != budget.BudgetStatus {
			w.put(Objects{budget})
		}
	}
}

// Evict implements Evictor.
func (w *world) Evict(_ context.Context, m *move.Move) (answer evictor.Answer) {
	w.change(func() {
		w.calls++
		if w.quirks.answer != nil {
			var odd bool
			if answer, odd = w.quirks.answer(m); odd {
				return
			}
		}
		pod, ok := w.pods[m.Pod.Name]
		name := m.Pod.Labels["app"]
		switch {
		case !ok || pod.API.DeletionTimestamp != nil:
			answer.Verdict = evictor.Gone
		case m.Pod.Ready && w.serving(name) <= w.apps[name].minAvailable:
			answer = evictor.Answer{Verdict: evictor.Refused, Hold: move.Holdf(move.DisruptionBudget, move.OnBudget, "no budget")}
		default:
			wasServing := w.truth.Serving(pod.Shrunk())
			w.terminate(pod)
			w.evictions = append(w.evictions, eviction{w.now(), m, wasServing, w.serving(name), w.apps[name].replicas})
			answer.Verdict = evictor.Accepted
		}
	})
	return answer
}

func (w *world) evicted() (evictions []eviction) {
	w.change(func() { evictions = slices.Clone(w.evictions) })
	return evictions
}

// layout counts the live pods on each node that has any.
func (w *world) layout() map[string]int {
	layout := map[string]int{}
	w.change(func() {
		for _, pod := range w.pods {
			if pod.API.DeletionTimestamp == nil {
				layout[pod.API.Spec.NodeName]++
			}
		}
	})
	return layout
}

func (w *world) expectLayout(want map[string]int) {
	w.t.Helper()
	if got := w.layout(); !maps.Equal(got, want) {
		w.t.Errorf("at %s the pods lie %v, want %v", w.now(), got, want)
	}
}

func (w *world) expectEvictions(want int) []eviction {
	w.t.Helper()
	got := w.evicted()
	if len(got) != want {
		w.t.Fatalf("at %s there were %d evictions, want %d: %v", w.now(), len(got), want, got)
	}
	return got
}

func (e eviction) String() string {
	return fmt.Sprintf("\n%s %s %s→%s %s", e.at, e.move.Pod.Name, e.move.Pod.Node, e.move.To, e.move.Strategy)
}
