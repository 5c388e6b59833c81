package main

import (
	"context"
	"errors"
	"log"
	"math"
	"slices"
	"strings"
	"time"

	"reseat.dev/reseat/e2e/controlplane"
)

const (
	// quietSpan outlasts settleTime, after which there may be more to do.
	quietSpan = 4 * time.Second
	// afterMoves outlasts the second for which a load strategy waits after a pod has moved.
	afterMoves = 2 * time.Second
	// restSpan takes in the garbage collection that Go forces every two minutes.
	restSpan = 125 * time.Second
	// churnSeconds is long enough that one garbage collection more or less does not decide the figure.
	churnSeconds = 40
)

func (s *session) syncFloor(ctx context.Context) error {
	err := s.awaitLog(ctx, 0, "synced")
	s.record("start CPU", s.cpu())
	s.record("start peak", s.peak())
	return err
}

// startUp covers the sync, the first full pass, and every move that the pass leads to.
func (s *session) startUp(ctx context.Context) error {
	if err := s.outlastStart(ctx); err != nil {
		return err
	}
	_, err := s.quiet(ctx, quietSpan)
	s.record("start CPU", s.cpu())
	s.record("start peak", s.peak())
	s.record("start evictions", float64(s.evictionCount()))
	if floors := s.taken["floor start CPU"]; len(floors) > 0 && s.large() {
		s.record("start ratio", s.cpu()/floors[len(floors)-1])
	}
	return err
}

// awaitFirstEviction keeps a slow API server from being taken for the end of the first pass.
func (s *session) awaitFirstEviction(ctx context.Context) error {
	return until(ctx, patience, "the first eviction", func() bool { return !s.large() || s.evictionCount() > 0 || s.State() != nil })
}

// awaitLastEviction returns when none has come for afterMoves, which takes in the work that follows a move.
func (s *session) awaitLastEviction(ctx context.Context) error {
	seen, since := s.evictionCount(), time.Now()
	return until(ctx, 5*patience, "the evictions to end", func() bool {
		if count := s.evictionCount(); count > seen {
			seen, since = count, time.Now()
		}
		return time.Since(since) >= afterMoves
	})
}

// outlastStart waits for the moves of the first pass to end, even in a subject that never goes quiet.
func (s *session) outlastStart(ctx context.Context) error {
	if err := s.awaitFirstEviction(ctx); err != nil {
		return err
	}
	return s.awaitLastEviction(ctx)
}

func (s *session) rest(ctx context.Context) error {
	began := time.Now()
	share, err := s.share(func() error { return pause(ctx, restSpan) })
	requests, requestsErr := s.plane.Requests(began)
	calls := 0
	for _, request := range requests {
		if request.Verb != "watch" {
			calls++
			log.Printf("    at rest: %s %s", request.Verb, request.URI)
		}
	}
	s.record("rest CPU", share)
	s.record("rest calls", float64(calls))
	return errors.Join(err, requestsErr)
}

// poll measures from the start of one request for usage to the start of a later one.
func (s *session) poll(ctx context.Context) error {
	const count = 4
	await := func(polls int) error {
		return until(ctx, patience, "a request for usage", func() bool { return s.pollCount() >= polls })
	}
	first := s.pollCount() + 1
	if err := await(first); err != nil {
		return err
	}
	used := s.cpu()
	err := await(first + count)
	s.record("poll CPU", 1000*(s.cpu()-used)/count)
	return err
}

// taintNext taints a node that hasn't been yet, and waits for the first eviction from it.
func (s *session) taintNext(ctx context.Context) (took time.Duration, err error) {
	if s.nextNode += 6; isTainted(s.nextNode) {
		s.nextNode++
	}
	began := time.Now()
	if err := s.taint(ctx, s.nextNode, true); err != nil {
		return 0, err
	}
	err = until(ctx, patience, "an eviction from "+nodeName(s.nextNode), func() bool { return !s.firstEviction(s.nextNode).IsZero() })
	return s.firstEviction(s.nextNode).Sub(began), err
}

