// Package kubelet plays the kubelets of a whole cluster. It runs no containers: it only reports what a kubelet would.
package kubelet

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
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
	known                 map[types.UID]*record
	addresses             int
}

type rule struct {
	fate  Fate
	match func(*corev1.Pod) bool
}

// A record is what a kubelet remembers of a pod.
type record struct {
	bound, deleted time.Time
	ip             string
	scripted       bool // a scenario writes its status
}

// New returns kubelets that serve the informer's pods once Run is called.
func New(client kubernetes.Interface, pods coreinformers.PodInformer) (*Fleet, error) {
	f := &Fleet{
		client: client, pods: pods, lister: pods.Lister(),
		queue:      workqueue.NewTypedDelayingQueue[cache.ObjectName](),
		startDelay: 200 * time.Millisecond, stopDelay: 100 * time.Millisecond,
		powered: map[string]bool{}, known: map[types.UID]*record{},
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

// Doom gives a fate to every matching pod that is not Ready yet, until lift is called. They then start as usual.
func (f *Fleet) Doom(fate Fate, match func(*corev1.Pod) bool) (lift func()) {
	added := &rule{fate, match}
	f.change(func() { f.rules = append(f.rules, added) })
	return func() {
		f.change(func() { f.rules = slices.DeleteFunc(f.rules, func(r *rule) bool { return r == added }) })
	}
}

// Release leaves a pod's status to the caller from now on. The pod is still removed when it is deleted.
func (f *Fleet) Release(pod *corev1.Pod) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.recordOf(pod).scripted = true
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
	case next.status != nil && !equality.Semantic.DeepEqual(*next.status, pod.Status):
		pod = pod.DeepCopy()
		pod.Status = *next.status
		_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	}
	return err
}

// A step is what a kubelet does next for a pod. The zero step does nothing.
type step struct {
	wait   time.Duration
	remove bool
	status *corev1.PodStatus
}

func (f *Fleet) decide(pod *corev1.Pod, now time.Time) step {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.powered[pod.Spec.NodeName] {
		return step{}
	}
	known := f.recordOf(pod)
	if pod.DeletionTimestamp != nil {
		if known.deleted.IsZero() {
			known.deleted = now
		}
		return step{wait: known.deleted.Add(f.stopDelay).Sub(now), remove: true}
	}
	if known.scripted || IsReady(pod) || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded {
		return step{}
	}
	if known.bound.IsZero() {
		known.bound = now
	}
	fate := Runs
	for _, r := range f.rules {
		if r.match(pod) {
			fate = r.fate
		}
	}
	status := fate.Status(pod)
	status.PodIP = known.ip
	return step{wait: known.bound.Add(f.startDelay).Sub(now), status: &status}
}

func (f *Fleet) recordOf(pod *corev1.Pod) *record {
	if f.known[pod.UID] == nil {
		// Nothing connects to this address. EndpointSlices only list pods that have one.
		f.addresses++
		n := f.addresses
		f.known[pod.UID] = &record{ip: fmt.Sprintf("10.%d.%d.%d", 128+n>>16, n>>8&255, n&255)}
	}
	return f.known[pod.UID]
}
