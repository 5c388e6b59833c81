package controller

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/controller/planner"
	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/placement"
	"reseat.dev/reseat/strategies"
)

var seeds = flag.Uint64("seeds", 40, "how many random clusters to simulate")

// maxLag is the most that a story's watches are late by.
const maxLag = 700 * time.Millisecond

// restTime outlasts every back-off, grace and hourly limit that a story can set off.
const restTime = 6 * time.Hour

// story is a random cluster, policy and series of events. It has random numbers
// of its own, so that what reseat does can't change what is drawn.
type story struct {
	*world
	dice *rand.Rand
}

func (s story) chance(oneIn int) bool { return s.dice.IntN(oneIn) == 0 }

func pick[T any](s story, choices ...T) T { return choices[s.dice.IntN(len(choices))] }

func (s story) nodeName() string { return pick(s, slices.Sorted(maps.Keys(s.nodes))...) }

func (s story) appName() string { return pick(s, slices.Sorted(maps.Keys(s.apps))...) }

// node draws one of a node's states. Its size and zone follow from its number.
func (s story) node(name string) NodeBuilder {
	number := int(name[1] - '0')
	node := Node(name).Zone(fmt.Sprint("z", number%3)).Size([]string{"4", "4", "8", "2"}[number%4], "8Gi")
	if !s.chance(3) {
		node.Label("disk", "ssd")
	}
	switch s.dice.IntN(12) {
	case 0:
		node.Taint(retired)
	case 1:
		node.Taint("tired:PreferNoSchedule")
	case 2:
		node.Cordoned()
	case 3:
		node.DownSince(time.Now())
	}
	return node
}

func (s story) deployAny() {
	pod := Pod(fmt.Sprint("app", len(s.apps))).Requests(pick(s, "", "50m", "100m", "300m"), pick(s, "", "100Mi", "400Mi"))
	name := pod.API.Name
	switch s.dice.IntN(16) {
	case 0:
		pod.Spreads(corev1.LabelTopologyZone, corev1.DoNotSchedule)
	case 1:
		pod.Spreads(corev1.LabelTopologyZone, corev1.ScheduleAnyway).Spreads(corev1.LabelHostname, corev1.ScheduleAnyway)
	case 2:
		pod.Avoids(name, corev1.LabelHostname)
	case 3:
		pod.Selects("disk", "ssd")
	case 4:
		pod.Prefers("disk", "ssd", 50)
	case 5:
		pod.Annotate(pick(s, cluster.MarkEnabled, cluster.MarkEvict, cluster.MarkSafeToEvict), "false").Label("protected", "yes")
	case 6:
		pod.In("kube-system").Label("protected", "yes")
	case 7:
		pod.Needs("app0", corev1.LabelTopologyZone)
	case 8, 9, 10:
		pod.Annotate(cluster.MarkSurge, "true")
	}
	var nodes []string
	for range pick(s, 1, 1, 1, 2, 3, 5, 12) {
		nodes = append(nodes, pick(s, "n0", s.nodeName())) // piled up, as after a power cut
	}
	s.deploy(pod, nodes...)
	if s.chance(5) && pod.API.Namespace == Namespace {
		s.setBudget(name, len(nodes)-s.dice.IntN(2))
	}
}

func (s story) policy() []string {
	parts := []string{pick(s,
		"Rebalance", "Rebalance", "Rebalance",
		"LowNodeUtilization: {thresholds: {cpu: 20}, targetThresholds: {cpu: 40}}",
		"LowNodeUtilization: {useDeviationThresholds: true, thresholds: {cpu: 10, memory: 10}, targetThresholds: {cpu: 10, memory: 10}}",
	)}
	for _, part := range []string{
		taints + ": {includePreferNoSchedule: true}", restarts, "RemoveDuplicates",
		"RemovePodsViolatingInterPodAntiAffinity", "RemovePodsViolatingInterPodAffinity",
		"RemovePodsViolatingNodeAffinity: {nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution, preferredDuringSchedulingIgnoredDuringExecution]}",
		"RemovePodsViolatingTopologySpreadConstraint: {constraints: [DoNotSchedule, ScheduleAnyway]}",
	} {
		if !s.chance(4) {
			parts = append(parts, part)
		}
	}
	if s.chance(5) {
		parts = append(parts, "HighNodeUtilization: {thresholds: {cpu: 20}}")
	}
	return parts
}

