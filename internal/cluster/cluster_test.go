package cluster_test

import (
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"unique"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"reseat.dev/reseat/internal/cluster"
	ct "reseat.dev/reseat/internal/cluster/clustertest"
)

var (
	nodeNames  = []string{"n1", "n2", "n3", "n4"}
	namespaces = []string{"red", "blue"}
	apps       = []string{"web", "db", "cache"}
	selectors  = []*metav1.LabelSelector{
		nil, {}, ct.App("web"), {MatchLabels: map[string]string{"app": "db", "tier": "1"}},
		{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: "In", Values: []string{"web", "db", "web"}}}},
		{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: "NotIn", Values: []string{"web"}}}},
		{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "tier", Operator: "Exists"}}},
	}
)

// world changes a model at random, and keeps a plain copy to recount from.
type world struct {
	*testing.T
	*rand.Rand
	model   *cluster.Cluster
	objects map[cluster.Key]cluster.Object
}

func pick[T any](w *world, choices ...T) T { return choices[w.IntN(len(choices))] }

func (w *world) term() corev1.PodAffinityTerm {
	return corev1.PodAffinityTerm{
		LabelSelector: pick(w, selectors...), TopologyKey: corev1.LabelHostname,
		Namespaces:        pick(w, nil, []string{"red"}, []string{"red", "blue", "red"}),
		NamespaceSelector: pick(w, nil, nil, &metav1.LabelSelector{}, &metav1.LabelSelector{MatchLabels: map[string]string{"team": "a"}}),
	}
}

func (w *world) pod() cluster.Object {
	p := ct.Pod(fmt.Sprint("p", w.IntN(8))).Of(pick(w, apps...)).In(pick(w, namespaces...)).On(pick(w, append(nodeNames, "")...))
	changes := []func() ct.PodBuilder{
		p.Bare, p.Terminating, p.Unready,
		func() ct.PodBuilder { return p.Phase(corev1.PodSucceeded) },
		func() ct.PodBuilder { return p.Phase(corev1.PodFailed) },
		func() ct.PodBuilder { return p.Restarts(1) },
		func() ct.PodBuilder { return p.Annotate(cluster.MarkMove, "true") },
		func() ct.PodBuilder { return p.Needs("db", corev1.LabelHostname) },
		func() ct.PodBuilder { return p.Label("tier", pick(w, "1", "")) },
		func() ct.PodBuilder { return p.Request("example.com/gpu", "1") },
		func() ct.PodBuilder { return p.HostPort(80) },
		func() ct.PodBuilder { return p.Claim("data") },
		func() ct.PodBuilder { return p.Selects(corev1.LabelTopologyZone, "a") },
		func() ct.PodBuilder { return p.Spreads(corev1.LabelTopologyZone, corev1.DoNotSchedule) },
	}
	for range w.IntN(3) {
		pick(w, changes...)()
	}
	if w.IntN(3) == 0 {
		p.API.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution:  []corev1.PodAffinityTerm{w.term()},
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 1, PodAffinityTerm: w.term()}}[:w.IntN(2)],
		}}
	}
	return p.Shrunk()
}

func (w *world) node() cluster.Object {
	n := ct.Node(pick(w, nodeNames...)).Zone(pick(w, "a", "b"))
	if w.IntN(2) == 0 {
		n.Taint("x:NoSchedule")
	}
	n.API.Status.Images = []corev1.ContainerImage{{Names: []string{pick(w, "app:1", "app:2")}}}
	return n.Shrunk()
}

func (w *world) change() {
	object := pick(w, w.pod, w.pod, w.pod, w.node,
		func() cluster.Object { return &cluster.ExpiredLease{Node: pick(w, nodeNames...)} },
		func() cluster.Object {
			return &cluster.Namespace{Name: pick(w, namespaces...), Labels: map[string]string{"team": pick(w, "a", "b")}}
		})()
	key := object.Key()
	want := w.objects[key]
	var got cluster.Object
	switch w.IntN(8) {
	case 0, 1:
		got = w.model.Delete(key)
		delete(w.objects, key)
	case 2:
		if want != nil {
			object = want // the very same value again
		}
		fallthrough
	default:
		got, w.objects[key] = w.model.Put(object), object
	}
	if got != want {
		w.Fatalf("writing %s returned %v, want %v", key, got, want)
	}
}

