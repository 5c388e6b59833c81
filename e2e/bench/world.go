package main

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"reseat.dev/reseat/e2e/controlplane"
)

// A world is a shape on a real API server. It plays the controllers, the scheduler and the kubelets itself, by writing
// to etcd: at these sizes the real ones would leave the subject no CPU to be measured on.
type world struct {
	shape
	plane      *controlplane.Plane
	checkpoint controlplane.Checkpoint
	all        []*workload
	byName     map[string]*workload
	// taken has each figure's measurements, oldest first.
	taken map[string][]float64

	mu sync.Mutex
	// load is each node's requested CPU, and cursor the last node that landing looked at.
	load   []int64
	cursor int
	serial int
	// packs makes the fullest node the best landing.
	packs bool
	// polls counts the requests for measured usage.
	polls int
	// placed has the present nodes of the workloads that have changed.
	placed  map[*workload][]int
	tainted map[int]bool
	// evicted has the times of the evictions from each node.
	evicted   map[string][]time.Time
	evictions int
	err       error
}

type object interface {
	metav1.Object
	Marshal() ([]byte, error)
}

// A batch gathers writes to etcd, and keeps the first error.
type batch struct {
	store clientv3.KV
	ops   []clientv3.Op
	err   error
}

func locate(o object) (key string, kind runtime.TypeMeta) {
	folder, kind := "pods", runtime.TypeMeta{APIVersion: "v1", Kind: "Pod"}
	switch o.(type) {
	case *corev1.Node:
		folder, kind.Kind = "minions", "Node"
	case *corev1.Namespace:
		folder, kind.Kind = "namespaces", "Namespace"
	case *appsv1.Deployment:
		folder, kind = "deployments", runtime.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}
	case *appsv1.ReplicaSet:
		folder, kind = "replicasets", runtime.TypeMeta{APIVersion: "apps/v1", Kind: "ReplicaSet"}
	}
	return path.Join("/registry", folder, o.GetNamespace(), o.GetName()), kind
}

func (b *batch) put(ctx context.Context, o object) *batch {
	key, kind := locate(o)
	raw, rawErr := o.Marshal()
	value, valueErr := (&runtime.Unknown{TypeMeta: kind, Raw: raw}).Marshal()
	b.err = errors.Join(b.err, rawErr, valueErr)
	if b.ops = append(b.ops, clientv3.OpPut(key, "k8s\x00"+string(value))); len(b.ops) == 100 {
		b.err = b.commit(ctx)
	}
	return b
}

func (b *batch) commit(ctx context.Context) error {
	ops := b.ops
	if b.ops = nil; b.err != nil || len(ops) == 0 {
		return b.err
	}
	_, err := b.store.Txn(ctx).Then(ops...).Commit()
	return err
}

func (w *world) put(ctx context.Context, o object) error {
	return (&batch{store: w.plane.Etcd()}).put(ctx, o).commit(ctx)
}

func (w *world) remove(ctx context.Context, o object) error {
	key, _ := locate(o)
	_, err := w.plane.Etcd().Delete(ctx, key)
	return err
}

func newWorld(ctx context.Context, s shape) (w *world, err error) {
	w = &world{shape: s, all: s.layOut(), byName: map[string]*workload{}, taken: map[string][]float64{}, serial: 10_000}
	for _, workload := range w.all {
		w.byName[workload.name()] = workload
	}
	w.forget()
	if w.plane, err = controlplane.Start(ctx, controlplane.Options{NoScheduler: true, NoControllers: true, Seed: w.seed}); err != nil {
		return nil, err
	}
	w.checkpoint = w.plane.Checkpoint()
	return w, nil
}

func (w *world) forget() {
	w.load, w.cursor = make([]int64, w.nodes), 0
	for _, workload := range w.all {
		for _, node := range workload.nodes {
			w.load[node] += workload.milliCPU()
		}
	}
	w.placed, w.tainted, w.evicted, w.evictions = map[*workload][]int{}, map[int]bool{}, map[string][]time.Time{}, 0
}

