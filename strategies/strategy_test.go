package strategies

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy/policytest"
)

// willing is a Planner with no rules, and a scheduler that always picks the
// emptiest node on which a move helps.
type willing struct {
	Planner
	view     *View
	strategy Strategy
	moves    []string
	again    time.Time
}

func (w *willing) Offer(p Proposal) Answer {
	if !w.Eligible(p.Pod) {
		return Refused
	}
	if p.Wait != nil {
		return Later
	}
	defer w.view.Delete(p.Pod.Key())
	if p.Rank == move.CleanUp {
		w.moves = append(w.moves, p.Pod.Name)
		return Accepted
	}
	var best *cluster.NodeState
	for _, node := range w.view.Nodes() {
		if node.Name != p.Pod.Node && w.view.takes(w.view.NodeMatches(p.Pod.Rules), node) && (p.Helps == nil || p.Helps(node)) &&
			(best == nil || Load(node) < Load(best)) {
			best = node
		}
	}
	if best == nil {
		w.moves = append(w.moves, p.Pod.Name+" to nowhere")
		return Accepted
	}
	w.view.Put(p.Pod.StandIn(p.Pod.PodClass, best.Name, true, Now))
	w.moves = append(w.moves, p.Pod.Name+" to "+best.Name)
	return Accepted
}

func (w *willing) Eligible(pod *cluster.Pod) bool {
	return !pod.Assumed && w.strategy.Covers(pod.Namespace, pod.Labels)
}
func (*willing) Sees(*cluster.NodeState) bool                     { return true }
func (*willing) Moved(*cluster.Pod) bool                          { return false }
func (*willing) DefaultSpread(*cluster.PodClass) []cluster.Spread { return nil }
func (w *willing) LookAgainAt(t time.Time)                        { w.again = move.Earliest(w.again, t) }
func (*willing) Note(string)                                      {}

func newWilling(t testing.TB, config string, c *cluster.Cluster) *willing {
	t.Helper()
	w := &willing{strategy: policytest.Enabling(t, Catalog, config).Profiles[0].Strategies[0].Args.(Strategy)}
	w.view = &View{Cluster: c, Planner: w, Now: Now, DownGrace: 10 * time.Minute, Effort: NewEffort()}
	return w
}

// run lets the strategy look at everything once.
func (w *willing) run() *willing {
	if strategy, ok := w.strategy.(ClusterStrategy); ok {
		strategy.Balance(w.view)
		return w
	}
	var workloads []cluster.Key
	for workload := range w.view.Suspects(w.strategy.(WorkloadStrategy)) {
		workloads = append(workloads, workload.Key)
	}
	slices.SortFunc(workloads, func(a, b cluster.Key) int { return slices.Compare([]byte(a.Name), []byte(b.Name)) })
	for _, workload := range workloads {
		w.strategy.(WorkloadStrategy).Propose(w.view, workload)
	}
	return w
}

// moveCases map a sentence to a strategy's arguments, a cluster and its moves.
type moveCases map[string]struct {
	args    string
	cluster *cluster.Cluster
	want    []string
}

func (cases moveCases) check(t *testing.T, strategy string) {
	t.Helper()
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			got := newWilling(t, fmt.Sprintf("%s: {%s}", strategy, tc.args), tc.cluster).run().moves
			if diff := cmp.Diff(tc.want, got, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("moves (-want +got):\n%s", diff)
			}
		})
	}
}

func moves(names ...string) []string { return names }

