package controller

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/controller/planner"
	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/placement"
	"reseat.dev/reseat/strategies"
)

var seeds = flag.Uint64("seeds", 40, "how many random clusters to simulate")

// maxLag is the most that a story's watches are late by.
const maxLag = 700 * time.Millisecond

// restTime outlasts every back-off, grace and limit that a story can set off. The longest is the day for which a refilled node is not emptied.
const restTime = 30 * time.Hour

// Some stories' policies allow storyLimit evictions in any storyWindow.
const (
	storyLimit  = 4
	storyWindow = 2 * time.Minute
)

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
	case 11:
		pod.OwnedBy(cluster.KindStatefulSet, name)
	case 12:
		pod.OwnedBy(operator, name).Annotate(cluster.MarkEnabled, "true")
	}
	var nodes []string
	for range pick(s, 1, 1, 1, 2, 3, 5, 12) {
		nodes = append(nodes, pick(s, "n0", s.nodeName())) // piled up, as after a power cut
	}
	s.deploy(pod, nodes...)
	if s.chance(6) && pod.API.OwnerReferences[0].Kind != string(operator) {
		s.setMinReady(name, pick(s, 5*time.Second, 30*time.Second))
	}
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
	switch s.dice.IntN(9) {
	case 7, 8:
		s.trouble()
	case 0:
		s.setNodes(s.node(fmt.Sprint("n", min(9, len(s.nodes)))))
	case 1:
		s.deployAny()
	case 2:
		name, replicas := s.appName(), s.dice.IntN(6)
		if a := s.apps[name]; a.kind() == operator { // reseat can't tell its scale-down from a loss, and would wait for a person
			replicas = max(replicas, a.replicas)
		}
		s.scale(name, replicas)
	case 3:
		s.editPods(s.appName(), func(pod PodBuilder) PodBuilder { return pod.Restarts(5) })
	default:
		s.setNodes(s.node(s.nodeName()))
	}
	s.pass(pick(s, 0, 100*time.Millisecond, 2*time.Second, 10*time.Second, 3*time.Minute))
}

// trouble spoils the pods of one node or one app, in place of any earlier trouble.
func (s story) trouble() {
	node, app, ofNode := s.nodeName(), s.appName(), s.chance(2)
	if s.chance(6) {
		s.change(func() { s.quirks.refuseCreate = func(name string) bool { return ofNode || name == app } })
		return
	}
	doomed := pick(s,
		fate{crashesAfter: 3 * time.Second}, fate{crashesAfter: 20 * time.Second}, fate{stuckOn: "ImagePullBackOff"}, fate{stuckOn: "ContainerCreating"},
		fate{mounts: 20 * time.Second}, fate{boots: 50 * time.Second}, fate{stops: 30 * time.Second},
	)
	s.change(func() {
		s.quirks.fate = func(pod PodBuilder) fate {
			if ofNode && pod.API.Spec.NodeName == node || !ofNode && pod.API.Labels["app"] == app {
				return doomed
			}
			return fate{}
		}
	})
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
		cuts["a restart"](s.world, r)
	case 1:
		r.leader.kill()
		s.pass(pick(s, 0, time.Second, time.Minute))
		r.leader = s.run(r.options...)
	case 2:
		cuts["a failover"](s.world, r)
	case 3:
		r.leader.breakWatches(pick(s, time.Second, time.Minute))
	}
	s.pass(pick(s, 0, 300*time.Millisecond, time.Second))
}

// tell plays one seed's story, and checks what must hold in any.
func tell(t *testing.T, seed uint64, tally *tally) (trace []string) {
	return tellWith(t, seed, tally, func(story, *process) {})
}