func (w *world) seed(ctx context.Context, store clientv3.KV) error {
	b := &batch{store: store}
	for node := range w.nodes {
		b.put(ctx, w.node(node, isTainted(node)))
	}
	for _, workload := range w.all {
		if workload.number%workloadsPerNamespace == 0 {
			namespace := &corev1.Namespace{ObjectMeta: meta("", workload.namespace())}
			namespace.Annotations = map[string]string{"reseat.dev/enabled": "true"}
			b.put(ctx, namespace)
		}
		b.put(ctx, workload.deployment()).put(ctx, workload.replicaSet(revision))
		for old := range w.oldReplicaSets {
			b.put(ctx, workload.replicaSet(fmt.Sprint("old", old)))
		}
		for replica := range workload.nodes {
			b.put(ctx, workload.original(replica))
		}
	}
	return b.commit(ctx)
}

// reset gives the next subject the cluster that the first one had.
func (w *world) reset(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	b := &batch{store: w.plane.Etcd(), err: errors.Join(w.err, w.plane.Wipe(ctx, w.checkpoint))}
	for workload := range w.placed {
		for replica := range workload.nodes {
			b.put(ctx, workload.original(replica))
		}
	}
	// Steps have tainted some nodes, and a subject that steers has tainted others.
	changed, err := w.plane.Etcd().Get(ctx, "/registry/minions/", clientv3.WithPrefix(), clientv3.WithKeysOnly(), clientv3.WithMinModRev(int64(w.checkpoint)+1))
	if err != nil {
		return err
	}
	for _, entry := range changed.Kvs {
		var node int
		_, err := fmt.Sscanf(path.Base(string(entry.Key)), "node-%d", &node)
		b.err = errors.Join(b.err, err)
		b.put(ctx, w.node(node, isTainted(node)))
	}
	err = b.commit(ctx)
	w.checkpoint = w.plane.Checkpoint()
	w.forget()
	return err
}

