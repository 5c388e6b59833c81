package triggers

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

func key(name string, rank move.Rank) move.Key {
	return move.Key{Rank: rank, Scope: move.Scope{Workload: cluster.Key{Name: name}}}
}

func withQueue(t *testing.T, play func(t *testing.T, q *Queue, after func(time.Duration) []*move.Run)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		q := NewQueue()
		defer q.ShutDown()
		play(t, q, func(d time.Duration) (runs []*move.Run) {
			time.Sleep(d)
			for synctest.Wait(); q.Due(); {
				runs = append(runs, q.Next(time.Now()))
			}
			return runs
		})
	})
}

func TestTheQueueMergesTriggersAndOrdersByRank(t *testing.T) {
	withQueue(t, func(t *testing.T, q *Queue, after func(time.Duration) []*move.Run) {
		q.Soon(key("load", move.Load), move.Cause{Node: "a"})
		q.Soon(key("taint", move.HardRule), move.Cause{Node: "a"})
		if runs := after(MergeTime - 1); len(runs) > 0 {
			t.Fatal("a key ran before the merge time")
		}
		q.Soon(key("load", move.Load), move.Cause{Node: "b"})
		runs := after(1)
		if len(runs) != 2 || runs[0].Key.Rank != move.HardRule || len(runs[1].Causes) != 2 {
			t.Errorf("the runs are %+v", runs)
		}
	})
}

func TestTheWaitForABusyLoopCountsAsUpToHalfOfTheMergeTime(t *testing.T) {
	for late, want := range map[time.Duration]time.Duration{0: MergeTime, MergeTime / 5: MergeTime * 4 / 5, time.Minute: MergeTime / 2} {
		withQueue(t, func(t *testing.T, q *Queue, after func(time.Duration) []*move.Run) {
			q.Soon(key("taint", move.HardRule), move.Cause{At: time.Now().Add(-late)})
			if len(after(want-1)) != 0 || len(after(1)) != 1 {
				t.Errorf("a cause that was %s old did not run after %s", late, want)
			}
		})
	}
}

func TestASearchWaitsUntilANodesChangeIsAnswered(t *testing.T) {
	taint, search := move.Key{Rank: move.HardRule, Scope: move.Scope{Node: "n1"}}, move.Key{Rank: move.Packing}
	withQueue(t, func(t *testing.T, q *Queue, after func(time.Duration) []*move.Run) {
		began, cause := time.Now(), move.Cause{Kind: move.Started}
		q.Soon(taint, move.Cause{})
		q.Now(search, cause)
		if !q.Defer(after(0)[0], false) || !q.Has(search) {
			t.Fatal("the search began during the merge time")
		}
		if q.Defer(after(MergeTime)[0], false) {
			t.Fatal("the taint's own run was deferred")
		}
		if again := q.Resume(true, time.Now()); len(after(0)) > 0 || !again.Equal(began.Add(longestDeferral)) {
			t.Fatalf("the search did not wait for the eviction, or waits until %s", again)
		}
		q.Resume(false, time.Now())
		if runs := after(0); len(runs) != 1 || runs[0].Causes[0] != cause || !runs[0].Queued.Equal(began) || q.Defer(runs[0], false) {
			t.Errorf("the search came back as %+v", runs)
		}
	})
}

func TestEndlessRepairsStarveNoSearch(t *testing.T) {
	withQueue(t, func(t *testing.T, q *Queue, after func(time.Duration) []*move.Run) {
		for range 2 {
			q.Now(move.Key{Rank: move.Placing}, move.Cause{})
			if !q.Defer(after(0)[0], true) {
				t.Fatal("the search was not deferred")
			}
			after(longestDeferral)
			q.Resume(true, time.Now())
			if runs := after(0); len(runs) != 1 || q.Defer(runs[0], true) {
				t.Fatalf("the search did not run after %s", longestDeferral)
			}
		}
	})
}

func TestAnEventOvertakesAFullPassOfItsRank(t *testing.T) {
	withQueue(t, func(t *testing.T, q *Queue, after func(time.Duration) []*move.Run) {
		pass, node := move.Key{Rank: move.HardRule}, move.Key{Rank: move.HardRule, Scope: move.Scope{Node: "n1"}}
		web, load := key("web", move.HardRule), key("load", move.Load)
		for _, k := range []move.Key{load, pass, node, web} {
			q.Now(k, move.Cause{})
		}
		var order []move.Key
		for _, run := range after(0) {
			order = append(order, run.Key)
		}
		if want := []move.Key{node, web, pass, load}; !slices.Equal(order, want) {
			t.Errorf("the order is %v, want %v", order, want)
		}
	})
}