func TestAChangeConcernsOnlyWhatItTouches(t *testing.T) {
	const required = "RemovePodsViolatingNodeAffinity: {nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]}"
	const restarts = "RemovePodsHavingTooManyRestarts: {podRestartThreshold: 5}"
	web := Pod("web").On("a")
	c := Cluster(Node("a").Taint("retired:NoSchedule"), Node("b").Cordoned(), web, Pod("other").On("b"), Pod("shy").On("b").Avoids("web", "zone"))
	node := func(name string, what move.What) move.Change { return move.Change{What: what, New: c.Node(name).Node} }
	pod := func(pod PodBuilder, what move.What) move.Change { return move.Change{What: what, New: pod.Shrunk()} }
	for name, tc := range map[string]struct {
		strategy string
		change   move.Change
		want     string
	}{
		"a taint, its node":                   {"RemovePodsViolatingNodeTaints", node("a", move.NodeTainted), "[Node a]"},
		"a cordon, nothing":                   {"RemovePodsViolatingNodeTaints", node("b", move.NodeTainted), "[]"},
		"a label, its node":                   {required, node("a", move.NodeRelabelled), "[Node a]"},
		"an opening, no required affinity":    {required, node("a", move.NodeOpened), "[]"},
		"an opening, all duplicates":          {"RemoveDuplicates", node("a", move.NodeOpened), "[cluster]"},
		"a restart below the threshold":       {restarts, pod(Pod("web").Restarts(4), move.PodRestarted), "[]"},
		"a restart at it, the pod's workload": {restarts, pod(Pod("web").Restarts(5), move.PodRestarted), "[Deployment apps/web]"},
		"an arrival, those who avoid the pod": {"RemovePodsViolatingInterPodAntiAffinity", pod(web, move.PodArrived), "[Deployment apps/shy]"},
		"readiness, no load":                  {"Rebalance", pod(web, move.PodReadiness), "[]"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWilling(t, tc.strategy, c)
			if got := fmt.Sprint(w.strategy.Concerns(w.view, tc.change)); got != tc.want {
				t.Errorf("it concerns %s, want %s", got, tc.want)
			}
		})
	}
}

func TestAFullPassSuspectsOnlyTheWorkloadsThatCouldBeAtFault(t *testing.T) {
	c := Cluster(Node("a"), Node("b").Cordoned(), Node("retired").Taint("retired:NoSchedule"), Node("cleared").Annotate(cluster.MarkMove, "true"),
		Pod("plain").Replicas("a", "b"), Pod("twins").Replicas("a", "a"), Pod("stuck").Replicas("retired", "a"), Pod("inside").On("cleared"),
		Pod("failed").On("a").Phase(corev1.PodFailed), Pod("crashing").On("a").Restarts(1), Pod("asking").On("a").Annotate(cluster.MarkMove, "true"),
		Pod("picky").On("a").Selects("disk", "ssd"), Pod("shy").On("a").Avoids("web", "zone"), Pod("needy").On("a").Needs("web", "zone"),
		Pod("spread").On("a").Spreads("zone", corev1.DoNotSchedule))
	suspects := func(v *View, strategy Strategy) (names []string) {
		for workload := range v.Suspects(strategy.(WorkloadStrategy)) {
			names = append(names, workload.Key.Name)
		}
		return slices.Sorted(slices.Values(names))
	}
	for config, want := range map[string]string{
		"RemoveFailedPods": "failed", "RemovePodsHavingTooManyRestarts: {podRestartThreshold: 5}": "crashing", "RemoveDuplicates": "twins",
		"RemovePodsViolatingNodeTaints": "stuck", "RemovePodsViolatingNodeAffinity: {nodeAffinityType: [" + string(RequiredAffinity) + "]}": "picky",
		"RemovePodsViolatingInterPodAffinity": "needy", "RemovePodsViolatingInterPodAntiAffinity": "shy",
		"RemovePodsViolatingTopologySpreadConstraint": "spread",
	} {
		w := newWilling(t, config, c)
		if got := suspects(w.view, w.strategy); !slices.Equal(got, []string{want}) {
			t.Errorf("%s suspects %v, want only %s", config, got, want)
		}
	}
	if got, want := suspects(&View{Cluster: c}, Requested{}), []string{"asking", "inside"}; !slices.Equal(got, want) {
		t.Errorf("Requested suspects %v, want %v", got, want)
	}
}