// samples cuts a count down to what a program that polls can give in reasonable time.
func (s *session) samples(count int) int {
	if s.trial == "peer" {
		return 1
	}
	return count
}

// drain measures all the CPU that a taint costs, up to the outcome of the last move off its node.
func (s *session) drain(ctx context.Context) error {
	count, used, evictions := s.samples(10), s.cpu(), s.evictionCount()
	for range count {
		if _, err := s.taintNext(ctx); err != nil {
			return err
		}
		if err := s.awaitLastEviction(ctx); err != nil {
			return err
		}
	}
	s.record("taint CPU", 1000*(s.cpu()-used)/float64(count))
	s.record("taint evictions", float64(s.evictionCount()-evictions)/float64(count))
	return nil
}

// reopen empties a node and lifts its taint, which leaves every other node with a pod to offer it.
func (s *session) reopen(ctx context.Context) error {
	if _, err := s.taintNext(ctx); err != nil {
		return err
	}
	return errors.Join(s.awaitLastEviction(ctx), s.taint(ctx, s.nextNode, false))
}

// latency lifts each taint at its first eviction, so that the next finds room in flight.
func (s *session) latency(ctx context.Context) error {
	count := 20
	if s.standard {
		count = 100
	}
	var waits []float64
	used := s.cpu()
	for range s.samples(count) {
		took, err := s.taintNext(ctx)
		if err := errors.Join(err, s.taint(ctx, s.nextNode, false)); err != nil {
			return err
		}
		waits = append(waits, 1000*took.Seconds())
	}
	slices.Sort(waits)
	s.record("first eviction CPU", 1000*(s.cpu()-used)/float64(len(waits)))
	s.record("latency p50", waits[len(waits)/2])
	s.record("latency p99", waits[int(math.Ceil(0.99*float64(len(waits))))-1])
	return nil
}

func (s *session) churn(ctx context.Context) error {
	if _, err := s.quiet(ctx, quietSpan); err != nil {
		return err
	}
	share, err := s.share(func() error { return s.world.churn(ctx, churnSeconds) })
	s.record("churn CPU", share)
	return err
}

// join times the first line that names a pod, moved or held, from when fifty new nodes have settled.
func (s *session) join(ctx context.Context) error {
	if _, err := s.quiet(ctx, time.Second); err != nil {
		return err
	}
	settled := time.Now().Add(settleTime)
	if err := errors.Join(s.addNodes(ctx, 50), pause(ctx, time.Until(settled))); err != nil {
		return err
	}
	if err := s.awaitLog(ctx, len(s.logged(0)), "pod="); err != nil {
		return err
	}
	s.record("join", 1000*time.Since(settled).Seconds())
	_, err := s.quiet(ctx, quietSpan)
	return err
}

func (s *session) takePeak(context.Context) error {
	s.record("peak", s.peak())
	return nil
}

// relist restarts the API server, with a write that it never sees. It then has no history from which
// a watch could resume. A taint shows when the subject is back, and the audit log that it did list.
func (s *session) relist(ctx context.Context) error {
	s.plane.StopAPIServer()
	stopped := time.Now()
	if err := errors.Join(s.put(ctx, s.node(0, false)), s.plane.StartAPIServer(ctx)); err != nil {
		return err
	}
	stop, err := s.replaceEvicted(ctx)
	if err != nil {
		return err
	}
	defer stop()
	if _, err := s.taintNext(ctx); err != nil {
		return err
	}
	_, err = s.quiet(ctx, quietSpan)
	s.record("relist peak", s.peak())
	requests, requestsErr := s.plane.Requests(stopped)
	if err = errors.Join(err, requestsErr); err == nil && !slices.ContainsFunc(requests, listsPods) {
		return errors.New("the subject resumed its watch of pods, so no relist was measured")
	}
	return err
}

func listsPods(request controlplane.Request) bool {
	return strings.HasPrefix(request.URI, "/api/v1/pods?") && (request.Verb == "list" || strings.Contains(request.URI, "sendInitialEvents=true"))
}
