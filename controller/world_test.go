package controller

import (
	"cmp"
	"flag"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"reseat.dev/reseat/controller/evictor"
	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/placement"
	"reseat.dev/reseat/watchers"
)

var traces = flag.String("traces", "", "folder to write each story's trace to, for comparing two versions of the code")

// How long the simulated cluster takes over each step of a move.
const (
	createDelay = 10 * time.Millisecond
	bindDelay   = 20 * time.Millisecond
	stopDelay   = time.Second
	startDelay  = 2 * time.Second
)

// world is a cluster on testing/synctest's clock: pods' owners, a scheduler,
// kubelets, disruption budgets and the Eviction API. It is for logic and timing.
// What Kubernetes itself would do is tested in e2e.
type world struct {
	t    *testing.T
	seed uint64

	mu     sync.Mutex
	agenda []*appointment
	booked chan struct{}
	// trace is all that reseat was seen to do: its calls and its log.
	trace []string

	truth       *cluster.Cluster
	scheduler   *placement.Predictor
	connections []*connection
	nodes       map[string]NodeBuilder
	apps        map[string]*app
	budgeted    []string
	pods        map[string]PodBuilder
	pins        []*worldPin
	// handovers are the times at which a Pending pod was given its room.
	handovers []time.Duration
	evictions []eviction
	calls     int
	// steps counts the API calls and watch deliveries so far. atStep is closed when that reaches awaitedStep.
	steps, awaitedStep int
	atStep             chan struct{}
	quirks             quirks
}

// quirks are the ways in which the world can misbehave. Each may be nil.
type quirks struct {
	refuseCreate func(app string) bool
	redirect     func(app string) (node string)
	// start returns the pod as its kubelet leaves it, in place of Ready.
	start func(pod PodBuilder) (PodBuilder, bool)
	// fate says how a pod starts, runs and stops on its node.
	fate        func(pod PodBuilder) fate
	answer      func(m *move.Move) (evictor.Answer, bool)
	refuseWrite func(*move.Write) bool
	// webhookUnreached and ignoreNominations are the two ways in which pins fail.
	webhookUnreached, ignoreNominations bool
}

type eviction struct {
	// at counts from the start of the test.
	at   time.Duration
	move *move.Move
	// wasServing is false for a pod that was not available anyway.
	wasServing bool
	// serving is how many of the app's pods were available afterwards.
	serving, replicas int
	// sinceCrash is how long before it one of the app's pods last crashed.
	sinceCrash time.Duration
}

// simulate plays a story, and returns its trace.
func simulate(t *testing.T, seed uint64, play func(*world)) (trace []string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{
			t: t, seed: seed, booked: make(chan struct{}, 1), truth: Cluster(),
			nodes: map[string]NodeBuilder{}, apps: map[string]*app{}, pods: map[string]PodBuilder{},
		}
		w.scheduler = placement.New(w.truth, placement.DefaultConfig(), 34)
		over := make(chan struct{})
		go w.drive(over)
		t.Cleanup(func() {
			w.pass(undoTime)
			trace = w.trace
			close(over)
		})
		play(w)
	})
	if *traces != "" {
		if err := os.WriteFile(filepath.Join(*traces, url.PathEscape(t.Name())), []byte(strings.Join(trace, "\n")+"\n"), 0o600); err != nil {
			t.Error(err)
		}
	}
	return trace
}

// record needs the world's lock.
func (w *world) record(format string, args ...any) {
	w.trace = append(w.trace, w.now().String()+" "+fmt.Sprintf(format, args...))
}

// diceFor returns random numbers for one subject, so that no draw depends on how many came before it.
func (w *world) diceFor(subject string) *rand.Rand {
	return rand.New(rand.NewPCG(w.seed, uint64(crc32.ChecksumIEEE([]byte(subject)))))
}

func (w *world) send(kind cluster.Kind, update watchers.Update) {
	update.Apply(w.truth, func(_, _ cluster.Object) {})
	for _, c := range w.connections {
		c.send(kind, update)
	}
}

func (w *world) put(parts ...Part) {
	for _, part := range parts {
		for _, object := range part.Objects() {
			w.send(object.Key().Kind, watchers.Put(object))
		}
	}
}

