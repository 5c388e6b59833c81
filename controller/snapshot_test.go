package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"reseat.dev/reseat/controller/planner"
	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/controller/status"
	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/internal/telemetry"
	"reseat.dev/reseat/strategies"
	"reseat.dev/reseat/watchers"
)

func (p *process) shown() *status.Snapshot {
	p.world.t.Helper()
	snapshot, err := p.Snapshot(p.world.t.Context())
	if err != nil {
		p.world.t.Fatal(err)
	}
	return snapshot
}

func TestBanners(t *testing.T) {
	for want, cause := range map[status.BannerKind]func(*world) *process{
		"":            func(w *world) *process { return w.run() },
		status.DryRun: func(w *world) *process { return w.run(func(o *Options) { o.DryRun = true }) },
		status.Paused: func(w *world) *process {
			p := w.run()
			p.writePause(state.Pause{Paused: true})
			return p
		},
		status.StateUnreadable: func(w *world) *process {
			p := w.run()
			p.writePause(state.Pause{Unreadable: state.ErrForbidden})
			return p
		},
		status.WatchesBroken: func(w *world) *process {
			p := w.run()
			p.updates <- watchers.Health(false)
			return p
		},
		status.Standby: func(w *world) *process {
			p := w.run()
			p.candidacy.Store(&candidacy{holder: "other", renewed: true})
			p.do(func() { p.leadership.finish() })
			return p
		},
		status.Starting: func(w *world) *process {
			p := w.run()
			p.candidacy.Store(&candidacy{holder: "one that crashed"})
			p.do(func() { p.leadership.finish() })
			return p
		},
		status.PartDryRun: func(w *world) *process {
			w.add(NamespaceWith("trial", cluster.MarkEnabled, "dry-run"))
			return w.run()
		},
		status.NoNamespace: func(w *world) *process {
			w.add(NamespaceWith(Namespace))
			return w.run()
		},
		status.Tripped: func(w *world) *process {
			w.quirks.refuseCreate = func(string) bool { return true }
			w.deploySingles(Pod("solo"), 4, "n1")
			return w.run()
		},
		status.OutsideWindow: func(w *world) *process {
			windows, err := policy.ParseWindows("22:00-23:00")
			if err != nil {
				w.t.Fatal(err)
			}
			return w.run(func(o *Options) { o.Policy.Windows = windows })
		},
	} {
		t.Run(string(want), func(t *testing.T) {
			simulate(t, 1, func(w *world) {
				w.setNodes(Node("n1").Taint(retired), Node("n2"))
				p := cause(w)
				w.pass(time.Hour)
				var got status.BannerKind
				for _, banner := range p.shown().Banners {
					got += banner.Kind
				}
				if got != want {
					t.Errorf("banners: got %q, want %q", got, want)
				}
			})
		})
	}
}

func TestTheSnapshotFollowsAMoveFromItsTriggerToItsOutcome(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("n1").Zone("a"), Node("n2"), Node("n3").Cordoned())
		w.deploy(Pod("web"), "n1")
		w.deploy(Pod("db").Annotate(cluster.MarkEnabled, "false"), "n1")
		p := w.run()
		w.setNodes(Node("n1").Zone("a").Taint(retired))

		for _, want := range []move.Outcome{"", move.Helped} {
			w.pass(2 * time.Second)
			timeline := p.shown().Timeline
			if len(timeline) != 1 || timeline[0].Text != "NodeTainted n1 "+retired || timeline[0].Held != 1 ||
				len(timeline[0].Moves) != 1 || timeline[0].Moves[0].Outcome != want {
				t.Fatalf("want one trigger with a hold and a move that is %q, got %+v", want, timeline)
			}
		}
		snapshot := p.shown()
		if nodes := snapshot.Nodes; nodes[0].Zone != "a" || nodes[0].Pods != 1 || nodes[1].Load == 0 || nodes[2].State != status.Cordoned {
			t.Errorf("nodes: %+v", nodes)
		}
		if holds := snapshot.Holds; len(holds) != 1 || holds[0].Reason != move.Protected || holds[0].Pods[0].Pod != "db-1" {
			t.Errorf("holds: %+v", holds)
		}
		if node, err := p.Node(w.t.Context(), "n1"); err != nil || len(node.Pods) != 1 || node.Pods[0].Held != move.Protected {
			t.Errorf("n1: %+v, %v", node, err)
		}
		for pod, want := range map[string]move.Verdict{"web-1": move.PodGone, "web-2": move.PodStays, "db-1": move.PodHeld} {
			if e, err := p.ExplainPod(w.t.Context(), Namespace, pod); err != nil || e.Verdict != want || (len(e.History) == 0) != (want == move.PodHeld) {
				t.Errorf("%s: got %+v, %v, want %s", pod, e, err, want)
			}
		}
		if e, err := p.ExplainPod(w.t.Context(), Namespace, "nobody"); e != nil || err != nil {
			t.Errorf("a pod that never was: %+v, %v", e, err)
		}
	})
}