func (w *world) play(steps, depth int) {
	for range steps {
		if depth < 2 && w.IntN(10) == 0 {
			before, undo := maps.Clone(w.objects), w.model.Try()
			w.play(4, depth+1)
			undo()
			w.objects = before
		} else {
			w.change()
		}
		w.checkNodes()
		w.checkWorkloads()
		w.checkSigns()
		w.checkGroups()
	}
}

func TestIndexesAndTotalsEqualARecount(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := &world{t, rand.New(rand.NewPCG(seed, 0)), cluster.New(), map[cluster.Key]cluster.Object{}} //nolint:gosec // seeded on purpose
			w.play(100, 0)
		})
	}
}

// same compares pods with those of the plain copy that meet a condition.
func (w *world) same(what string, got []*cluster.Pod, wanted func(*cluster.Pod) bool) (want []*cluster.Pod) {
	for _, object := range w.objects {
		if pod, ok := object.(*cluster.Pod); ok && wanted(pod) {
			want = append(want, pod)
		}
	}
	if len(got) != len(want) || slices.ContainsFunc(want, func(p *cluster.Pod) bool { return !slices.Contains(got, p) }) {
		w.Fatalf("%s: got %v, want %v", what, got, want)
	}
	return want
}

func (w *world) checkNodes() {
	index, images := 0, 0
	for _, name := range nodeNames {
		node, _ := w.objects[cluster.Key{Kind: cluster.KindNode, Name: name}].(*cluster.Node)
		state := w.model.Node(name)
		if node == nil && state == nil {
			continue
		}
		_, silent := w.objects[cluster.Key{Kind: cluster.KindLease, Name: name}]
		if state == nil || state.Node != node || state.Silent != silent || state.Index != index || w.model.Nodes()[index] != state {
			w.Fatalf("%s is %+v, want %+v at %d, silent: %t", name, state, node, index, silent)
		}
		index++
		if node.Images[0].Name.Value() == "app:1" {
			images++
		}
		w.checkTotals(state)
	}
	if got := w.model.NodesWithImage(unique.Make("app:1")); got != images || len(w.model.Nodes()) != index {
		w.Fatalf("%d nodes, %d with the image; want %d and %d", len(w.model.Nodes()), got, index, images)
	}
}

func (w *world) checkTotals(state *cluster.NodeState) {
	var used, staying cluster.Demand
	add := func(sum *cluster.Demand, pod *cluster.Pod, counts bool) {
		if counts {
			sum.Requests.Add(&pod.Requests, 1)
			sum.NonZero.Add(&pod.NonZero, 1)
		}
	}
	for _, pod := range w.same("pods on "+state.Name, state.Pods, func(p *cluster.Pod) bool { return p.Node == state.Name }) {
		add(&used, pod, !pod.Finished())
		add(&staying, pod, pod.Live())
		if got, want := w.model.NodeMatches(pod.Rules).Admits(state), pod.Rules.Selects(state.Node) && len(state.Taints) == 0; got != want {
			w.Fatalf("the cached verdict on %s for %s is %t", state.Name, pod, got)
		}
		zones := w.model.Domains(pod.Rules, &cluster.Spread{TopologyKey: corev1.LabelTopologyZone, HonorAffinity: true})
		if slices.Contains(zones[w.model.Topology(corev1.LabelTopologyZone).Of(state)], state) != pod.Rules.Selects(state.Node) {
			w.Fatalf("the cached domains of %s are wrong about %s", pod, state.Name)
		}
	}
	if diff := cmp.Diff([]cluster.Demand{used, staying}, []cluster.Demand{state.Used, state.Staying}, cmpopts.EquateEmpty()); diff != "" {
		w.Fatalf("totals of %s (-want +got):\n%s", state.Name, diff)
	}
	summary := w.model.NodeSummaries()[state.Index]
	if summary.Requested.MilliCPU != used.Requests.MilliCPU || summary.Requested.Pods != used.Requests.Pods || summary.NonZero.Memory != used.NonZero.Memory ||
		summary.Allocatable.MilliCPU != state.Allocatable.MilliCPU || summary.Tainted != (len(state.Taints) > 0) {
		w.Fatalf("the brief of %s is out of date: %+v", state.Name, summary)
	}
	w.same("port users", state.PortUsers, func(p *cluster.Pod) bool { return p.Node == state.Name && len(p.Ports) > 0 && !p.Finished() })
}

