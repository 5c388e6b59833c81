// Command quality scores reseat's plans against the best that can be done. docs/performance.md has the method.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"reseat.dev/reseat/controller/planner"
	"reseat.dev/reseat/internal/cluster"
	ct "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/strategies"
)

var (
	highs    = flag.String("highs", "", "the HiGHS program; without it, MakeRoom is not scored")
	traceDir = flag.String("trace", "", "folder of the openb trace")
	seeds    = flag.Int("seeds", 10, "clusters of the smallest size; larger sizes get fewer")
	seconds  = flag.Int("seconds", 10, "time limit of each proof")
	write    = flag.String("write", "", "write one cluster from the trace to this file, and score nothing")
)

// The targets.
const (
	leastShare   = 0.95
	mostMoves    = 1.1
	leastRemoved = 0.8
	maxLoad      = 0.9
	traceNodes   = 40
)

func main() {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func diceFor(seed, nodes int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), uint64(nodes))) } //nolint:gosec // the cases must repeat

func run(ctx context.Context) (err error) {
	var openb trace
	if *traceDir != "" {
		if openb, err = readTrace(*traceDir); err != nil {
			return err
		}
	}
	if *write != "" {
		if *traceDir == "" {
			return errors.New("-write needs -trace")
		}
		text, _ := json.Marshal(openb.sample(diceFor(0, traceNodes), traceNodes))
		return os.WriteFile(*write, text, 0o600)
	}
	var misses []error
	for _, nodes := range []int{12, 50, 200, 1000} {
		misses = append(misses, score("Consolidate", nodes, sparse, emptied))
	}
	if *highs != "" {
		placed := func(s scene) (tally, error) { return placed(ctx, s) }
		for _, nodes := range []int{12, 50, 200, 1000} {
			misses = append(misses, score("MakeRoom", nodes, fragmented, placed))
		}
		if *traceDir != "" {
			misses = append(misses, score("MakeRoom, trace", traceNodes, openb.sample, placed))
		}
	}
	unpinned, pinned := excessRemoved(false), excessRemoved(true)
	fmt.Printf("Rebalance at 220 nodes removes %.0f%% of the excess load, and with --pin %.0f%%\n", 100*unpinned, 100*pinned)
	if pinned < leastRemoved {
		misses = append(misses, errors.New("with --pin, Rebalance misses its target"))
	}
	return errors.Join(misses...)
}

// tally is what plans reached and in how many moves, beside the best that is possible.
type tally struct {
	reached, best, moves, fewest int
	// unproved counts the cases whose best is only a bound.
	unproved int
	took     time.Duration
}

func score(name string, nodes int, generate func(*rand.Rand, int) scene, play func(scene) (tally, error)) error {
	var sum tally
	cases := max(1, min(*seeds, *seeds*50/nodes))
	for seed := range cases {
		t, err := play(generate(diceFor(seed, nodes), nodes))
		if err != nil {
			return err
		}
		sum = tally{sum.reached + t.reached, sum.best + t.best, sum.moves + t.moves, sum.fewest + t.fewest, sum.unproved + t.unproved, max(sum.took, t.took)}
	}
	share, ratio := float64(sum.reached)/float64(sum.best), float64(sum.moves)/float64(sum.fewest)
	fmt.Printf("%-16s %4d nodes, %2d clusters: %d of %d (%.1f%%), in %d moves for %d (%.2f times); %d only bounded; slowest plan %v\n",
		name, nodes, cases, sum.reached, sum.best, 100*share, sum.moves, sum.fewest, ratio, sum.unproved, sum.took.Round(time.Millisecond))
	if share < leastShare || ratio > mostMoves {
		return fmt.Errorf("%s misses a target at %d nodes", name, nodes)
	}
	return nil
}

// plan leaves the model as the plan ends.
func plan(c *cluster.Cluster, strategy, args string, pin bool) (*planner.Plan, time.Duration) {
	p, problems := policy.Load(strategy, fmt.Appendf(nil, `{apiVersion: descheduler/v1alpha2, kind: DeschedulerPolicy,
profiles: [{pluginConfig: [{name: %[1]s, args: {%s}}], plugins: {balance: {enabled: [%[1]s]}}}]}`, strategy, args), strategies.Catalog)
	if p == nil {
		panic(problems[0].String())
	}
	config, began := planner.DefaultConfig(), time.Now()
	config.DryRun, config.Pin = true, pin
	return planner.New(c, p, config, nil).Plan(nil, ct.Now), time.Since(began)
}

func emptied(s scene) (t tally, err error) {
	c := s.model()
	played, took := plan(c, "Consolidate", fmt.Sprint("maxLoad: ", 100*maxLoad), true)
	t.moves, t.took = len(played.Steps), took
	for _, node := range c.Nodes() {
		if len(node.Pods) == 0 {
			t.reached++
		} else if strategies.Load(node) > maxLoad+1e-6 {
			err = fmt.Errorf("%s ends above maxLoad", node.Name)
		}
	}
	var all amount
	for _, n := range s.Nodes {
		all = all.plus(n.used())
	}
	t.best = len(s.Nodes) - int(math.Ceil(max(float64(all[0])/float64(usualNode[0]), float64(all[1])/float64(usualNode[1]))/maxLoad))
	slices.SortFunc(s.Nodes, func(a, b node) int { return len(a.Pods) - len(b.Pods) })
	for _, n := range s.Nodes[:t.reached] {
		t.fewest += len(n.Pods)
	}
	return t, err
}

// placed counts the moves of only as many pods as direct moves can place, since there is no optimum to set any others against.
func placed(ctx context.Context, s scene) (t tally, err error) {
	if len(s.Pending) == 0 {
		return t, nil
	}
	c := s.model()
	pending := slices.Collect(c.Unscheduled())
	played, took := plan(c, "MakeRoom", "", true)
	var moves []int
	for _, pod := range pending {
		if cluster.StandInOf(c, pod) != nil {
			moves = append(moves, len(slices.DeleteFunc(slices.Clone(played.Steps), func(step planner.Step) bool { return step.Goal != move.RoomFor(pod) })))
		}
	}
	var provedBest, provedFewest bool
	if t.best, provedBest, err = solve(ctx, *highs, s.program(-1), *seconds); errors.Is(err, errNoBound) {
		t.best = len(pending)
	} else if err != nil {
		return t, err
	}
	t.reached, t.took = len(moves), took
	moves = slices.Sorted(slices.Values(moves))[:min(t.reached, t.best)]
	for _, count := range moves {
		t.moves += count
	}
	if t.fewest, provedFewest, err = solve(ctx, *highs, s.program(len(moves)), *seconds); err != nil && !errors.Is(err, errNoBound) {
		return t, err
	}
	if provedBest && provedFewest {
		return t, nil
	}
	atLeast, _, err := solve(ctx, *highs, s.relaxedProgram(len(moves)), *seconds)
	t.fewest, t.unproved = max(t.fewest, atLeast), 1
	return t, err
}

// excessRemoved is the share of the load above the mean that a rebalance takes off the nodes.
func excessRemoved(pin bool) float64 {
	s := grown(diceFor(0, 0))
	c := s.model()
	excess := func() (sum float64) {
		var mean float64
		for _, node := range c.Nodes() {
			mean += strategies.Load(node) / float64(len(c.Nodes()))
		}
		for _, node := range c.Nodes() {
			sum += max(0, strategies.Load(node)-mean)
		}
		return sum
	}
	before := excess()
	plan(c, "Rebalance", "", pin)
	return 1 - excess()/before
}