func TestTheSnapshotSaysWhyMovesAreOverdue(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("n1").Taint(retired), Node("n2"), Node("n3"), Node("n4"))
		w.quirks.refuseCreate = func(string) bool { return true }
		w.deploySingles(Pod("solo"), 4, "n1")
		p := w.run()
		w.pass(2 * time.Minute)
		const cause = "has made no replacement"
		snapshot := p.shown()
		if m := snapshot.Timeline[0].Moves[0]; m.Outcome != "" || m.Phase != move.PhaseAwaitingReplacement || !m.Overdue || !strings.Contains(m.Cause, cause) {
			t.Errorf("the move is shown as %+v", m)
		}
		if snapshot.Nodes[0].State != status.Tainted || snapshot.Gap != 0 {
			t.Errorf("the tainted node is %q, and the gap is %v", snapshot.Nodes[0].State, snapshot.Gap)
		}
		w.pass(time.Hour)
		if banner := p.shown().Banners[0]; strings.Count(banner.Detail, cause) < 3 {
			t.Errorf("the breaker's banner says: %s", banner.Detail)
		}
	})
}

func TestAPodThatTwoStrategiesWantCountsOnce(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("n1").Taint(retired))
		w.deploy(Pod("db").Selects("disk", "ssd"), "n1")
		p := w.run()
		w.pass(time.Minute)
		var all int
		p.do(func() { all = len(p.holds.all()) })
		if snapshot := p.shown(); all != 2 || len(snapshot.Holds) != 1 || snapshot.Holds[0].Count != 1 || snapshot.Timeline[0].Held != 1 {
			t.Errorf("%d holds are shown as %+v", all, snapshot)
		}
	})
}

func TestNothingIsCalledUnknownBeforeTheClusterHasBeenRead(t *testing.T) {
	c := New(Options{Config: planner.DefaultConfig(), Policy: policy.Default(strategies.Catalog), Recorder: telemetry.Discard()})
	_, ofNode := c.Node(t.Context(), "n1")
	_, ofPod := c.ExplainPod(t.Context(), Namespace, "web")
	if !errors.Is(ofNode, errNotSynced) || !errors.Is(ofPod, errNotSynced) {
		t.Errorf("got %v and %v", ofNode, ofPod)
	}
}

func TestMovesArePutDownToTheNodeThatOpenedForThem(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("n1"), Node("n2").DownSince(Now), Node("n3").DownSince(Now))
		w.deploySingles(Pod("solo"), 30, "n1")
		p := w.run()
		for _, node := range []string{"n2", "n3"} {
			w.setNodes(Node(node))
			w.pass(time.Minute)
			trigger := p.shown().Timeline[0]
			elsewhere := slices.ContainsFunc(trigger.Moves, func(m status.Move) bool { return m.Landed != node })
			if trigger.Text != "NodeOpened "+node+" Ready again" || len(trigger.Moves) == 0 || elsewhere {
				t.Errorf("after %s opened, the newest trigger is %q with %d moves; to other nodes: %t", node, trigger.Text, len(trigger.Moves), elsewhere)
			}
		}
	})
}

func TestADryRunsMovesAreOnTheTimeline(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("n1").Taint(retired), Node("n2"))
		w.deploy(Pod("web"), "n1")
		p := w.run(func(o *Options) { o.DryRun = true })
		if timeline := p.shown().Timeline; len(timeline) != 1 || !slices.ContainsFunc(timeline[0].Moves, func(m status.Move) bool { return m.Rehearsed }) {
			t.Errorf("timeline: %+v", timeline)
		}
	})
}

func TestReadersGetATwentiethOfTheLoop(t *testing.T) {
	simulate(t, 1, func(w *world) {
		p := w.run()
		ctx, cancel := context.WithTimeout(w.t.Context(), 99*time.Second)
		defer cancel()
		var taken time.Duration
		var readers sync.WaitGroup
		for range 20 {
			readers.Go(func() {
				for p.read(ctx, func(time.Time) { time.Sleep(100 * time.Millisecond); taken += 100 * time.Millisecond }) == nil {
					continue
				}
			})
		}
		readers.Wait()
		if taken != 5*time.Second {
			t.Errorf("reads took %s of 99 s, want 5s", taken)
		}
		p.stop()
		if _, err := p.Snapshot(w.t.Context()); !errors.Is(err, errStopped) {
			t.Errorf("after the loop stopped: %v", err)
		}
	})
}

func BenchmarkSnapshotOf5000NodesAnd10000Holds(b *testing.B) {
	c := New(Options{Config: planner.DefaultConfig(), Policy: policy.Default(strategies.Catalog), Recorder: telemetry.Discard()})
	for i := range 5000 {
		Put(c.cluster, Node(fmt.Sprint("n", i)).Zone(fmt.Sprint("zone-", i%3)))
	}
	for i := range 10000 {
		pod := Pod(fmt.Sprint("p", i)).On(fmt.Sprint("n", i/2)).Shrunk()
		c.holds.byKey[move.Key{Scope: move.Scope{Workload: pod.Workload()}}] = &holding{
			held:   []move.Held{{Hold: move.Hold{Reason: move.NoRoom}, Pod: pod}},
			origin: move.Cause{Kind: move.NodeTaint, Node: pod.Node, At: Now.Add(time.Duration(i / 2))},
		}
	}
	close(c.loop.synced)
	for b.Loop() {
		c.snapshot(Now)
	}
}
