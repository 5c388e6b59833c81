// Package kubelet plays the kubelets of a whole cluster. It runs no containers: it only reports what a kubelet would.
package kubelet

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
	"k8s.io/client-go/util/workqueue"
)

const (
	workers    = 4
	retryDelay = 100 * time.Millisecond
)

// A Fleet is every node's kubelet.
type Fleet struct {
	client kubernetes.Interface
	pods   coreinformers.PodInformer
	lister corelisters.PodLister
	queue  workqueue.TypedDelayingInterface[cache.ObjectName]

	// leases keeps a round of renewals from reviving the Lease of a node that has just lost power.
	leases sync.Mutex

	mu                    sync.Mutex
	startDelay, stopDelay time.Duration
	powered               map[string]bool
	rules                 []*rule
	slowStops             []*slowStop
	imageSizes            map[string]int64
	known                 map[types.UID]*record
	addresses             int
}

type rule struct {
	fate  Fate
	match func(*corev1.Pod) bool
}

type slowStop struct {
	takes time.Duration
	match func(*corev1.Pod) bool
}

// New returns kubelets that serve the informer's pods once Run is called.
func New(client kubernetes.Interface, pods coreinformers.PodInformer) (*Fleet, error) {
	f := &Fleet{
		client: client, pods: pods, lister: pods.Lister(),
		queue:      workqueue.NewTypedDelayingQueue[cache.ObjectName](),
		startDelay: 200 * time.Millisecond, stopDelay: 100 * time.Millisecond,
		powered: map[string]bool{}, imageSizes: map[string]int64{}, known: map[types.UID]*record{},
	}
	_, err := pods.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    f.enqueue,
		UpdateFunc: func(_, pod any) { f.enqueue(pod) },
	})
	return f, err
}

// Run serves pods and renews the nodes' Leases until ctx ends.
func (f *Fleet) Run(ctx context.Context) {
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for f.serveNext(ctx) {
			}
		})
	}
	f.renewLeases(ctx)
	f.queue.ShutDown()
	running.Wait()
}

// SetDelays sets how long a pod takes from bound to Ready, and from deleted to gone.
func (f *Fleet) SetDelays(start, stop time.Duration) {
	f.change(func() { f.startDelay, f.stopDelay = start, stop })
}

// Doom gives a fate to every matching pod that is not Ready yet, until lift is called. They then run as usual.
func (f *Fleet) Doom(fate Fate, match func(*corev1.Pod) bool) (lift func()) {
	added := &rule{fate, match}
	f.change(func() { f.rules = append(f.rules, added) })
	return func() {
		f.change(func() { f.rules = slices.DeleteFunc(f.rules, func(r *rule) bool { return r == added }) })
	}
}

// Befall gives a pod a fate from now on, and for good. The pod's status shows the first stage when it returns.
func (f *Fleet) Befall(ctx context.Context, fate Fate, pod *corev1.Pod) error {
	f.mu.Lock()
	known := f.recordOf(pod)
	known.befell = true
	known.follow(&rule{fate: fate})
	f.mu.Unlock()
	defer f.enqueue(pod)

	pods := f.client.CoreV1().Pods(pod.Namespace)
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		current, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		first, _ := fate.stage(0)
		current.Status = first.status(current)
		_, err = pods.UpdateStatus(ctx, current, metav1.UpdateOptions{})
		return err
	})
}

// SlowStop makes every matching pod take this long to stop, until lift is called. One whose grace period is shorter
// is killed at the end of that.
func (f *Fleet) SlowStop(takes time.Duration, match func(*corev1.Pod) bool) (lift func()) {
	added := &slowStop{takes, match}
	f.change(func() { f.slowStops = append(f.slowStops, added) })
	return func() {
		f.change(func() { f.slowStops = slices.DeleteFunc(f.slowStops, func(s *slowStop) bool { return s == added }) })
	}
}

// change applies an edit that may matter to any pod.
func (f *Fleet) change(edit func()) {
	f.mu.Lock()
	edit()
	f.mu.Unlock()
	for _, pod := range f.pods.Informer().GetStore().List() {
		f.enqueue(pod)
	}
}

func (f *Fleet) enqueue(object any) {
	if pod, ok := object.(*corev1.Pod); ok && pod.Spec.NodeName != "" {
		f.queue.Add(cache.MetaObjectToName(pod))
	}
}

func (f *Fleet) serveNext(ctx context.Context) bool {
	name, shutDown := f.queue.Get()
	if shutDown {
		return false
	}
	defer f.queue.Done(name)
	if err := f.serve(ctx, name); err != nil && !apierrors.IsNotFound(err) {
		f.queue.AddAfter(name, retryDelay)
	}
	return true
}

func (f *Fleet) serve(ctx context.Context, name cache.ObjectName) error {
	pod, err := f.lister.Pods(name.Namespace).Get(name.Name)
	if err != nil {
		return err
	}
	pods := f.client.CoreV1().Pods(pod.Namespace)
	switch next := f.decide(pod, time.Now()); {
	case next.wait > 0:
		f.queue.AddAfter(name, next.wait)
	case next.remove:
		err = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
		})
	case next.status != nil:
		if pod.Status.Phase == corev1.PodPending && next.status.Phase == corev1.PodRunning {
			if err := f.pull(ctx, pod); err != nil {
				return err
			}
		}
		pod = pod.DeepCopy()
		pod.Status = *next.status
		_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	}
	return err
}