// replaceEvicted gives each evicted pod a Ready replacement at once, until stop is called.
func (w *world) replaceEvicted(ctx context.Context) (stop func(), err error) {
	pods := w.plane.Client.CoreV1().Pods(metav1.NamespaceAll)
	var now *corev1.PodList
	// A server that has just started turns requests away until its cache of pods is full.
	if err := until(ctx, 5*time.Minute, "the API server's cache", func() bool {
		now, err = w.plane.Client.CoreV1().Pods(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{ResourceVersion: "0"})
		return err == nil
	}); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, now.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: pods.Watch})
	if err != nil {
		cancel()
		return nil, err
	}
	var running sync.WaitGroup
	running.Go(func() {
		for event := range watcher.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok && event.Type == watch.Modified && pod.DeletionTimestamp != nil {
				w.noteEviction(context.WithoutCancel(ctx), pod)
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}, nil
}

func (w *world) noteEviction(ctx context.Context, pod *corev1.Pod) {
	seen := time.Now()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.evicted[pod.Spec.NodeName] = append(w.evicted[pod.Spec.NodeName], seen)
	w.evictions++
	w.err = errors.Join(w.err, w.replace(ctx, pod))
}

// replace removes a pod, and takes another through Pending and bound to Ready. It needs mu.
func (w *world) replace(ctx context.Context, old *corev1.Pod) error {
	workload := w.byName[old.Labels["app"]]
	nodes := w.touch(workload)
	if err := w.remove(ctx, old); err != nil {
		return err
	}
	replica := slices.IndexFunc(nodes, func(node int) bool { return nodeName(node) == old.Spec.NodeName })
	if replica < 0 {
		return nil // seen twice
	}
	nodes[replica] = w.landing(workload, nodes, replica)
	w.serial++
	pod := workload.pending(w.serial)
	pendingErr := w.put(ctx, pod)
	pod.Spec.NodeName = nodeName(nodes[replica])
	boundErr := w.put(ctx, pod)
	start(pod, nodes[replica])
	return errors.Join(pendingErr, boundErr, w.put(ctx, pod))
}

// touch marks a workload for reset, and returns its present nodes. It needs mu.
func (w *world) touch(workload *workload) []int {
	if w.placed[workload] == nil {
		w.placed[workload] = slices.Clone(workload.nodes)
	}
	return w.placed[workload]
}

// landing picks as the scheduler would, roughly: the least or the most loaded node, in a sample that moves round the cluster, of
// those that break none of the workload's rules.
func (w *world) landing(workload *workload, nodes []int, replica int) int {
	var inZone [zones]int
	taken := map[int]bool{}
	for i, node := range nodes {
		if taken[node] = true; i != replica {
			inZone[node%zones]++
		}
	}
	best, total := -1, len(w.load)
	sample := max(100, total*max(5, 50-total/125)/100)
	for tried := 0; tried < total && sample > 0; tried++ {
		node := (w.cursor + 1) % total
		w.cursor = node
		if taken[node] || isTainted(node) || w.tainted[node] || isBatch(node) && workload.wantsGeneral() ||
			w.load[node]+workload.milliCPU() > nodeMilliCPU || workload.spread && inZone[node%zones] > slices.Min(inZone[:]) {
			continue
		}
		if sample--; best < 0 || w.load[node] < w.load[best] && !w.packs || w.load[node] > w.load[best] && w.packs {
			best = node
		}
	}
	if best < 0 {
		return nodes[replica]
	}
	w.load[nodes[replica]] -= workload.milliCPU()
	w.load[best] += workload.milliCPU()
	return best
}

// taint sets or lifts a node's taint through the API, as a user would.
func (w *world) taint(ctx context.Context, node int, on bool) error {
	w.mu.Lock()
	w.tainted[node] = on
	delete(w.evicted, nodeName(node))
	w.mu.Unlock()
	_, err := w.plane.Client.CoreV1().Nodes().Update(ctx, w.node(node, on), metav1.UpdateOptions{})
	return err
}

// addNodes has some empty nodes join, all at once.
func (w *world) addNodes(ctx context.Context, count int) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	b := &batch{store: w.plane.Etcd()}
	for range count {
		b.put(ctx, w.node(len(w.load), false))
		w.load = append(w.load, 0)
	}
	return b.commit(ctx)
}

// firstEviction returns the time of the first since the node's taint was set, or zero.
func (w *world) firstEviction(node int) time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	if times := w.evicted[nodeName(node)]; len(times) > 0 {
		return times[0]
	}
	return time.Time{}
}

func (w *world) evictionCount() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.evictions
}

// churn makes 200 pod status updates and 20 new pods a second. One update in five changes whether a pod is Ready.
func (w *world) churn(ctx context.Context, seconds int) error {
	var quiet []*workload // nobody has replaced their pods, so the originals are still there
	w.mu.Lock()
	for _, workload := range w.all {
		if w.placed[workload] == nil && workload.flaw == flawless {
			quiet = append(quiet, workload)
		}
	}
	w.mu.Unlock()
	tick := time.NewTicker(time.Second / 20)
	defer tick.Stop()
	for i := range min(20*seconds, len(quiet)/2) {
		<-tick.C
		if err := w.churnOnce(ctx, quiet[2*i], quiet[2*i+1]); err != nil {
			return err
		}
	}
	return nil
}

func (w *world) churnOnce(ctx context.Context, updated, renewed *workload) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.touch(updated)
	pod := updated.original(0)
	key, _ := locate(pod)
	stored, err := w.plane.Etcd().Get(ctx, key, clientv3.WithCountOnly())
	for update := 0; update < 10 && err == nil && stored.Count == 1; update++ {
		pod.Status.Message, pod.Status.Conditions[0].Status = fmt.Sprint("update ", update), corev1.ConditionTrue
		if update == 0 {
			pod.Status.Conditions[0].Status = corev1.ConditionFalse
		}
		err = w.put(ctx, pod)
	}
	return errors.Join(err, w.replace(ctx, renewed.original(0)))
}
