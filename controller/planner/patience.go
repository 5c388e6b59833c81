package planner

import "reseat.dev/reseat/internal/cluster"

// A load strategy may offer every pod in the cluster, and a prediction weighs
// every node. So that one empty node can't cost pods × nodes, a run spends only
// so much on offers that come to nothing. Sources come worst first, and a lesser
// one has fewer landings that would help.
//
// The limits count nodes weighed, so a small cluster never reaches them.
const (
	patiencePerSource = 8_000
	patiencePerPool   = 100_000
	patienceInAll     = 400_000
	// offerCost is what the rules before prediction cost, in those units.
	offerCost = 10
)

// patience is what has been spent in vain since the last move. Pods with the same
// NodeRules are a pool: they have the same nodes to go to.
type patience struct {
	bySource map[poolOnNode]int
	byPool   map[*cluster.NodeRules]int
	inAll    int
}

type poolOnNode struct {
	pool *cluster.NodeRules
	node string
}

func newPatience() *patience {
	return &patience{bySource: map[poolOnNode]int{}, byPool: map[*cluster.NodeRules]int{}}
}

// spend records an offer that was held. A nil patience is endless.
func (p *patience) spend(pod *cluster.Pod, work int) {
	if p != nil {
		work += offerCost
		p.bySource[poolOnNode{pod.Rules, pod.Node}] += work
		p.byPool[pod.Rules] += work
		p.inAll += work
	}
}

// renew follows a move. A source that was given up on stays so.
func (p *patience) renew() {
	if p != nil {
		clear(p.byPool)
		p.inAll = 0
	}
}

// giveUp is for a pool whose other pods would all be held as the last one was.
func (p *patience) giveUp(pool *cluster.NodeRules) {
	if p != nil {
		p.byPool[pool] = patiencePerPool
	}
}

func (p *patience) lostWithPool(pool *cluster.NodeRules) bool {
	return p.byPool[pool] >= patiencePerPool
}

func (p *patience) lostWith(pod *cluster.Pod) bool {
	return p != nil && len(p.bySource) > 0 && (p.lostWithPool(pod.Rules) || p.bySource[poolOnNode{pod.Rules, pod.Node}] >= patiencePerSource)
}

func (p *patience) lost() bool { return p != nil && p.inAll >= patienceInAll }
