// Bench measures a descheduler's binary from outside, on a real API server with up to 150,000 pods.
// docs/performance.md describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

type options struct {
	reseat, floor, peer, out string
	shapes, skip, extraArgs  []string
}

func words(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
}

func main() {
	var o options
	flag.StringVar(&o.reseat, "reseat", "bin/reseat", "reseat's binary")
	flag.StringVar(&o.floor, "floor", "bin/floor", "the bare cache's binary")
	flag.StringVar(&o.peer, "peer", "", "another descheduler's binary, to measure too")
	flag.StringVar(&o.out, "out", "bin/bench-results", "folder for the figures, the plot and the logs")
	shapeNames := flag.String("shapes", "", "shapes to measure (default: all)")
	skip := flag.String("skip", "", "trials and steps to leave out, of: "+names())
	flag.Parse()
	o.shapes, o.skip, o.extraArgs = words(*shapeNames), words(*skip), flag.Args()

	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.run(ctx)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func (o *options) check() error {
	if runtime.GOOS != "linux" {
		return errors.New("the benchmark reads /proc, so it needs Linux")
	}
	var known []string
	for _, s := range shapes {
		known = append(known, s.name)
	}
	for _, name := range o.shapes {
		if !slices.Contains(known, name) {
			return fmt.Errorf("there is no shape %q: choose from %s", name, strings.Join(known, ", "))
		}
	}
	for _, name := range o.skip {
		if !slices.Contains(words(names()), name) {
			return fmt.Errorf("there is no %q to skip: choose from %s", name, names())
		}
	}
	if o.peer == "" {
		o.skip = append(o.skip, "peer")
	} else if _, err := os.Stat(o.peer); err != nil {
		return fmt.Errorf("the peer's binary: %w", err)
	}
	return os.MkdirAll(o.out, 0o750)
}

func (o *options) run(ctx context.Context) error {
	if err := o.check(); err != nil {
		return err
	}
	all := results{}
	var err error
	for _, s := range shapes {
		if err == nil && (len(o.shapes) == 0 || slices.Contains(o.shapes, s.name)) {
			all[s.name] = figures{}
			err = o.measure(ctx, s, all[s.name])
		}
	}
	// What was measured before a failure is still worth having.
	return errors.Join(err, all.publish(o.out))
}

func (o *options) measure(ctx context.Context, s shape, results figures) (err error) {
	log.Printf("%s: seeding %d nodes and %d pods", s.name, s.nodes, s.pods())
	w, err := newWorld(ctx, s)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.plane.Stop()) }()
	for _, t := range trials {
		if t.on != nil && !t.on(s) || slices.Contains(o.skip, t.name) {
			continue
		}
		for _, round := range t.rounds(s) {
			if slices.Contains(o.skip, round.name) {
				continue
			}
			if err := o.runTrial(ctx, w, round, results); err != nil {
				return err
			}
		}
	}
	return nil
}

// rounds puts the extra starts first, since the last step may spoil the cluster. The bare cache
// starts before each, because the machine's speed drifts too much to compare starts that are minutes apart.
func (t trial) rounds(s shape) []trial {
	if !t.repeated || !standardAndLarge(s) {
		return []trial{t}
	}
	start := t
	start.steps = t.steps[:1]
	return append(slices.Repeat([]trial{floor, start}, starts-1), floor, t)
}