func (w *world) add(parts ...Part) { w.change(func() { w.put(parts...) }) }

// setNodes adds nodes, or replaces all of them but reseat's own taint.
func (w *world) setNodes(nodes ...NodeBuilder) {
	w.change(func() {
		for _, node := range nodes {
			if old := w.truth.Node(node.API.Name); old != nil && old.Steered() {
				node.Annotate(cluster.MarkSteered, old.Marks[cluster.MarkSteered]).API.Spec.Taints = cluster.WithSteerTaint(node.API.Spec.Taints, true)
			}
			w.nodes[node.API.Name] = node
			w.put(node)
		}
		for _, name := range slices.Sorted(maps.Keys(w.apps)) {
			if w.apps[name].kind() == cluster.KindStatefulSet { // it may have been waiting for a pod on one of them
				w.after(createDelay, func() { w.reconcile(name) })
			}
		}
		w.after(bindDelay, w.schedule)
	})
}

func (w *world) plainNodes(names ...string) {
	for _, name := range names {
		w.setNodes(Node(name))
	}
}

// schedule binds each Pending pod to any node that could win.
func (w *world) schedule() {
	pending := slices.SortedFunc(w.truth.Unscheduled(), func(a, b *cluster.Pod) int { return cmp.Compare(a.Name, b.Name) })
	for _, waiting := range pending {
		if waiting.Gated {
			continue
		}
		pod, node := w.pods[waiting.Name], w.choose(waiting)
		if w.quirks.redirect != nil {
			node = w.quirks.redirect(waiting.Labels["app"])
		}
		if node != "" && waiting.Live() {
			w.setPod(pod.On(node))
			w.admit(pod)
		} else if waiting.Live() && waiting.Unschedulable() == "" {
			w.setPod(pod.Unschedulable())
		}
	}
}

// choose tries a nominated node first, and keeps the room of other nominated pods free.
func (w *world) choose(pod *cluster.Pod) (node string) {
	var nominated placement.Reservations
	anyNominated := false
	for other := range w.truth.Unscheduled() {
		if to := w.truth.Node(other.Nominated); to != nil && other != pod {
			nominated.Add(other.PodClass, []*cluster.NodeState{to})
			anyNominated = true
		}
	}
	prediction := w.scheduler.Predict(pod.PodClass, placement.Options{Reserved: &nominated, Explain: pod.Nominated != "" || anyNominated})
	if anyNominated {
		prediction.Winners = slices.DeleteFunc(prediction.Winners, func(node *cluster.NodeState) bool { return prediction.VerdictOn(node).Reserved })
	}
	if to := w.truth.Node(pod.Nominated); to != nil && prediction.Nodes != nil && !w.quirks.ignoreNominations {
		if verdict := prediction.VerdictOn(to); verdict.Filter == "" && !verdict.Reserved {
			return to.Name
		}
	}
	if len(prediction.Winners) == 0 {
		return ""
	}
	return prediction.Winners[w.diceFor(pod.Name).IntN(len(prediction.Winners))].Name
}

func (w *world) evicted() (evictions []eviction) {
	w.change(func() { evictions = slices.Clone(w.evictions) })
	return evictions
}

// layout counts the live pods on each node that has any.
func (w *world) layout() map[string]int {
	layout := map[string]int{}
	w.change(func() {
		for _, pod := range w.pods {
			if pod.API.DeletionTimestamp == nil {
				layout[pod.API.Spec.NodeName]++
			}
		}
	})
	return layout
}

func (w *world) expectLayout(want map[string]int) {
	w.t.Helper()
	if got := w.layout(); !maps.Equal(got, want) {
		w.t.Errorf("at %s the pods lie %v, want %v", w.now(), got, want)
	}
}

func (w *world) expectEvictions(want int) []eviction {
	w.t.Helper()
	got := w.evicted()
	if len(got) != want {
		w.t.Fatalf("at %s there were %d evictions, want %d: %v", w.now(), len(got), want, got)
	}
	return got
}

func (e eviction) String() string {
	return fmt.Sprintf("\n%s %s %s→%s %s", e.at, e.move.Pod.Name, e.move.Pod.Node, e.move.To, e.move.Strategy)
}