// tellWith also calls between after each event.
func tellWith(t *testing.T, seed uint64, tally *tally, between func(story, *process)) (trace []string) {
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
		if seed%4 == 3 {
			parts = append(slices.DeleteFunc(parts, func(part string) bool { return strings.HasPrefix(part, "HighNode") }), "MakeRoom", "Consolidate")
		}
		limited := s.chance(4)
		if limited {
			parts = append(parts, fmt.Sprint("maxNoOfPodsToEvictTotal: ", storyLimit), "limitWindow: "+storyWindow.String())
		}
		if s.chance(4) {
			s.trouble()
		}
		r := &replicas{options: []option{under(t, parts...), withRate(qps, burst), withStore(newMemoryStore()), withSurge}}
		if s.chance(3) {
			r.options = append(r.options, withSteering)
		}
		if seed%3 == 0 {
			r.options = append(r.options, withPins)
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
			between(s, r.leader)
			s.mishap(r)
		}
		r.standby.stop()
		s.pass(10 * time.Minute)
		s.change(func() { s.quirks = quirks{} })
		s.pass(restTime)
		if s.unavailable() > 0 && r.leader.holdsFor(move.BreakerOpen) { // it is right to stay open, as for a pod that no node is left for
			r.leader.writePause(state.Pause{ResumedAt: time.Now()})
			s.pass(restTime)
		}
		evictions := s.evicted()
		tally.count(evictions)

		expectThrottled(t, evictions, qps, burst)
		expectFloorKept(t, evictions, happened)
		if limited {
			expectAtMost(t, evictions, storyLimit, storyWindow)
		}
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
		if e.wasServing && e.replicas-e.serving > max(1, e.replicas/10) && !unseen && e.sinceCrash > maxLag {
			t.Errorf("%d of %d replicas were left available by %v", e.serving, e.replicas, e)
		}
	}
}

// expectAtMost counts each move from when it was decided, as the policy's limits do.
func expectAtMost(t *testing.T, evictions []eviction, limit int, window time.Duration) {
	t.Helper()
	var decided []time.Time
	for _, e := range evictions {
		decided = append(decided, e.move.Decided)
	}
	slices.SortFunc(decided, time.Time.Compare)
	for i := limit; i < len(decided); i++ {
		if stretch := decided[i].Sub(decided[i-limit]); stretch < window {
			t.Fatalf("%d moves within %s, from %s on", limit+1, stretch, decided[i-limit].Sub(Now))
		}
	}
}

func TestAnyClusterComesToRestWithinTheRules(t *testing.T) {
	tally := newTally()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { tell(t, seed, tally) })
	}
	t.Logf("%+v", *tally)
	if tally.moves < tally.clusters || tally.surges == 0 || tally.steered == 0 || tally.pinned == 0 {
		t.Error("so few pods moved, surged, were steered or were pinned that the stories test little")
	}
}

func TestAStoryRepeatsExactly(t *testing.T) {
	for seed := range *seeds / 4 {
		if diff := cmp.Diff(tell(t, seed, newTally()), tell(t, seed, newTally())); diff != "" {
			t.Errorf("two runs of seed %d differ:\n%s", seed, diff)
		}
	}
}

func TestQuestionsChangeNoDecision(t *testing.T) {
	for seed := range *seeds / 4 {
		var asked int
		ask := func(s story, p *process) {
			for _, name := range slices.Sorted(maps.Keys(s.pods)) {
				p.do(func() {
					session := p.planner.Begin(time.Now())
					defer session.End()
					if _, found := session.ExplainPod(Namespace, name); found {
						asked++
					}
				})
			}
		}
		// The same number of steps, so that only the questions differ.
		idle := func(s story, p *process) {
			for range len(s.pods) {
				p.do(func() {})
			}
		}
		if diff := cmp.Diff(tellWith(t, seed, newTally(), idle), tellWith(t, seed, newTally(), ask)); diff != "" {
			t.Errorf("%d questions changed seed %d:\n%s", asked, seed, diff)
		}
	}
}

// tally sums up many stories.
type tally struct {
	clusters, moves, surges, steered, pinned int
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
		if e.move.Pinned {
			t.pinned++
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
	var emptied map[string]move.Emptied
	p.do(func() { emptied = p.tracker.Checkpoint(time.Time{}, time.Now()).Emptied })
	holds := map[move.Reason]string{}
	for _, held := range p.held() {
		holds[held.Reason] = held.Detail
	}
	s.change(func() {
		fresh := planner.New(s.truth, p.options.Policy, config, nil)
		fresh.Restore(planner.Memory{Checkpoint: &move.Checkpoint{At: time.Now(), Emptied: emptied}}, time.Now())
		session := fresh.Begin(time.Now())
		defer session.End()
		if left := session.Exhaust().Rehearsed; len(left) > 0 {
			m := left[0]
			s.t.Fatalf("a full pass would still move %s from %s to %s, for %s: %s. The holds are %v", m.Pod.Name, m.Pod.Node, m.To, m.Strategy, m.Why, holds)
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
