package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"reseat.dev/reseat/e2e/bed"
)

const (
	// balancedGap is the most by which the loads of the amd64 nodes may differ at the end.
	balancedGap = 0.1
	// attachTime is a tenth of what a real volume takes.
	attachTime = 4 * time.Second
	bootGap    = 8 * time.Second
	// restTime is longer than reseat lets a node settle, so a pause this long means that it has finished.
	restTime  = 8 * time.Second
	timeLimit = 3 * time.Minute
)

// A show narrates what the cluster does.
type show struct {
	c      *bed.Cluster
	lab    bed.Homelab
	reseat *bed.Reseat
	out    *screen

	began, lastNews time.Time
	told            int // moves
}

func playPowerCut(t bed.T, c *bed.Cluster, lab bed.Homelab, out *screen) {
	c.Kubelets.SetDelays(800*time.Millisecond, 300*time.Millisecond) // slow enough to see
	status := bed.FreeAddress(t)
	s := &show{c: c, lab: lab, out: out, reseat: c.Start(c.Pinning().Flags("--preset=homelab", "--status-address="+status)...)}
	out.print("",
		out.paint(bold, "After a power cut, n1 came back first and got every pod"),
		"  Kubernetes would leave them there. reseat is running with --preset homelab --pin.",
		"  Its status page: "+out.paint(cyan, "http://"+status), "")
	s.watchFor(2 * time.Second)

	s.began = time.Now()
	s.powerOn("n2")
	s.powerOn(lab.Pi)
	s.watchFor(bootGap)
	s.powerOn("n3")
	for time.Since(s.began) < timeLimit && !s.atRest() {
		s.watchFor(100 * time.Millisecond)
	}
	s.reseat.Stop()

	out.show(nil)
	out.print("")
	out.print(bars(c, lab, out)...)
	if !s.balanced() {
		t.Fatalf("The cluster did not end balanced.")
	}
	s.summarise()
}

func (s *show) balanced() bool {
	return s.c.LoadGap(s.lab.Nodes...) <= balancedGap && s.c.Ready() == len(s.c.Pods())
}

func (s *show) atRest() bool { return time.Since(s.lastNews) > restTime && s.balanced() }

func (s *show) powerOn(node string) {
	s.tell(time.Now(), s.out.paint(bold, node+" is Ready"))
	s.c.PowerOn(node)
}

func (s *show) tell(at time.Time, news string) {
	s.lastNews = time.Now()
	s.out.print(s.out.paint(dim, fmt.Sprintf("  %4.1f s  ", at.Sub(s.began).Seconds())) + news)
}

// watchFor tells of each move once the scheduler has placed its replacement, and keeps the bars up to date.
func (s *show) watchFor(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); s.c.Sleep(50 * time.Millisecond) {
		for _, move := range s.c.Moves()[s.told:] {
			if move.To == "" {
				break
			}
			why := s.reseat.Await("Moving pod", move.Pod).Get("why")
			s.tell(move.At, fmt.Sprintf("%-10s %s → %s  %s", move.Workload, move.From, s.out.paint(green, move.To), s.out.paint(dim, why)))
			s.told++
		}
		s.out.show(append([]string{""}, bars(s.c, s.lab, s.out)...))
	}
}

func (s *show) summarise() {
	moves := s.c.AwaitMoves(1)
	row := func(name, format string, args ...any) string {
		return fmt.Sprintf("  %-36s %s", name, s.out.paint(bold, fmt.Sprintf(format, args...)))
	}
	s.out.print("", s.out.paint(bold, s.out.paint(green, "Balanced"))+", by the real scheduler. As read from the cluster:",
		row("From n2 Ready to the first eviction", "%.1f s", moves[0].At.Sub(s.began).Seconds()),
		row("From n2 Ready to the last", "%.1f s", moves[len(moves)-1].At.Sub(s.began).Seconds()),
		row("Moves", "%d", len(moves)),
		row("Wasted moves", "%d", s.c.Wasted()),
		row("Fewest Ready replicas of web and api", "%d and %d, of 3 each", s.c.LowestReady("web"), s.c.LowestReady("api")),
		row("Nodes that run coredns", "%d", len(s.c.Layout("coredns"))),
		row("Moves of pods with local data", "%d", len(s.c.Moves(s.lab.Staying...))),
		"", "  "+s.lab.Pi+" stays empty: it is arm64, and nothing shows that these images run there.", "")
}

// bars draws each node's load.
func bars(c *bed.Cluster, lab bed.Homelab, out *screen) (lines []string) {
	const width = 30
	solid, empty := "#", "."
	if out.terminal {
		solid, empty = "■", "·"
	}
	layout := c.Layout()
	for _, node := range append(slices.Clip(lab.Nodes), lab.Pi) {
		load := c.Load(node)
		state := fmt.Sprintf("%3.0f%%  %2d pods", 100*load, layout[node])
		if !c.Kubelets.Powered(node) {
			state = out.paint(red, "down")
		}
		filled := min(width, int(math.Round(width*load)))
		lines = append(lines, fmt.Sprintf("  %s  %s%s  %s", out.paint(bold, node),
			out.paint(green, strings.Repeat(solid, filled)), out.paint(dim, strings.Repeat(empty, width-filled)), state))
	}
	return lines
}