func (s story) happen() {
	switch s.dice.IntN(7) {
	case 0:
		s.setNodes(s.node(fmt.Sprint("n", min(9, len(s.nodes)))))
	case 1:
		s.deployAny()
	case 2:
		s.scale(s.appName(), s.dice.IntN(6))
	case 3:
		s.editPods(s.appName(), func(pod PodBuilder) PodBuilder { return pod.Restarts(5) })
	default:
		s.setNodes(s.node(s.nodeName()))
	}
	s.pass(pick(s, 0, 100*time.Millisecond, 2*time.Second, 10*time.Second, 3*time.Minute))
}

// replicas are the reseat that leads a story's cluster, and its standby.
type replicas struct {
	leader, standby *process
	options         []option
}

// mishap does to reseat what happen does to the cluster.
func (s story) mishap(r *replicas) {
	switch s.dice.IntN(12) {
	case 0:
		r.leader.stop()
		r.leader = s.run(r.options...)
	case 1:
		r.leader.kill()
		s.pass(pick(s, 0, time.Second, time.Minute))
		r.leader = s.run(r.options...)
	case 2:
		r.leader.kill()
		s.pass(15 * time.Second)
		r.leader, r.standby = r.standby, s.standBy(r.options...)
		r.leader.takeOver()
	case 3:
		r.leader.breakWatches(pick(s, time.Second, time.Minute))
	}
	s.pass(pick(s, 0, 300*time.Millisecond, time.Second))
}

// tell plays one seed's story, and checks what must hold in any.
func tell(t *testing.T, seed uint64, tally *tally) (trace []string) {
	return simulate(t, seed, func(w *world) {
		s := story{w, rand.New(rand.NewPCG(seed, 1))}
		s.add(NamespaceWith("kube-system"))
		for i := range 2 + s.dice.IntN(5) {
			s.setNodes(s.node(fmt.Sprint("n", i)))
		}
		for range 4 + s.dice.IntN(12) {
			s.deployAny()
		}
		parts, qps, burst := s.policy(), pick(s, 0.2, 1, 10), pick(s, 1, 5)
		r := &replicas{options: []option{under(t, parts...), withRate(qps, burst), withStore(newMemoryStore()), withSurge}}
		if s.chance(3) {
			r.options = append(r.options, withSteering)
		}
		if s.chance(3) {
			late := func() time.Duration { return pick(s, 0, 50*time.Millisecond, maxLag) }
			r.options = append(r.options, withLag(map[cluster.Kind]time.Duration{
				cluster.KindPod: late(), cluster.KindNode: late(), cluster.KindBudget: late(), cluster.KindReplicaSet: late(),
			}))
		}
		r.leader, r.standby = s.run(r.options...), s.standBy(r.options...)
		var happened []time.Duration
		for range s.dice.IntN(12) {
			happened = append(happened, s.now())
			s.happen()
			s.mishap(r)
		}
		r.standby.stop()
		s.pass(restTime)
		evictions := s.evicted()
		tally.count(evictions)

		expectThrottled(t, evictions, qps, burst)
		expectFloorKept(t, evictions, happened)
		if left := s.temporaryWrites(); len(left) > 0 {
			t.Errorf("temporary writes were left on %v", left)
		}
		expectNothingLeft(s, r.leader)
		s.pass(restTime)
		s.expectEvictions(len(evictions))
		r.leader.stop()
		s.run(append(r.options, withStore(newMemoryStore()))...)
		s.pass(time.Hour)
		s.expectEvictions(len(evictions))
		if parts[0] == "Rebalance" {
			tally.countMissed(missedMove(s, r.leader))
		}
	})
}

// expectFloorKept passes over the evictions that came so soon after something
// happened to the cluster that a watch may not have shown it yet.
func expectFloorKept(t *testing.T, evictions []eviction, happened []time.Duration) {
	t.Helper()
	for _, e := range evictions {
		if e.move.Pod.Labels["protected"] != "" {
			t.Errorf("a protected pod moved: %v", e)
		}
		unseen := slices.ContainsFunc(happened, func(at time.Duration) bool { return at <= e.at && e.at <= at+maxLag })
		if e.wasServing && e.replicas-e.serving > max(1, e.replicas/10) && !unseen {
			t.Errorf("%d of %d replicas were left Ready by %v", e.serving, e.replicas, e)
		}
	}
}

