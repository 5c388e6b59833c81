package main

import "fmt"

// A shape is a cluster to measure on.
type shape struct {
	name  string
	nodes int
	// workloads each have so many replicas.
	workloads, replicas int
	// standard shapes get every measurement, and are plotted.
	standard bool

	// giant adds one workload of so many replicas, each on a node of its own.
	giant int
	// unlike workloads differ in image, requests, labels and tolerations.
	unlike         bool
	oldReplicaSets int
	images         int
	// stranded workloads select a label that no node has.
	stranded int
}

var shapes = []shape{
	{name: "homelab", nodes: 3, workloads: 50, replicas: 2, standard: true},
	{name: "30k", nodes: 1000, workloads: 3000, replicas: 10, standard: true},
	{name: "150k", nodes: 5000, workloads: 15000, replicas: 10, standard: true},
	{name: "giant", nodes: 5100, workloads: 2500, replicas: 10, giant: 5000},
	{name: "singles", nodes: 1000, workloads: 20000, replicas: 1, unlike: true},
	{name: "history", nodes: 1000, workloads: 3000, replicas: 10, oldReplicaSets: 10},
	{name: "images", nodes: 1000, workloads: 3000, replicas: 10, images: 50},
	{name: "held", nodes: 1000, workloads: 3000, replicas: 10, stranded: 1000},
}

func (s shape) pods() int { return s.workloads*s.replicas + s.giant }

// large shapes have nodes to spare for a hundred taints.
func (s shape) large() bool { return s.nodes >= 1000 }

// A flaw is what is wrong with a workload at the start.
type flaw int

const (
	flawless flaw = iota
	duplicated
	crowded // against its anti-affinity
	skewed
	crashing
	misplaced // against its node selector
	failed
	aged
	unpreferred
	lonely // against its pod affinity
	heavy
	stranded
)

// flaws are by a workload's number, modulo flawEvery. The numbers suit the rules that workloads get from theirs.
var flaws = map[int]flaw{1: duplicated, 10: crowded, 2: skewed, 3: crashing, 4: misplaced, 6: failed, 8: aged, 9: unpreferred, 13: lonely}

const (
	flawEvery               = 310
	heavyEvery, heavyNumber = 3000, 11
	workloadsPerNamespace   = 50
	zones                   = 3
)

// A workload is a Deployment.
type workload struct {
	number         int
	spread, avoids bool
	flaw           flaw
	unlike         bool
	// nodes has each replica's node at the start.
	nodes []int
}

func (w *workload) name() string      { return fmt.Sprint("app-", w.number) }
func (w *workload) namespace() string { return fmt.Sprint("team-", w.number/workloadsPerNamespace) }

func (w *workload) wantsGeneral() bool {
	return w.flaw == misplaced || w.flaw == unpreferred || w.flaw == lonely
}

func (w *workload) milliCPU() int64 {
	if w.flaw == heavy {
		return 10_000
	}
	return 250
}

func nodeName(node int) string { return fmt.Sprintf("node-%04d", node) }

// isBatch picks the tenth of the nodes that are in another pool.
func isBatch(node int) bool { return node%10 == 9 }

// isTainted picks the one node in a thousand that is tainted from the start.
func isTainted(node int) bool { return node%1000 == 555 }

// layOut deals pods round the nodes. A fifth of the workloads spread over zones, and a tenth keep off their own nodes.
func (s shape) layOut() []*workload {
	var all []*workload
	for number := range s.workloads {
		w := &workload{number: number, spread: number%5 == 2, avoids: number%10 == 0, unlike: s.unlike}
		for replica := range s.replicas {
			w.nodes = append(w.nodes, (number*s.replicas+replica)%s.nodes)
		}
		switch {
		case number >= s.workloads-s.stranded:
			w.flaw = stranded
		case !s.large() || s.replicas == 1:
		case number%heavyEvery == heavyNumber:
			w.flaw = heavy
		default:
			w.flaw = flaws[number%flawEvery]
		}
		switch w.flaw {
		case duplicated, crowded:
			w.nodes[1] = w.nodes[0]
		case skewed:
			w.nodes[1] = (w.nodes[0] + 4*zones) % s.nodes
		case heavy:
			w.nodes = w.nodes[:2]
		default:
		}
		all = append(all, w)
	}
	if s.giant > 0 {
		giant := &workload{number: s.workloads, avoids: true}
		for node := range s.giant {
			giant.nodes = append(giant.nodes, node)
		}
		all = append(all, giant)
	}
	return all
}
