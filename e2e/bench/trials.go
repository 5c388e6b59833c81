package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

var (
	//go:embed every.yaml
	everyStrategy []byte
	//go:embed peer.yaml
	peerPolicy []byte
	//go:embed measured.yaml
	measuredPolicy []byte
	//go:embed packing.yaml
	packingPolicy []byte
	//go:embed room.yaml
	roomPolicy []byte
)

const packingScheduler = `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]`

const (
	settleTime   = 3 * time.Second
	peerInterval = time.Minute
)

// A step measures something on a running subject.
type step struct {
	name string
	run  func(*session, context.Context) error
	// on picks the shapes, or is nil for all.
	on func(shape) bool
}

// A trial starts a program on the cluster as it was seeded, and takes it through some steps. Its name goes before that
// of each figure.
type trial struct {
	name   string
	on     func(shape) bool
	env    []string
	args   []string
	policy []byte
	steps  []step
	// measured serves metrics.k8s.io, and packs has the scheduler favour full nodes.
	measured, packs bool
	// pins has the subject serve its webhook.
	pins bool
	// repeated trials are started so many times that one noisy start doesn't decide a figure.
	repeated bool
}

// starts is how often a repeated trial is started on a standard, large shape.
const starts = 5

func standardAndLarge(s shape) bool { return s.standard && s.large() }

var (
	startUp   = step{"start", (*session).startUp, nil}
	rest      = step{"rest", (*session).rest, func(s shape) bool { return s.standard }}
	drain     = step{"drain", (*session).drain, shape.large}
	latency   = step{"latency", (*session).latency, shape.large}
	churn     = step{"churn", (*session).churn, shape.large}
	join      = step{"join", (*session).join, standardAndLarge}
	takePeak  = step{"peak", (*session).takePeak, nil}
	relist    = step{"relist", (*session).relist, standardAndLarge}
	syncFloor = step{"start", (*session).syncFloor, nil}
)

var floor = trial{name: "floor", steps: []step{syncFloor}}

// trials end with the one that restarts the API server.
var trials = []trial{
	floor,
	{name: "calls", on: standardAndLarge, args: []string{"--evict"}, steps: []step{syncFloor, drain}},
	{name: "peer", policy: peerPolicy, args: []string{"--descheduling-interval=" + peerInterval.String()}, steps: []step{startUp, drain, latency, churn, takePeak}},
	{name: "paged", on: standardAndLarge, repeated: true, env: []string{"KUBE_FEATURE_WatchListClient=false"}, steps: []step{startUp}},
	{name: "throttled", on: standardAndLarge, repeated: true, args: []string{"--eviction-qps=0.01", "--eviction-burst=5"}, steps: []step{startUp}},
	{name: "every", on: standardAndLarge, policy: everyStrategy, steps: []step{startUp, churn}},
	{name: "packing", on: standardAndLarge, policy: packingPolicy, packs: true, steps: []step{startUp}},
	{name: "measured", on: standardAndLarge, policy: measuredPolicy, measured: true, steps: []step{startUp, {"poll", (*session).poll, nil}, latency, takePeak}},
	{name: "passes", on: standardAndLarge, args: []string{"--descheduling-interval=100ms"}, steps: []step{{"first pass", (*session).outlastStart, nil}, latency}},
	{name: "webhook", on: standardAndLarge, pins: true, args: []string{"--descheduling-interval=100ms"}, steps: []step{{"first pass", (*session).outlastStart, nil}, {"review", (*session).review, nil}}},
	{name: "refill", on: standardAndLarge, steps: []step{{"first pass", (*session).outlastStart, nil}, {"reopen", (*session).reopen, nil}, latency}},
	{name: "cost", on: standardAndLarge, packs: true, args: []string{"--preset=cost", "--steer"}, steps: []step{
		{"first pass", (*session).awaitConsolidation, nil}, latency, {"minute", (*session).consolidate, nil}, takePeak,
	}},
	{name: "room", on: standardAndLarge, policy: roomPolicy, args: []string{"--steer"}, steps: []step{
		{"first pass", (*session).outlastStart, nil}, {"one", (*session).makeRoom, nil}, {"latency", (*session).latencyInSearches, nil}, takePeak,
		{"pending", (*session).restWithPending, nil},
	}},
	{name: "reseat", repeated: true, steps: []step{startUp, rest, drain, latency, churn, join, takePeak, relist}},
}

// A session is one trial under way.
type session struct {
	*world
	*subject
	options *options
	webhook *webhook
	trial   string
	figures figures
	// nextNode is the last node that was tainted.
	nextNode int
}

func (o *options) runTrial(ctx context.Context, w *world, t trial, results figures) error {
	file := filepath.Join(o.out, w.name+"-"+t.name)
	program, args := o.reseat, []string{"--kubeconfig=" + w.plane.ReseatKubeconfig, "--secure-port=0"}
	switch t.name {
	case "floor", "calls":
		program, args = o.floor, args[:1]
	case "peer":
		program = o.peer
	default:
		args = append(args, "--status-address=", "--eviction-qps=1000", "--eviction-burst=1000", "--settle-time="+settleTime.String())
		args = append(args, o.extraArgs...)
	}
	args = append(args, t.args...)
	files := map[string][]byte{"policy-config-file": t.policy}
	if w.packs = t.packs; t.packs {
		files["scheduler-config"] = []byte(packingScheduler)
	}
	for flag, content := range files {
		if name := file + "-" + flag + ".yaml"; content != nil {
			if err := os.WriteFile(name, content, 0o600); err != nil {
				return err
			}
			args = append(args, "--"+flag+"="+name)
		}
	}
	var served *webhook
	if t.pins {
		var flags []string
		var err error
		if served, flags, err = newWebhook(o.out); err != nil {
			return err
		}
		args = append(args, flags...)
	}
	if t.measured {
		stop, err := w.serveMetrics(ctx)
		if err != nil {
			return err
		}
		defer stop()
	}

	stopReplacing, err := w.replaceEvicted(ctx)
	if err != nil {
		return err
	}
	running, err := launch(file+".log", t.env, program, args...)
	if err == nil {
		err = (&session{world: w, subject: running, options: o, webhook: served, trial: t.name, figures: results}).run(ctx, t.steps)
		running.Kill()
	}
	stopReplacing()
	return errors.Join(err, w.reset(ctx))
}

func (s *session) run(ctx context.Context, steps []step) error {
	for _, step := range steps {
		if step.on != nil && !step.on(s.shape) || slices.Contains(s.options.skip, step.name) {
			continue
		}
		log.Printf("%s, %s: %s", s.name, s.trial, step.name)
		if err := errors.Join(step.run(s, ctx), s.subject.err); err != nil {
			return fmt.Errorf("%s, %s, %s: %w", s.name, s.trial, step.name, err)
		}
	}
	return nil
}

// record keeps the median of a figure that is taken more than once.
func (s *session) record(name string, value float64) {
	log.Printf("    %s = %.4g", name, value)
	name = s.trial + " " + name
	s.taken[name] = append(s.taken[name], value)
	s.figures[name] = slices.Sorted(slices.Values(s.taken[name]))[len(s.taken[name])/2]
}

// names lists the trials and steps, for -skip.
func names() string {
	var all []string
	for _, t := range trials {
		all = append(all, t.name)
		for _, step := range t.steps[1:] {
			all = append(all, step.name)
		}
	}
	slices.Sort(all)
	return strings.Join(slices.Compact(all), ", ")
}
