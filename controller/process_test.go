package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"k8s.io/klog/v2"

	"reseat.dev/reseat/controller/planner"
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/internal/policy/policytest"
	"reseat.dev/reseat/internal/telemetry"
	"reseat.dev/reseat/strategies"
	"reseat.dev/reseat/watchers"
)

// process is a Controller at work in a world.
type process struct {
	*Controller
	*connection
	// stop ends it as SIGTERM would.
	stop func()
	// led is closed when Lead has returned.
	led chan struct{}
	// elected takes the Term that lets it lead.
	elected chan *Term

	mu    sync.Mutex
	lines []string
}

type option func(*Options)

func under(t testing.TB, enabled ...string) option {
	p := policytest.Enabling(t, strategies.Catalog, enabled...)
	return func(o *Options) { o.Policy = p }
}

func withStore(store *memoryStore) option {
	return func(o *Options) { o.Store.(*connection).store = store }
}

func withLag(lag map[cluster.Kind]time.Duration) option {
	return func(o *Options) { o.Store.(*connection).lag = lag }
}

func withSurge(o *Options) { o.Surge = true }

func withSteering(o *Options) { o.Steer = true }

func withPins(o *Options) { o.Pin, o.Pinner = true, simulatedPinner{o.Store.(*connection)} }

func withRate(qps float64, burst int) option { return func(o *Options) { o.QPS, o.Burst = qps, burst } }

// run starts reseat with its defaults, and lets it make its first pass.
func (w *world) run(changes ...option) *process {
	p := w.standBy(changes...)
	p.elected <- nil
	w.pass(0)
	return p
}

// standBy starts a replica that watches, and doesn't lead yet.
func (w *world) standBy(changes ...option) *process {
	api := &connection{world: w, name: fmt.Sprint("reseat-", len(w.connections)), store: newMemoryStore(), updates: make(chan watchers.Update, 1<<12)}
	options := Options{
		Config: planner.DefaultConfig(), Policy: policy.Default(strategies.Catalog), SettleTime: 3 * time.Second,
		Evictor: api, Writer: api, Store: api, Recorder: telemetry.Discard(),
	}
	options.ServerMinor = 34
	for _, change := range changes {
		change(&options)
	}
	p := &process{Controller: New(options), connection: api, led: make(chan struct{}), elected: make(chan *Term, 1)}
	p.loop.beforeStep = func() { w.await(0, loopTurn, api.name, func() {}) }
	w.change(func() {
		api.list()
		w.connections = append(w.connections, api)
		if options.Pin {
			w.after(gateDelay, w.liftGates)
		}
	})

	logged := klog.NewContext(context.Background(), funcr.New(func(_, line string) {
		p.mu.Lock()
		p.lines = append(p.lines, line)
		p.mu.Unlock()
		w.mu.Lock()
		defer w.mu.Unlock()
		if api.link != linkCut {
			w.record("%s %s", api.name, line)
		}
	}, funcr.Options{Verbosity: 4}))
	loop, stopLoop := context.WithCancel(logged)
	lead, stopLeading := context.WithCancel(logged)
	go p.Run(loop, p.updates)
	go func() {
		defer close(p.led)
		select {
		case term := <-p.elected:
			if err := p.Lead(lead, term); err != nil {
				w.t.Errorf("Lead: %v", err)
			}
		case <-lead.Done():
		}
	}()
	p.stop = sync.OnceFunc(func() {
		w.pass(0)
		stopLeading()
		<-p.led
		w.pass(0)
		w.change(func() { api.link = linkCut })
		stopLoop()
		<-p.loop.stopped
	})
	w.t.Cleanup(func() {
		if p.stop(); w.t.Failed() {
			w.t.Logf("the log of %s:\n%s", api.name, strings.Join(p.logged(`"level"=0`), "\n"))
		}
	})
	w.pass(0)
	return p
}

// takeOver makes a standby the leader, as winning the Lease from another replica would.
func (p *process) takeOver() {
	term := &Term{TookOver: true, deposed: make(chan struct{})}
	term.deadline.Store(new(time.Now().AddDate(1, 0, 0)))
	p.elected <- term
	p.world.pass(0)
}

// kill ends the process as SIGKILL would: it undoes nothing, and saves nothing more.
func (p *process) kill() {
	p.world.change(func() { p.link = linkCut })
	p.stop()
}

// logged returns the log's lines that hold all the texts.
func (p *process) logged(texts ...string) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.lines), func(line string) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(line, text) })
	})
}

func (p *process) expectLogged(want int, texts ...string) {
	p.world.t.Helper()
	if got := p.logged(texts...); len(got) != want {
		p.world.t.Errorf("%d lines have %q, want %d", len(got), texts, want)
	}
}

func (p *process) held() (held []move.Held) {
	p.do(func() { held = p.holds.all() })
	return held
}

func (p *process) holdsFor(reason move.Reason) bool {
	return slices.ContainsFunc(p.held(), func(h move.Held) bool { return h.Reason == reason })
}

func (p *process) expectHeld(reason move.Reason) {
	p.world.t.Helper()
	if !p.holdsFor(reason) {
		p.world.t.Errorf("at %s nothing is held for %s: %v", p.world.now(), reason, p.held())
	}
}
