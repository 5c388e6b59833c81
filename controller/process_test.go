package controller

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"k8s.io/klog/v2"

	"reseat.dev/reseat/controller/planner"
	"reseat.dev/reseat/controller/state"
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
	world   *world
	store   *memoryStore
	updates chan watchers.Update
	stop    func()
	// led is closed when Lead has returned.
	led chan struct{}

	mu    sync.Mutex
	lines []string
}

type option func(*Options)

func under(t testing.TB, enabled ...string) option {
	p := policytest.Enabling(t, strategies.Catalog, enabled...)
	return func(o *Options) { o.Policy = p }
}

func withStore(store *memoryStore) option { return func(o *Options) { o.Store = store } }

func withRate(qps float64, burst int) option { return func(o *Options) { o.QPS, o.Burst = qps, burst } }

// run starts reseat with its defaults, and lets it make its first pass.
func (w *world) run(changes ...option) *process {
	options := Options{
		Config: planner.DefaultConfig(), Policy: policy.Default(strategies.Catalog), SettleTime: 3 * time.Second,
		Evictor: w, Store: newMemoryStore(), Recorder: telemetry.Discard(),
	}
	options.ServerMinor = 34
	for _, change := range changes {
		change(&options)
	}
	p := &process{
		Controller: New(options), world: w, store: options.Store.(*memoryStore),
		updates: make(chan watchers.Update, 1<<13), led: make(chan struct{}),
	}
	w.change(func() {
		for _, kind := range []cluster.Kind{
			cluster.KindNamespace, cluster.KindNode, cluster.KindLease, cluster.KindDeployment, cluster.KindReplicaSet, cluster.KindBudget, cluster.KindPod,
		} {
			for object := range w.truth.All(kind) {
				p.updates <- watchers.Put(object)
			}
		}
		p.updates <- watchers.Health(true)
		w.watches = append(w.watches, p.updates)
	})

	logged := klog.NewContext(context.Background(), funcr.New(func(_, line string) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.lines = append(p.lines, line)
	}, funcr.Options{Verbosity: 4}))
	loop, stopLoop := context.WithCancel(logged)
	lead, stopLeading := context.WithCancel(logged)
	go p.Run(loop, p.updates)
	go func() {
		defer close(p.led)
		if err := p.Lead(lead, nil); err != nil {
			w.t.Errorf("Lead: %v", err)
		}
	}()
	p.stop = sync.OnceFunc(func() {
		w.change(func() {
			w.watches = slices.DeleteFunc(w.watches, func(watch chan watchers.Update) bool { return watch == p.updates })
		})
		stopLeading()
		<-p.led
		stopLoop()
		<-p.stopped
	})
	w.t.Cleanup(func() {
		if p.stop(); w.t.Failed() {
			w.t.Logf("the log:\n%s", strings.Join(p.logged(`"level"=0`), "\n"))
		}
	})
	w.pass(0)
	return p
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

func (p *process) expectHeld(reason move.Reason) {
	p.world.t.Helper()
	if held := p.held(); !slices.ContainsFunc(held, func(h move.Held) bool { return h.Reason == reason }) {
		p.world.t.Errorf("at %s nothing is held for %s: %v", p.world.now(), reason, held)
	}
}

// memoryStore is a Store that can outlive a process.
type memoryStore struct {
	mu     sync.Mutex
	state  state.State
	saves  int
	pauses chan state.Pause
}

func newMemoryStore() *memoryStore { return &memoryStore{pauses: make(chan state.Pause)} }

func (s *memoryStore) Load(context.Context) (state.State, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state, nil
}

func (s *memoryStore) Save(next state.State) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state = next
	s.saves++
}

func (*memoryStore) Keep(context.Context, func() bool) {}

func (s *memoryStore) WatchPause(ctx context.Context, report func(state.Pause)) {
	for {
		select {
		case pause := <-s.pauses:
			report(pause)
		case <-ctx.Done():
			return
		}
	}
}
