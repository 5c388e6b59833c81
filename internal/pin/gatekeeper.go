package pin

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/kube"
	"reseat.dev/reseat/internal/move"
)

const (
	// headStart is how long a gate is left to the replica that added it.
	headStart = time.Second
	// firstPoll is how long the watch gets to show a pod that this replica has gated, and creationTime
	// is how long that pod may take to come: other webhooks get up to 30 s.
	firstPoll    = 200 * time.Millisecond
	creationTime = 35 * time.Second
	// callTimeout keeps a nomination that hangs from delaying the lifting of its gate for long.
	callTimeout = 2 * time.Second
	liftTimeout = 15 * time.Second
	workers     = 4
)

// gatekeeper lifts every pin's gate that it sees, and deletes the placeholders that are overdue.
type gatekeeper struct {
	*Pinner
	queue workqueue.TypedRateLimitingInterface[podRef]

	mu sync.Mutex
	// awaited are the pins for which this replica has gated a pod that it has yet to see.
	awaited map[types.UID]*move.Pin
	tasks   map[podRef]task
}

// task is a pod that the gatekeeper has to act on.
type task struct {
	pod *corev1.Pod
	// pin is nil unless this replica gated the pod.
	pin *move.Pin
}

func newGatekeeper(p *Pinner) *gatekeeper {
	retries := workqueue.NewTypedItemExponentialFailureRateLimiter[podRef](50*time.Millisecond, 2*time.Second)
	return &gatekeeper{Pinner: p, queue: workqueue.NewTypedRateLimitingQueue(retries), awaited: map[types.UID]*move.Pin{}, tasks: map[podRef]task{}}
}

func (g *gatekeeper) run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	defer g.queue.ShutDown()
	for range workers {
		running.Go(func() { g.work(ctx) })
	}
	for retries := kube.NewBackoff(watchRetry); ctx.Err() == nil; {
		retries.Wait(ctx, g.informer().Run(ctx))
	}
}

func (g *gatekeeper) informer() kube.Informer {
	onPod := func(handle func(*corev1.Pod)) func(any) {
		return func(object any) {
			if pod, ok := object.(*corev1.Pod); ok {
				handle(pod)
			}
		}
	}
	return kube.Informer{
		List: func(ctx context.Context) (runtime.Object, error) { return g.listGated(ctx, metav1.NamespaceAll) },
		Watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = unbound
			return g.core.Pods(metav1.NamespaceAll).Watch(ctx, options)
		},
		Transform: func(object any) (any, error) {
			if pod, ok := object.(*corev1.Pod); ok {
				return shrink(pod), nil
			}
			return object, nil
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    onPod(g.observe),
			UpdateFunc: func(_, object any) { onPod(g.observe)(object) },
			DeleteFunc: onPod(func(pod *corev1.Pod) { g.drop(refOf(pod)) }),
		},
	}
}

func (g *gatekeeper) observe(pod *corev1.Pod) {
	g.mu.Lock()
	defer g.mu.Unlock()
	ref := refOf(pod)
	switch _, known := g.tasks[ref]; {
	case !g.isPlaceholder(pod) && !cluster.HasGate(pod, cluster.PinGate):
		delete(g.tasks, ref)
	case known:
	case g.isPlaceholder(pod):
		g.tasks[ref] = task{pod: pod}
		g.queue.AddAfter(ref, time.Until(deadlineOf(pod)))
	default:
		for id, pin := range g.awaited {
			if originOf(&pod.ObjectMeta).matches(pin) {
				delete(g.awaited, id)
				g.tasks[ref] = task{pod, pin}
				g.queue.Add(ref)
				return
			}
		}
		g.tasks[ref] = task{pod: pod}
		g.queue.AddAfter(ref, headStart)
	}
}

func (g *gatekeeper) drop(ref podRef) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.tasks, ref)
}

// await takes note that a pod has been gated for the pin. It looks for the pod by listing, in case the watch is broken.
func (g *gatekeeper) await(ctx context.Context, pin *move.Pin) {
	g.mu.Lock()
	g.awaited[pin.ID] = pin
	g.mu.Unlock()
	giveUp := time.Now().Add(creationTime)
	stillAwaited := func() bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.awaited[pin.ID] == pin && time.Now().After(giveUp) {
			delete(g.awaited, pin.ID)
		}
		return g.awaited[pin.ID] == pin && ctx.Err() == nil
	}
	go func() {
		kube.Sleep(ctx, firstPoll)
		for polls := kube.NewBackoff(firstPoll); stillAwaited(); {
			listing, cancel := context.WithTimeout(ctx, liftTimeout)
			list, err := g.listGated(listing, pin.Namespace)
			cancel()
			for i := range list.Items {
				g.observe(&list.Items[i])
			}
			polls.Wait(ctx, err)
		}
	}()
}

// idle reports whether no gate is known or expected.
func (g *gatekeeper) idle() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, t := range g.tasks {
		if !g.isPlaceholder(t.pod) {
			return false
		}
	}
	return len(g.awaited) == 0
}

func (g *gatekeeper) work(ctx context.Context) {
	for ref, stopped := g.queue.Get(); !stopped; ref, stopped = g.queue.Get() {
		g.mu.Lock()
		t, wanted := g.tasks[ref]
		g.mu.Unlock()
		var err error
		if wanted && g.isPlaceholder(t.pod) {
			err = within(ctx, liftTimeout, func(ctx context.Context) error { return g.deletePod(ctx, ref) })
		} else if wanted {
			err = g.open(ctx, t)
		}
		if err == nil {
			g.drop(ref)
			g.queue.Forget(ref)
		} else {
			if g.queue.NumRequeues(ref) == 0 {
				klog.FromContext(ctx).Error(err, "A gated pod could not be let go, and is tried again", "pod", klog.KRef(ref.namespace, ref.name))
			}
			g.queue.AddRateLimited(ref)
		}
		g.queue.Done(ref)
	}
}

// open nominates the pod before it deletes the placeholder, so that the room is held throughout.
// It lifts the gate whatever becomes of those two.
func (g *gatekeeper) open(ctx context.Context, t task) error {
	ref, pin := refOf(t.pod), t.pin
	log := klog.FromContext(ctx).WithValues("pod", klog.KRef(ref.namespace, ref.name))
	if pin == nil {
		pin = g.store.claimedFor(originOf(&t.pod.ObjectMeta))
	}
	if pin != nil {
		if err := within(ctx, callTimeout, func(ctx context.Context) error { return g.nominate(ctx, ref, pin.Node) }); err != nil {
			log.Info("Warning: a replacement goes unpinned, because it could not be nominated", "node", pin.Node, "err", err)
		}
		if err := within(ctx, callTimeout, func(ctx context.Context) error { return g.deletePlaceholder(ctx, pin) }); err != nil {
			log.Info("Warning: a placeholder may keep the replacement from its room", "node", pin.Node, "err", err)
		}
	}
	if err := within(ctx, liftTimeout, func(ctx context.Context) error { return g.liftGate(ctx, ref) }); err != nil {
		return err
	}
	if pin == nil {
		log.Info("Lifted a scheduling gate whose pin has ended")
		return nil
	}
	log.V(1).Info("Nominated a replacement, and lifted its gate", "node", pin.Node)
	// The leader ends the pin too, and failing that its deadline does.
	_ = within(ctx, callTimeout, func(ctx context.Context) error { return g.store.remove(ctx, pin.ID) })
	return nil
}

func within(ctx context.Context, limit time.Duration, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return call(ctx)
}