func TestPacedKeysShareOneBucket(t *testing.T) {
	withQueue(t, func(t *testing.T, q *Queue, after func(time.Duration) []*move.Run) {
		for i := range 1000 {
			q.Paced(key(fmt.Sprint(i), move.HardRule), move.Cause{})
		}
		if got, want := len(after(10*time.Second+time.Millisecond)), pacedBurst+10*pacedPerSecond; got != want {
			t.Errorf("%d ran in ten seconds, want %d", got, want)
		}
		q.Soon(key("999", move.HardRule), move.Cause{})
		if !slices.ContainsFunc(after(MergeTime), func(run *move.Run) bool { return run.Key.Scope.Workload.Name == "999" }) {
			t.Error("an urgent trigger had to wait for the bucket")
		}
	})
}

func TestASlowRunOfAHeldWorkloadCostsSeveralTokens(t *testing.T) {
	for name, tc := range map[string]struct {
		queue  func(*Queue, move.Key, move.Cause)
		moves  int
		tokens int
	}{
		"a paced run with no move":  {(*Queue).Paced, 0, 1 + 40},
		"a paced run that moves":    {(*Queue).Paced, 1, 1},
		"a run for a trigger alone": {(*Queue).Soon, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			withQueue(t, func(t *testing.T, q *Queue, _ func(time.Duration) []*move.Run) {
				slow := key("slow", move.HardRule)
				tc.queue(q, slow, move.Cause{})
				q.Ran(&move.Run{Key: slow, Started: time.Now().Add(-40 * pacedRunTime), Ended: time.Now(), Moves: tc.moves})
				if got := pacedBurst - int(q.pacer.bucket.Tokens()); got != tc.tokens {
					t.Errorf("it took %d tokens, want %d", got, tc.tokens)
				}
			})
		})
	}
}

func TestAWideRunRestsInProportionToItsCost(t *testing.T) {
	withQueue(t, func(t *testing.T, q *Queue, after func(time.Duration) []*move.Run) {
		wide := move.Key{Rank: move.Load}
		q.Ran(&move.Run{Key: wide, Started: time.Now().Add(-time.Second), Ended: time.Now()})
		q.Paced(wide, move.Cause{})
		if early, due := after(restFactor*time.Second-1), after(1); len(early) != 0 || len(due) != 1 {
			t.Errorf("%d ran early and %d on time", len(early), len(due))
		}
	})
}

// gates is a throttle that has a token, and one open gate.
type gates struct{ open move.Gate }

func (g gates) Open(gate move.Gate) bool               { return gate == g.open }
func (gates) NextTurn(now time.Time) (time.Time, bool) { return now, true }

// turns runs the throttled keys, none of which holds a pod, and returns them in order.
func turns(q *Queue, limiter throttle) (order []move.Key) {
	for q.GiveTurn(limiter, time.Now()); q.Due(); q.GiveTurn(gates{}, time.Now()) {
		key := q.Next(time.Now()).Key
		q.Forget(key)
		order = append(order, key)
	}
	return order
}

func TestBlockedKeysWakeOnTheirOwnEventsAndTakeTurns(t *testing.T) {
	withQueue(t, func(t *testing.T, q *Queue, _ func(time.Duration) []*move.Run) {
		room, budget, urgent := key("room", move.Load), key("budget", move.Load), key("urgent", move.CleanUp)
		q.Block(room, move.OnRoom, nil)
		q.Block(budget, move.OnBudget, nil)
		if got := q.WaitingFor(move.OnPods | move.OnNodes); !slices.Equal(got, []move.Key{room}) {
			t.Errorf("room woke %v", got)
		}
		if q.Paced(room, move.Cause{}); len(q.WaitingFor(move.OnPods)) != 0 || len(q.WaitingFor(move.OnNodes)) != 1 {
			t.Error("a delayed key should still wait for nodes, and no longer for pods")
		}

		for _, k := range []move.Key{budget, room, budget, urgent} {
			q.Throttle(k, nil)
		}
		if order := turns(q, gates{}); !slices.Equal(order, []move.Key{urgent, budget, room}) || len(q.Of(room.Scope.Workload)) != 0 {
			t.Errorf("the order was %v", order)
		}
	})
}

