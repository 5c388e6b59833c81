package triggers

import (
	"testing"
	"time"

	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
)

func second(n int) time.Time { return Now.Add(time.Duration(n) * time.Second) }

func open(s *Settling, node string, at int) {
	change := move.Change{What: move.NodeOpened, New: Node(node).Shrunk()}
	s.Opened(change, CauseOf(change, second(at)))
}

func TestWhenANodeSettles(t *testing.T) {
	daemon := Pod("agent").OwnedBy(cluster.KindDaemonSet, "agent").On("a")
	for name, tc := range map[string]struct {
		cluster *cluster.Cluster
		// each runs every second, until node a has settled.
		each func(s *Settling, now int)
		want int
	}{
		"alone, after the quiet time": {Cluster(Node("a")), func(*Settling, int) {}, 3},
		"after the last of a group": {Cluster(Node("a")), func(s *Settling, now int) {
			if now == 2 {
				open(s, "b", now)
			}
		}, 5},
		"at ten times that, if they keep coming": {Cluster(Node("a")), func(s *Settling, now int) { open(s, "b", now) }, 30},
		"at five minutes, without its daemon":    {Cluster(Node("a"), daemon.Unready()), func(*Settling, int) {}, 300},
		"as usual after one reboot":              {Cluster(Node("a")), rebootOnce, 4},
		"later and later when it flaps": {Cluster(Node("a")), func(s *Settling, now int) {
			if now > 0 && now <= 4 {
				s.Closed("a")
				open(s, "a", now)
			}
		}, 4 + 24},
	} {
		t.Run(name, func(t *testing.T) {
			s := NewSettling(3 * time.Second)
			open(s, "a", 0)
			now := 0
			for ; s.Has("a") && now < 1000; now++ {
				tc.each(s, now)
				s.Settle(tc.cluster, second(now))
			}
			if now-1 != tc.want {
				t.Errorf("it settled after %d s, want %d", now-1, tc.want)
			}
		})
	}
}

func rebootOnce(s *Settling, now int) {
	if now == 1 {
		s.Closed("a")
		open(s, "a", now)
	}
}

func TestANodeThatOpenedJustBeforeTheStartIsSettling(t *testing.T) {
	fresh := Node("fresh")
	fresh.API.Status.Conditions[0].LastTransitionTime.Time = second(-1)
	c, s := Cluster(Node("old"), fresh), NewSettling(3*time.Second)
	s.Adopt(c, Now)
	if _, next := s.Settle(c, Now); s.Has("old") || !next.Equal(second(2)) {
		t.Errorf("old is settling: %t; fresh settles at %s", s.Has("old"), next)
	}
}
