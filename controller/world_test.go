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

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

// world is a cluster on testing/synctest's clock: ReplicaSets, a scheduler,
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
	evictions   []eviction
	calls       int
	quirks      quirks
}

// quirks are the ways in which the world can misbehave. Each may be nil.
type quirks struct {
	refuseCreate func(app string) bool
	redirect     func(app string) (node string)
	// start returns the pod as its kubelet leaves it, in place of Ready.
	start       func(pod PodBuilder) (PodBuilder, bool)
	answer      func(m *move.Move) (evictor.Answer, bool)
	refuseWrite func(*move.Write) bool
}

type app struct {
	template PodBuilder
	replicas int
	made     int
	// minAvailable is below zero for an app with no disruption budget.
	minAvailable int
}

type eviction struct {
	// at counts from the start of the test.
	at   time.Duration
	move *move.Move
	// wasServing is false for a pod that was down already.
	wasServing bool
	// serving is how many of the app's pods were Ready afterwards.
	serving, replicas int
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
		w.after(bindDelay, w.schedule)
	})
}

func (w *world) plainNodes(names ...string) {
	for _, name := range names {
		w.setNodes(Node(name))
	}
}

// deploy starts a Deployment with a Ready replica on each of the nodes.
func (w *world) deploy(template PodBuilder, nodes ...string) {
	w.change(func() {
		a := &app{template: template, replicas: len(nodes), minAvailable: -1}
		w.apps[template.API.Name] = a
		w.put(template.Owners(a.replicas))
		for _, node := range nodes {
			w.setPod(a.next().On(node))
		}
	})
}

// deploySingles starts that many single-replica Deployments on a node.
func (w *world) deploySingles(template PodBuilder, count int, node string) {
	for i := range count {
		name := fmt.Sprint(template.API.Name, i)
		w.deploy(template.Copy(name).Of(name), node)
	}
}

func (w *world) scale(name string, replicas int) {
	w.change(func() {
		w.apps[name].replicas = replicas
		w.put(w.apps[name].template.Owners(replicas))
		w.reconcile(name)
	})
}

func (a *app) next() PodBuilder {
	a.made++
	return a.template.Copy(fmt.Sprintf("%s-%d", a.template.API.Name, a.made))
}

func (w *world) setPod(pod PodBuilder) {
	w.pods[pod.API.Name] = pod
	w.put(pod)
}

// editPods changes each live pod of an app.
func (w *world) editPods(name string, edit func(PodBuilder) PodBuilder) {
	w.change(func() {
		for _, pod := range w.live(name) {
			w.setPod(edit(pod))
		}
	})
}

func (w *world) live(name string) []PodBuilder {
	var live []PodBuilder
	if workload := w.truth.Workload(cluster.Key{Kind: cluster.KindDeployment, Namespace: w.apps[name].template.API.Namespace, Name: name}); workload != nil {
		for _, pod := range workload.Pods {
			if pod.Live() {
				live = append(live, w.pods[pod.Name])
			}
		}
	}
	slices.SortFunc(live, func(a, b PodBuilder) int { return compareNames(a.API.Name, b.API.Name) })
	return live
}

func compareNames(a, b string) int { return slices.Compare([]byte(a), []byte(b)) }

func (w *world) serving(name string) int {
	return len(slices.DeleteFunc(w.live(name), func(pod PodBuilder) bool { return !w.truth.Serving(pod.Shrunk()) }))
}

func (w *world) reconcile(name string) {
	a := w.apps[name]
	live := slices.DeleteFunc(w.live(name), func(pod PodBuilder) bool { return pod.API.Labels[cluster.MarkReleased] != "" })
	w.sortByWorth(live)
	for _, pod := range live[min(len(live), a.replicas):] {
		w.terminate(pod)
	}
	for range a.replicas - len(live) {
		if w.quirks.refuseCreate != nil && w.quirks.refuseCreate(name) {
			w.after(time.Minute, func() { w.reconcile(name) })
			return
		}
		w.setPod(a.next().Created(time.Now().Truncate(time.Second)).On(""))
	}
	w.after(bindDelay, w.schedule)
}

