package ratelimit

import (
	"fmt"
	"testing"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
)

var epoch = clustertest.Now

func usual() *Limiter { return New(Config{QPS: 1, Burst: 2, Backoff: time.Minute}) }

func request(name, node string, limits Limits) Request {
	return Request{Pod: clustertest.Pod(name).On(node).Shrunk(), Replicas: 1, Limits: limits}
}

func start(l *Limiter, r Request, at time.Time, winners ...string) *move.Move {
	m := &move.Move{Pod: r.Pod, Decided: at, Landings: cluster.NodeSetOf(winners...)}
	l.Start(m, r)
	return m
}

func expectHold(t *testing.T, hold *move.Hold, reason move.Reason, until time.Time) {
	t.Helper()
	if hold == nil || hold.Reason != reason || !hold.Until.Equal(until) {
		t.Errorf("the hold is %+v, want %s until %s", hold, reason, until)
	}
}

func expectFree(t *testing.T, hold *move.Hold) {
	t.Helper()
	if hold != nil {
		t.Errorf("held: %+v", hold)
	}
}

func TestATokenIsChargedWhenTheServerAnswers(t *testing.T) {
	l := usual()
	first, second := start(l, request("x", "a", Limits{}), epoch), start(l, request("y", "a", Limits{}), epoch)
	slow := epoch.Add(time.Minute)
	expectHold(t, l.Turn(slow), move.Throttled, time.Time{})
	l.Sent(first, slow)
	l.Sent(second, slow)
	if at, ok := l.NextTurn(slow); !ok || !at.Equal(slow.Add(time.Second)) {
		t.Errorf("the next turn is at %s, want a second after the answers", at)
	}
	expectFree(t, l.Turn(slow.Add(time.Second)))
}

func TestANewLeaderStartsWithAnEmptyBucket(t *testing.T) {
	l := usual()
	if l.Drain(epoch); l.Tokens(epoch) != 0 || l.Tokens(epoch.Add(time.Hour)) != 2 {
		t.Errorf("it has %g tokens now, and %g in an hour", l.Tokens(epoch), l.Tokens(epoch.Add(time.Hour)))
	}
}

func TestMovesInFlightAreCapped(t *testing.T) {
	l := New(Config{QPS: 1000, Burst: 1000})
	var last *move.Move
	for i := range maxPerNode {
		last = start(l, request(fmt.Sprint("p", i), "a", Limits{}), epoch, "b", "c")
	}
	expectHold(t, l.InFlightLimit(request("x", "a", Limits{})), move.TooManyMoves, time.Time{})
	expectFree(t, l.InFlightLimit(request("x", "b", Limits{})))
	expectHold(t, l.InFlightLimit(request("x", "b", Limits{InFlight: []Cap{{Per: Namespace, Max: 5, Setting: "s"}}})), move.TooManyMoves, time.Time{})
	expectHold(t, l.LandingLimit(cluster.NodeSetOf("c", "d")), move.TooManyMoves, time.Time{})
	l.Landed(last, "b")
	expectFree(t, l.LandingLimit(cluster.NodeSetOf("c", "d")))

	for i := maxPerNode; i < MaxInFlight; i++ {
		expectFree(t, l.Turn(epoch))
		start(l, request(fmt.Sprint("p", i), fmt.Sprint("n", i), Limits{}), epoch)
	}
	expectHold(t, l.Turn(epoch), move.Throttled, time.Time{})
}

func TestAQuotaSlides(t *testing.T) {
	l, limits := usual(), Limits{Window: time.Minute, Quotas: []Cap{{Per: Node, Max: 2}}}
	r := request("x", "a", limits)
	l.End(start(l, r, epoch), epoch)
	l.Cancel(start(l, r, epoch), epoch)
	expectFree(t, l.OverLimit(r, epoch))
	later := epoch.Add(30 * time.Second)
	l.End(start(l, r, later), later)
	expectHold(t, l.OverLimit(r, later), move.PolicyLimit, epoch.Add(time.Minute))
	expectFree(t, l.OverLimit(request("x", "b", limits), later))
	expectFree(t, l.OverLimit(r, epoch.Add(time.Minute)))
}

func TestOptionalMovesAreLimitedByTheHourAcrossRestarts(t *testing.T) {
	l, r := usual(), request("web", "a", Limits{})
	made := move.Record{Workload: r.Pod.Workload(), Optional: true, Started: epoch}
	l.Restore(nil, []move.Record{made, made}, epoch)
	expectFree(t, l.OverLimit(r, epoch))
	r.Optional = true
	expectHold(t, l.OverLimit(r, epoch), move.HourlyLimit, epoch.Add(time.Hour))
	r.Replicas = 3
	expectFree(t, l.OverLimit(r, epoch))
}

func TestAPolicysBucketIsPerSubject(t *testing.T) {
	l, limits := usual(), Limits{Rates: []Rate{{Per: Workload, Every: 5 * time.Minute, Burst: 1}}}
	l.End(start(l, request("web", "a", limits), epoch), epoch)
	l.End(start(l, request("api", "a", limits), epoch), epoch)
	expectHold(t, l.OverLimit(request("web", "b", limits), epoch), move.PolicyLimit, epoch.Add(5*time.Minute))
	expectFree(t, l.OverLimit(request("db", "a", limits), epoch))
}

func TestBackoffDoublesToItsCapAndIsForgottenInTime(t *testing.T) {
	l, r, now := usual(), request("web", "a", Limits{}), epoch
	for _, minutes := range []int{1, 2, 4, 8, 16, 32, 64, 128, 256, 360, 360} {
		until := now.Add(time.Duration(minutes) * time.Minute)
		l.BackOff(r.Pod.Workload(), "", now)
		l.BackOff(r.Pod.Workload(), "", now)
		expectHold(t, l.BackingOff(r, now), move.BackingOff, until)
		now = until
		expectFree(t, l.BackingOff(r, now))
	}
	if left := l.Backoffs(now.Add(361 * time.Minute)); len(left) > 0 {
		t.Errorf("still remembered: %v", left)
	}
}

func TestTheBreakerNeedsThreeInARowAndAllToRecover(t *testing.T) {
	var b Breaker
	var m [5]*move.Move
	for i := range m {
		m[i] = &move.Move{Pod: clustertest.Pod(fmt.Sprint("p", i)).Shrunk()}
	}
	for i, step := range []struct {
		do   func(*move.Move)
		move int
		open bool
	}{
		{b.Fail, 0, false}, {b.Fail, 0, false}, {b.Fail, 1, false}, {b.Succeed, 4, false},
		{b.Fail, 1, false}, {b.Fail, 2, false}, {b.Fail, 3, true},
		{b.Succeed, 4, true}, {b.Succeed, 1, true}, {b.Drop, 2, true}, {b.Succeed, 3, false},
	} {
		if step.do(m[step.move]); b.Open() != step.open || (b.Hold() != nil) != step.open {
			t.Fatalf("after step %d, open is %t", i, b.Open())
		}
	}
}
