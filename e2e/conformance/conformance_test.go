// Package conformance holds reseat's predictions to the real kube-scheduler, on
// seeded random clusters. See docs/prediction.md.
package conformance

import (
	"flag"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"reseat.dev/reseat/e2e/controlplane"
)

var (
	rounds = flag.Int("rounds", 1, "how many clusters to make of each kind")
	least  = flag.Int("least", 200, "how many pods the scheduler must have placed")
	seed   = flag.Uint64("seed", 1, "picks the clusters")
	scores = flag.Bool("scores", false, "have the scheduler log its scores, to show them beside a wrong prediction's")
)

const podsPerCluster = 60

// A setting is a kind of cluster.
type setting struct {
	name          string
	fewest, most  int // nodes
	schedulerYAML string
	// disguised hides from the predictor the order in which the scheduler keeps the nodes.
	disguised bool
}

var settings = []setting{
	{name: "default, small", fewest: 4, most: 8},
	{name: "default", fewest: 10, most: 40},
	{name: "default, sampled", fewest: 220, most: 300},
	{name: "MostAllocated", fewest: 8, most: 30, schedulerYAML: `
profiles:
- schedulerName: default-scheduler
  plugins:
    multiPoint: {enabled: [{name: NodeResourcesFit, weight: 4}]}
    score: {disabled: [{name: ImageLocality}], enabled: [{name: InterPodAffinity}]}
  pluginConfig:
  - name: NodeResourcesFit
    args:
      ignoredResources: [example.com/gpu]
      scoringStrategy: {type: MostAllocated, resources: [{name: cpu, weight: 3}, {name: memory}, {name: ephemeral-storage}]}
  - {name: InterPodAffinity, args: {hardPodAffinityWeight: 40, ignorePreferredTermsOfExistingPods: true}}
`},
	{name: "RequestedToCapacityRatio", fewest: 8, most: 30, schedulerYAML: `
profiles:
- schedulerName: default-scheduler
  pluginConfig:
  - name: NodeResourcesFit
    args:
      scoringStrategy:
        type: RequestedToCapacityRatio
        resources: [{name: cpu, weight: 2}, {name: memory}, {name: example.com/gpu, weight: 5}]
        requestedToCapacityRatio: {shape: [{utilization: 10, score: 0}, {utilization: 70, score: 10}, {utilization: 100, score: 3}]}
  - {name: NodeResourcesBalancedAllocation, args: {resources: [{name: cpu}, {name: memory}, {name: example.com/gpu}]}}
  - name: NodeAffinity
    args:
      addedAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms: [{matchExpressions: [{key: rack, operator: NotIn, values: ["0"]}]}]
        preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 20, preference: {matchExpressions: [{key: disk, operator: In, values: [ssd]}]}}
`},
	{name: "default constraints, all nodes scored", fewest: 110, most: 130, schedulerYAML: `
percentageOfNodesToScore: 100
profiles:
- schedulerName: default-scheduler
  pluginConfig:
  - name: PodTopologySpread
    args:
      defaultingType: List
      defaultConstraints:
      - {maxSkew: 2, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule}
      - {maxSkew: 1, topologyKey: rack, whenUnsatisfiable: ScheduleAnyway}
`},
	{name: "default, sampled in an unknown order", fewest: 220, most: 400, disguised: true},
}

func TestPredictionsMatchTheScheduler(t *testing.T) {
	program := filepath.Join(t.TempDir(), "predict")
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-C", "../..", "-o", program, "./hack/predict").CombinedOutput(); err != nil {
		t.Fatalf("building the predictor: %v\n%s", err, output)
	}
	// With no controllers and no automatic taints, only the test and the scheduler change anything.
	options := controlplane.Options{
		NoScheduler: true, NoControllers: true, APIServerArgs: []string{"--disable-admission-plugins=TaintNodesByCondition"},
	}
	if *scores {
		options.SchedulerArgs = []string{"--vmodule=schedule_one=10"}
	}
	plane, err := controlplane.Start(t.Context(), options)
	must(t, err)
	t.Cleanup(func() { must(t, plane.Stop()) })
	version, err := plane.Client.Discovery().ServerVersion()
	must(t, err)
	minor, err := strconv.Atoi(strings.TrimSuffix(version.Minor, "+"))
	must(t, err)

	empty := plane.Checkpoint()
	all := &figures{}
	for kind, setting := range settings {
		own := &figures{}
		for round := range *rounds {
			t.Run(fmt.Sprint(setting.name, " ", round), func(t *testing.T) {
				must(t, plane.Wipe(t.Context(), empty))
				s := newScene(t, plane, minor, newDice(*seed, kind, round))
				s.build(setting)
				s.start(program, setting)
				for i := range podsPerCluster {
					p := s.place(i)
					s.check(p)
					own.add(p)
					all.add(p)
				}
			})
		}
		if own.placed > 0 {
			t.Logf("%s: %s", setting.name, own)
		}
	}
	t.Logf("Kubernetes %s: %s", version, all)
	t.Logf("refusals in the scheduler's messages: %v", all.refusals)
	if all.placed < *least {
		t.Errorf("only %d pods were placed, want at least %d", all.placed, *least)
	}
	if all.won*100 < all.placed*99 {
		t.Errorf("the scheduler's node was a predicted winner for %d of %d pods, want 99%%", all.won, all.placed)
	}
	if all.winners*2 > all.fitting {
		t.Errorf("%d winners were named among %d nodes that fit, which is too many to mean anything", all.winners, all.fitting)
	}
}