// sortByWorth puts last the pods that a ReplicaSet with too many would delete first.
func (w *world) sortByWorth(pods []PodBuilder) {
	perNode := map[string]int{}
	for _, pod := range pods {
		perNode[pod.API.Spec.NodeName]++
	}
	progress := func(pod *cluster.Pod) int {
		return len(slices.DeleteFunc([]bool{pod.Node != "", pod.Phase == corev1.PodRunning, pod.Ready}, func(reached bool) bool { return !reached }))
	}
	slices.SortStableFunc(pods, func(x, y PodBuilder) int {
		a, b := x.Shrunk(), y.Shrunk()
		return cmp.Or(cmp.Compare(progress(b), progress(a)), cmp.Compare(perNode[a.Node], perNode[b.Node]), a.Created.Compare(b.Created))
	})
}

func (w *world) terminate(pod PodBuilder) {
	w.setPod(pod.Terminating())
	w.after(createDelay, func() { w.reconcile(pod.API.Labels["app"]) })
	w.after(stopDelay, func() {
		delete(w.pods, pod.API.Name)
		w.send(cluster.KindPod, watchers.Delete(pod.Shrunk().Key()))
		w.schedule()
	})
}

// schedule binds each Pending pod to any node that could win.
func (w *world) schedule() {
	pending := slices.SortedFunc(w.truth.Unscheduled(), func(a, b *cluster.Pod) int { return compareNames(a.Name, b.Name) })
	for _, waiting := range pending {
		pod, node := w.pods[waiting.Name], ""
		if winners := w.scheduler.Predict(waiting.PodClass, placement.Options{}).Winners; len(winners) > 0 {
			node = winners[w.diceFor(waiting.Name).IntN(len(winners))].Name
		}
		if w.quirks.redirect != nil {
			node = w.quirks.redirect(waiting.Labels["app"])
		}
		if node != "" && waiting.Live() {
			w.setPod(pod.On(node))
			w.after(startDelay, func() { w.start(waiting.Name) })
		}
	}
}

func (w *world) start(name string) {
	pod, ok := w.pods[name]
	if !ok {
		return
	}
	if w.quirks.start != nil {
		if started, odd := w.quirks.start(pod); odd {
			w.setPod(started)
			return
		}
	}
	w.setPod(ready(pod))
}

func ready(pod PodBuilder) PodBuilder {
	return pod.Edit(func(pod *corev1.Pod) {
		if pod.Status.Conditions[0].Status != corev1.ConditionTrue {
			pod.Status.Conditions[0].LastTransitionTime = metav1.NewTime(time.Now().Truncate(time.Second))
		}
		pod.Status.Phase, pod.Status.Conditions[0].Status = corev1.PodRunning, corev1.ConditionTrue
		pod.Status.ContainerStatuses[0].State = corev1.ContainerState{}
	})
}

func (w *world) setBudget(name string, minAvailable int) {
	w.change(func() {
		if w.apps[name].minAvailable = minAvailable; !slices.Contains(w.budgeted, name) {
			w.budgeted = append(w.budgeted, name)
		}
	})
}

func (w *world) countBudgets() {
	for _, name := range w.budgeted {
		healthy, wanted := int32(w.serving(name)), int32(w.apps[name].minAvailable)
		budget := Budget(name, name, policyv1.PodDisruptionBudgetStatus{
			CurrentHealthy: healthy, DesiredHealthy: wanted, DisruptionsAllowed: max(0, healthy-wanted),
		})[0].(*cluster.Budget)
		if old := cluster.Get[*cluster.Budget](w.truth, budget.Key()); old == nil || old.BudgetStatus != budget.BudgetStatus {
			w.put(Objects{budget})
		}
	}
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
