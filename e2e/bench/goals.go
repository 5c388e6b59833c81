package main

import (
	"bytes"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	consolidationSpan = time.Minute
	// nodeEmptied is in the line that is logged for each.
	nodeEmptied = `strategy="Consolidate" outcome="Met"`
	// neverFit is how many Pending pods no node could take, and pendingSpan how long their cost is measured.
	neverFit    = 10_000
	pendingSpan = 20 * time.Second
	// searchEvery is how often a new Pending pod sets off a search.
	searchEvery = 500 * time.Millisecond
)

// unschedulable makes a Pending pod of a workload that has no other.
func unschedulable(number, replica int, cpu string) *corev1.Pod {
	pod := (&workload{number: number}).pending(replica)
	pod.Namespace, pod.OwnerReferences = (&workload{}).namespace(), nil
	pod.Spec.Containers[0].Resources = corev1.ResourceRequirements{Requests: amounts(cpu, "1Gi")}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
	return pod
}

// awaitConsolidation returns once the repairs of the start, which go first, are over. Without pins the scheduler's
// sampling may hold every pod, and then reseat searches without emptying a node.
func (s *session) awaitConsolidation(ctx context.Context) error {
	s.nextNode = s.nodes / 4 // the first nodes may soon have no pod left for a taint to move
	seen, since := 0, time.Now()
	return until(ctx, 2*patience, "a node to be emptied, or the evictions to end", func() bool {
		if count := s.evictionCount(); count > seen || count == 0 {
			seen, since = count, time.Now()
		}
		return time.Since(since) >= quietSpan || bytes.Contains(s.logged(0), []byte(nodeEmptied))
	})
}

// consolidate lets nodes be emptied for a while longer.
func (s *session) consolidate(ctx context.Context) error {
	err := pause(ctx, consolidationSpan)
	s.record("emptied", float64(bytes.Count(s.logged(0), []byte(nodeEmptied))))
	return err
}

// restWithPending adds pods of which half are too large for any node, and half select a label that none has.
func (s *session) restWithPending(ctx context.Context) error {
	b := &batch{store: s.plane.Etcd()}
	for i := range neverFit {
		pod := unschedulable(s.workloads+i/s.replicas, i%s.replicas, "40")
		if i < neverFit/2 {
			pod.Spec.Containers[0].Resources.Requests, pod.Spec.NodeSelector = amounts("1", "1Gi"), map[string]string{poolLabel: "retired"}
		}
		b.put(ctx, pod)
	}
	err := b.commit(ctx)
	if _, quietErr := s.quiet(ctx, quietSpan); errors.Join(err, quietErr) != nil {
		return errors.Join(err, quietErr)
	}
	share, err := s.share(func() error { return pause(ctx, pendingSpan) })
	s.record("rest CPU", share)
	return err
}

// makeRoom times the first eviction for a pod that needs several others moved.
func (s *session) makeRoom(ctx context.Context) error {
	pod, before, began := unschedulable(s.workloads+neverFit, 0, "26500m"), s.evictionCount(), time.Now()
	if err := s.put(ctx, pod); err != nil {
		return err
	}
	err := until(ctx, patience, "an eviction for a Pending pod", func() bool { return s.evictionCount() > before })
	s.record("first eviction", 1000*time.Since(began).Seconds())
	return errors.Join(err, s.remove(ctx, pod), s.awaitLastEviction(ctx))
}

// latencyInSearches keeps adding pods for which no room can be made, because every other pod outranks them.
func (s *session) latencyInSearches(ctx context.Context) error {
	adding, stop := context.WithCancel(ctx)
	added := make(chan error)
	go func() {
		var err error
		for number := s.workloads + neverFit + 1; err == nil && adding.Err() == nil; number++ {
			pod := unschedulable(number, 0, "31")
			pod.Spec.Priority = new(int32(-1))
			err = errors.Join(s.put(ctx, pod), pause(ctx, searchEvery), s.remove(ctx, pod))
		}
		added <- err
	}()
	err := s.latency(ctx)
	stop()
	return errors.Join(err, <-added)
}