// A placement is a prediction, and what the scheduler then did.
type placement struct {
	prediction
	pod string
	// node is "" if the scheduler found none, and message then says why.
	node, message string
}

func (s *scene) check(p *placement) {
	t := s.t
	t.Helper()
	switch {
	case p.node == "" && p.Hold == "":
		t.Errorf("%s was predicted to fit on %v, but the scheduler says: %s", p.pod, p.Winners, p.message)
	case p.node == "":
		if !p.sameWords() {
			t.Logf("%s: reseat says %q, and the scheduler %q", p.pod, p.Hold, p.message)
		}
	case !slices.Contains(p.Fitting, p.node):
		t.Errorf("%s landed on %s, but was predicted to fit only on %v. %s", p.pod, p.node, p.Fitting, p.Hold)
	case !p.Sampled && !slices.Contains(p.Best, p.node):
		t.Errorf("%s landed on %s, but %v were predicted to score highest", p.pod, p.node, p.Best)
		s.compareScores(p)
	case !slices.Contains(p.Winners, p.node):
		t.Logf("%s landed on %s, which was not among the winners", p.pod, p.node)
	}
}

// sameWords reports whether reseat counts as many nodes for each reason as the scheduler.
func (p *placement) sameWords() bool { return maps.Equal(reasonsIn(p.Hold), reasonsIn(p.message)) }

// names are what reseat, or only some versions of the scheduler, add to a reason.
var names = regexp.MustCompile(` \((host port|volume|claim|driver) [^)]*\)| \{[^}]*\}| "[^"]*"`)

// reasonsIn returns how many nodes a message counts for each reason, or 0 if it holds for all.
func reasonsIn(message string) map[string]int {
	_, message, _ = strings.Cut(names.ReplaceAllString(strings.ReplaceAll(message, "taint(s)", "taint"), ""), "available: ")
	message, _, _ = strings.Cut(message, ". ")
	reasons := map[string]int{}
	for reason := range strings.SplitSeq(strings.TrimSuffix(message, "."), ", ") {
		number, rest, _ := strings.Cut(reason, " ")
		if count, err := strconv.Atoi(number); err == nil {
			reasons[rest] += count
		} else {
			reasons[reason] = 0
		}
	}
	return reasons
}

type figures struct {
	placed, won, sampled, sampledWon int
	winners, fitting                 int
	refused, sameWords               int
	refusals                         map[string]int
}

func (f *figures) add(p *placement) {
	count := func(n *int, when bool) {
		if when {
			*n++
		}
	}
	if p.node == "" {
		f.refused++
		count(&f.sameWords, p.sameWords())
		if f.refusals == nil {
			f.refusals = map[string]int{}
		}
		for reason := range reasonsIn(p.message) {
			f.refusals[reason]++
		}
		return
	}
	won := slices.Contains(p.Winners, p.node)
	f.placed++
	count(&f.won, won)
	count(&f.sampled, p.Sampled)
	count(&f.sampledWon, p.Sampled && won)
	f.winners, f.fitting = f.winners+len(p.Winners), f.fitting+len(p.Fitting)
}

func (f *figures) String() string {
	return fmt.Sprintf("%d of %d placed on a winner (%d of %d sampled), %.2f winners among %.1f that fit; %d refused, %d in the same words",
		f.won, f.placed, f.sampledWon, f.sampled, float64(f.winners)/float64(f.placed), float64(f.fitting)/float64(f.placed), f.refused, f.sameWords)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