func (w *world) checkWorkloads() {
	var all []*cluster.Pod
	for workload := range w.model.Workloads("") {
		pods := w.same(workload.Key.String(), workload.Pods, func(p *cluster.Pod) bool { return p.Workload() == workload.Key })
		if all = append(all, pods...); len(pods) == 0 {
			w.Fatalf("%s outlived its pods", workload.Key)
		}
	}
	w.same("pods of all workloads", all, func(*cluster.Pod) bool { return true })
	w.same("unscheduled", slices.Collect(w.model.Unscheduled()), func(p *cluster.Pod) bool { return p.Node == "" })
	if got := w.model.Count(cluster.KindPod); got != len(all) {
		w.Fatalf("counted %d pods, want %d", got, len(all))
	}
}

func (w *world) checkSigns() {
	for index, shows := range map[cluster.Index]func(*cluster.Pod) bool{
		cluster.IndexFailed:       func(p *cluster.Pod) bool { return p.Phase == corev1.PodFailed },
		cluster.IndexRestarted:    func(p *cluster.Pod) bool { return p.Restarts > 0 },
		cluster.IndexChoosesNodes: func(p *cluster.Pod) bool { return len(p.Rules.NodeSelector) > 0 },
		cluster.IndexAffinity:     func(p *cluster.Pod) bool { return len(p.Affinity) > 0 },
		cluster.IndexAntiAffinity: func(p *cluster.Pod) bool { return len(p.AntiAffinity) > 0 },
		cluster.IndexSpread:       func(p *cluster.Pod) bool { return len(p.Spread) > 0 },
		cluster.IndexMoveMark:     func(p *cluster.Pod) bool { return len(p.Marks) > 0 },
		cluster.IndexSharesNode: func(p *cluster.Pod) bool {
			return slices.ContainsFunc(w.model.Workload(p.Workload()).Pods, func(other *cluster.Pod) bool {
				return other != p && p.Node != "" && other.Node == p.Node
			})
		},
	} {
		want := slices.DeleteFunc(slices.Collect(w.model.Workloads("")), func(workload *cluster.Workload) bool {
			return !slices.ContainsFunc(workload.Pods, shows)
		})
		got := slices.Collect(w.model.Indexed(index))
		if len(got) != len(want) || slices.ContainsFunc(want, func(workload *cluster.Workload) bool { return !slices.Contains(got, workload) }) {
			w.Fatalf("sign %d is shown by %v, want %v", index, got, want)
		}
	}
}

func (w *world) residents(groups iter.Seq[*cluster.Group]) (pods []*cluster.Pod) {
	for group := range groups {
		for _, resident := range group.Residents {
			if state := w.model.Node(resident.Pod.Node); state != resident.Node && (state != nil || resident.Node.Node != nil) {
				w.Fatalf("%s points at a node that is not its own", resident.Pod)
			}
			pods = append(pods, resident.Pod)
		}
	}
	return pods
}

func resides(p *cluster.Pod) bool { return p.Node != "" && !p.Finished() }

func (w *world) checkGroups() {
	namespace := pick(w, namespaces...)
	selector, err := metav1.LabelSelectorAsSelector(pick(w, selectors...))
	if err != nil {
		w.Fatal(err)
	}
	w.same("Select "+selector.String(), w.residents(w.model.Select(namespace, selector)), func(p *cluster.Pod) bool {
		return resides(p) && p.Namespace == namespace && selector.Matches(labels.Set(p.Labels))
	})
	w.same("UsingClaim", w.residents(slices.Values(w.model.UsingClaim(namespace, "data"))), func(p *cluster.Pod) bool {
		return resides(p) && p.Namespace == namespace && len(p.Volumes.Claims) > 0
	})

	subject, _ := w.pod().(*cluster.Pod)
	for _, term := range subject.AntiAffinity {
		w.same("SelectTerm", w.residents(w.model.SelectTerm(&term)), func(p *cluster.Pod) bool {
			return resides(p) && w.model.Matches(&term, p.PodClass)
		})
	}
	seeks := func(p *cluster.Pod) bool {
		return resides(p) && (slices.ContainsFunc(slices.Concat(p.AntiAffinity, p.Preferred), func(term cluster.Term) bool {
			return w.model.Matches(&term, subject.PodClass)
		}) || slices.ContainsFunc(p.Spread, func(spread cluster.Spread) bool {
			return p.Namespace == subject.Namespace && spread.Selector.Matches(labels.Set(subject.Labels))
		}))
	}
	// Seeking may return more than it must.
	found := slices.DeleteFunc(w.residents(slices.Values(w.model.Seeking(subject.PodClass))), func(p *cluster.Pod) bool { return !seeks(p) })
	w.same("Seeking", found, seeks)
}
