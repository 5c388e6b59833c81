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

func TestADearLookAtAHeldWorkloadCountsAsSeveral(t *testing.T) {
	for name, tc := range map[string]struct {
		queue  func(*Queue, move.Key, move.Cause)
		moves  int
		tokens int
	}{
		"a paced run in vain":       {(*Queue).Paced, 0, 1 + 40},
		"a paced run that moves":    {(*Queue).Paced, 1, 1},
		"a run for a trigger alone": {(*Queue).Soon, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			withQueue(t, func(t *testing.T, q *Queue, _ func(time.Duration) []*move.Run) {
				dear := key("dear", move.HardRule)
				tc.queue(q, dear, move.Cause{})
				q.Ran(&move.Run{Key: dear, Started: time.Now().Add(-40 * pacedRunTime), Ended: time.Now(), Moves: tc.moves})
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

func TestWaitingKeysWakeOnTheirOwnEventsAndTakeTurns(t *testing.T) {
	w, room, budget, urgent := NewWaiting(), key("room", move.Load), key("budget", move.Load), key("urgent", move.CleanUp)
	w.Wait(room, move.OnRoom)
	w.Wait(budget, move.OnBudget)
	if got := w.On(move.OnPods | move.OnNodes); !slices.Equal(got, []move.Key{room}) {
		t.Errorf("room woke %v", got)
	}
	if w.Queued(room); len(w.On(move.OnPods)) != 0 || len(w.On(move.OnNodes)) != 1 {
		t.Error("a queued key should still wait for nodes, and no longer for pods")
	}

	for _, k := range []move.Key{budget, room, budget, urgent} {
		w.LineUp(k, nil)
	}
	var order []move.Key
	for w.InLine() > 0 {
		next, _ := w.NextTurn()
		order = append(order, next)
	}
	if !slices.Equal(order, []move.Key{urgent, budget, room}) || len(w.Of(room.Scope.Workload)) != 0 {
		t.Errorf("the order was %v", order)
	}
}

func TestAnOpenGateAdmitsOneKeyAtATimeInTheirOrder(t *testing.T) {
	w, gate, shut := NewWaiting(), move.Gate{Max: 1}, move.Gate{Max: 2}
	first, gone, second, stuck := key("first", move.Load), key("gone", move.Load), key("second", move.Load), key("stuck", move.Load)
	for _, k := range []move.Key{first, gone, second, first} {
		w.WaitBehind(k, move.OnMoves, []move.Gate{gate})
	}
	w.WaitBehind(stuck, move.OnMoves|move.OnNodes, []move.Gate{shut})
	w.Forget(gone)
	if got := w.On(move.OnMoves | move.OnNodes); !slices.Equal(got, []move.Key{stuck}) {
		t.Errorf("news of moves and nodes woke %v, want only the key that waits for nodes", got)
	}

	for _, want := range [][]move.Key{{first}, {second}, nil} {
		w.Admit(func(g move.Gate) bool { return g == gate })
		var got []move.Key
		for w.InLine() > 0 {
			next, _ := w.NextTurn()
			got = append(got, next)
		}
		if !slices.Equal(got, want) {
			t.Errorf("admitted %v, want %v", got, want)
		}
	}
}