func TestATriggerOnlyBringsARunNearer(t *testing.T) {
	web := key("web", move.HardRule)
	triggers := map[state]func(*Queue){
		blocked:   func(q *Queue) { q.At(web, time.Now().Add(time.Hour)) },
		delayed:   func(q *Queue) { q.Soon(web, move.Cause{}) },
		throttled: func(q *Queue) { q.Throttle(web, nil) },
		active:    func(q *Queue) { q.Now(web, move.Cause{}) },
	}
	for first := range triggers {
		for second := range triggers {
			withQueue(t, func(t *testing.T, q *Queue, _ func(time.Duration) []*move.Run) {
				q.Block(web, move.OnNodes, nil)
				triggers[first](q)
				triggers[second](q)
				if got, want := q.items.byKey[web].state, max(first, second); got != want || q.Has(web) != (want != blocked) || q.Len() != min(1, int(want)) {
					t.Errorf("after states %d and %d it is in %d, and the queue's length is %d", first, second, got, q.Len())
				}
			})
		}
	}
}

func TestAThrottledKeyKeepsItsPlaceThroughARun(t *testing.T) {
	withQueue(t, func(t *testing.T, q *Queue, after func(time.Duration) []*move.Run) {
		first, second := key("first", move.Load), key("second", move.Load)
		q.Block(first, move.OnTurn, nil)
		q.Block(second, move.OnTurn, nil)
		q.Soon(first, move.Cause{})
		q.Block(after(MergeTime)[0].Key, move.OnTurn, nil)
		if order := turns(q, gates{}); !slices.Equal(order, []move.Key{first, second}) {
			t.Errorf("the order was %v", order)
		}
	})
}

func TestAnOpenGateAdmitsOneKeyAtATimeInTheirOrder(t *testing.T) {
	withQueue(t, func(t *testing.T, q *Queue, _ func(time.Duration) []*move.Run) {
		gate, shut := move.Gate{Max: 1}, move.Gate{Max: 2}
		first, gone, second, stuck := key("first", move.Load), key("gone", move.Load), key("second", move.Load), key("stuck", move.Load)
		for _, k := range []move.Key{first, gone, second, first} {
			q.Block(k, move.OnMoves, []move.Gate{gate})
		}
		q.Block(stuck, move.OnMoves|move.OnNodes, []move.Gate{shut})
		q.Forget(gone)
		if got := q.WaitingFor(move.OnMoves | move.OnNodes); !slices.Equal(got, []move.Key{stuck}) {
			t.Errorf("news of moves and nodes woke %v, want only the key that waits for nodes", got)
		}

		for _, want := range [][]move.Key{{first}, {second}, nil} {
			if got := turns(q, gates{gate}); !slices.Equal(got, want) {
				t.Errorf("admitted %v, want %v", got, want)
			}
		}
	})
}

func TestAPoolWaitsBehindTheNodeThatStoppedTheLatestOfIt(t *testing.T) {
	withQueue(t, func(t *testing.T, q *Queue, _ func(time.Duration) []*move.Run) {
		general, gpu := &cluster.NodeRules{}, &cluster.NodeRules{}
		landing := func(node string, pool *cluster.NodeRules) move.Gate {
			return move.Gate{Subject: cluster.NodeKey(node), Landing: true, Max: 5, Pool: pool}
		}
		first, second, model := key("first", move.Load), key("second", move.Load), key("model", move.Load)
		q.Block(first, move.OnMoves, []move.Gate{landing("a", general)})
		q.Block(second, move.OnMoves, []move.Gate{landing("a", general)})
		q.Block(model, move.OnMoves, []move.Gate{landing("a", gpu)})
		expect := func(open move.Gate, want ...move.Key) {
			t.Helper()
			if got := turns(q, gates{open}); !slices.Equal(got, want) {
				t.Errorf("%s admitted %v, want %v", open.Subject, got, want)
			}
		}

		expect(landing("a", general), first)
		q.Block(first, move.OnMoves, []move.Gate{landing("c", general), landing("b", general)})
		expect(landing("a", general))
		expect(landing("a", gpu), model)
		expect(landing("b", general), second)
		expect(landing("b", general), first)
		if expect(landing("b", general)); len(q.items.byGate) != 0 {
			t.Errorf("%d lines are left", len(q.items.byGate))
		}
	})
}
