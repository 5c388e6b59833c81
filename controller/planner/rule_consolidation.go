package planner

import (
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/placement"
	"reseat.dev/reseat/ratelimit"
)

// justFilled keeps a node from being emptied of pods that have only just come.
func (r *run) justFilled(c *candidate) *move.Hold {
	if !c.Consolidates || !r.Moved(c.Pod) {
		return nil
	}
	return move.Holdf(move.HourlyLimit, 0, "it was moved to %s less than an hour ago, so that node is not emptied yet", c.Pod.Node).
		Till(r.moved[c.Pod.UID].at.Add(ratelimit.RelapseTime))
}

// oneNodeAtATime makes a consolidation wait for its moves from other nodes, and
// for the scheduler to break a tie.
func (r *run) oneNodeAtATime(c *candidate) *move.Hold {
	if !c.Consolidates || r.mode != Live {
		return nil
	}
	for _, f := range r.flights {
		switch {
		case f.Strategy != r.entry.name:
		case f.Pod.Node != c.Pod.Node:
			return move.Holdf(move.TooManyMoves, move.OnMoves, "nodes are emptied one at a time, and %s is not done", f.Pod.Node)
		case f.tie && r.awaitsBinding(f):
			return move.Holdf(move.TooManyMoves, move.OnMoves, "it will follow the replacement of %s, which has yet to land", f.Pod)
		}
	}
	return nil
}

// longWait finds the pacing holds that no move in flight will end. Starting on a
// node with such a pod would leave the node half empty.
func (r *run) longWait(c *candidate) *move.Hold {
	if r.flying(c.Pod.Workload()) == 0 && c.Pod.Ready {
		if hold := r.spare(c); hold != nil {
			return hold
		}
	}
	if hold := r.ledger.limiter.OverLimit(r.request(c), r.now); hold != nil && hold.Reason == move.HourlyLimit {
		return hold
	}
	return nil
}

// discountTie takes the pod's own node from the winners if another scores as well.
//
// To a scheduler that packs, equally loaded nodes all tie, so no first move could
// ever be sure. Any other winner breaks the tie for good, and a pod that does come
// back puts its workload on back-off.
func discountTie(prediction *placement.Prediction, own *cluster.NodeState) {
	if len(prediction.Winners) < 2 || len(prediction.Samples) > 0 {
		return
	}
	i := slices.IndexFunc(prediction.Nodes, func(v placement.Verdict) bool { return v.Node != own })
	if rival := prediction.Nodes[i]; rival.Total == prediction.Nodes[0].Total && rival.Filter == "" && !rival.Reserved {
		prediction.Drop(own)
		prediction.Likely = rival.Node
	}
}

// restoreArrivals remembers which pods an earlier leader's moves made.
func (p *Planner) restoreArrivals(recent []move.Record) {
	for i := range recent {
		record := &recent[i]
		pod := p.cluster.Pod(record.Namespace, record.Replacement)
		if pod == nil || pod.Node != record.Landed || pod.UID == record.UID {
			continue
		}
		if record.Ended.After(p.moved[pod.UID].at) {
			p.moved[pod.UID] = arrival{at: record.Ended}
		}
	}
}