func TestAnyClusterComesToRestWithinTheRules(t *testing.T) {
	tally := newTally()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { tell(t, seed, tally) })
	}
	t.Logf("%+v", *tally)
	if tally.moves < tally.clusters || tally.surges == 0 || tally.steered == 0 {
		t.Error("so few pods moved, surged or were steered that the stories test little")
	}
}

func TestAStoryRepeatsExactly(t *testing.T) {
	for seed := range *seeds / 4 {
		if diff := cmp.Diff(tell(t, seed, newTally()), tell(t, seed, newTally())); diff != "" {
			t.Errorf("two runs of seed %d differ:\n%s", seed, diff)
		}
	}
}

// tally sums up many stories.
type tally struct {
	clusters, moves, surges, steered int
	// rebalanced counts the clusters that ran Rebalance, and missed those of them
	// that came to rest with a helpful move unmade, for these reasons.
	rebalanced, missed int
	reasons            map[move.Reason]int
}

func newTally() *tally { return &tally{reasons: map[move.Reason]int{}} }

func (t *tally) count(evictions []eviction) {
	t.clusters, t.moves = t.clusters+1, t.moves+len(evictions)
	for _, e := range evictions {
		if e.move.Method == move.Surge {
			t.surges++
		}
		if len(e.move.Steer) > 0 {
			t.steered++
		}
	}
}

func (t *tally) countMissed(missed bool, reasons []move.Reason) {
	if t.rebalanced++; missed {
		t.missed++
	}
	for _, reason := range reasons {
		t.reasons[reason]++
	}
}

// expectNothingLeft checks that events alone have led to where a full pass would.
func expectNothingLeft(s story, p *process) {
	config := p.options.Config
	config.DryRun = true
	s.change(func() {
		session := planner.New(s.truth, p.options.Policy, config, nil).Begin(time.Now())
		defer session.End()
		for _, m := range session.Exhaust().Rehearsed {
			s.t.Errorf("a full pass would still move %s from %s to %s, for %s: %s", m.Pod.Name, m.Pod.Node, m.To, m.Strategy, m.Why)
		}
	})
}

// missedMove looks, by brute force and apart from the planner, for an unprotected
// pod that the scheduler would send to a node 25 points emptier. It returns the
// reasons that Rebalance gave for that pod's node.
func missedMove(s story, p *process) (missed bool, reasons []move.Reason) {
	s.change(func() {
		for _, name := range slices.Sorted(maps.Keys(s.pods)) {
			pod := s.pods[name].Shrunk()
			if missed = s.truth.Serving(pod) && pod.Labels["protected"] == "" && s.wouldEvenOut(pod); !missed {
				continue
			}
			for _, held := range p.report.summary.Held {
				if held.Strategy == "Rebalance" && held.Pod.Node == pod.Node {
					reasons = append(reasons, held.Reason)
				}
			}
			if len(reasons) == 0 {
				s.t.Errorf("%s of %v stays unexplained on %s, at %.2f", name, pod.NonZero, pod.Node, strategies.Load(s.truth.Node(pod.Node)))
			}
			return
		}
	})
	return missed, reasons
}

func (s story) wouldEvenOut(pod *cluster.Pod) bool {
	from := s.truth.Node(pod.Node)
	before := strategies.Load(from)
	defer s.truth.Try()()
	s.truth.Put(pod.Leaving())
	winners := s.scheduler.Predict(pod.PodClass, placement.Options{}).Winners
	return from.Open() && len(winners) > 0 && !slices.ContainsFunc(winners, func(to *cluster.NodeState) bool {
		gap := before - strategies.Load(to)
		defer s.truth.Try()()
		s.truth.Put(pod.StandIn(pod.PodClass, to.Name, true, Now))
		return to == from || !to.Open() || gap < 0.25 || strategies.Load(to) >= before || strategies.Load(from) >= before
	})
}
