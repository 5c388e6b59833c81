// This file mirrors no kube-scheduler plugin. It runs them, as the scheduler's scheduling cycle does.

// Package placement predicts where kube-scheduler would put a pod.
//
// Each of the scheduler's default filters and scores has a file here. They read
// the cluster model and do no I/O. The conformance tests in the e2e module hold
// them to the real scheduler.
package placement

import (
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// Options adjust one prediction.
type Options struct {
	// Reserved is room that other pods might take first. It may be nil.
	Reserved *Reservations
	// Explain fills in Prediction.Nodes.
	Explain bool
}

// Prediction says where a pod would land. Its slices are the caller's to keep.
type Prediction struct {
	// Winners are the nodes that could win, best first and then by name. One that
	// a reservation might fill is joined by those that would win without it.
	Winners []*cluster.NodeState
	// Landings is Winners as a set.
	Landings cluster.NodeSet
	// Likely is the likeliest winner that has room even with the reservations.
	Likely *cluster.NodeState
	// Samples is set when the scheduler would score only some of the nodes that
	// fit. It has the winners for each of several places where it might start.
	Samples []cluster.NodeSet
	// FiltersOnly says that the scores are unknown, so every node that fits could win.
	FiltersOnly bool
	// Hold is set when there are no winners.
	Hold *move.Hold
	// Nodes has the nodes that fit, best first, and then the others by name.
	Nodes []Verdict
}

// Drop takes a node other than the likeliest from the winners.
func (p *Prediction) Drop(node *cluster.NodeState) {
	p.Winners = slices.DeleteFunc(p.Winners, func(winner *cluster.NodeState) bool { return winner == node })
	p.Landings.Remove(node.Index)
}

// Predictor predicts against one model. It is not safe for concurrent use.
type Predictor struct {
	config *Config
	cycle  cycle
	// Plugins keep their buffers from one prediction to the next.
	filters []filter
	scorers []scorer
	applied []filter
	fitting []nodeID
	// refusers is by nodeID, and nil for a node that fits.
	refusers []filter
	ranking  ranking
}

// New returns a predictor for a server of version 1.serverMinor, or 0 if that is
// unknown. A nil config means the scheduler's defaults.
func New(c *cluster.Cluster, config *Config, serverMinor int) *Predictor {
	if config == nil {
		config = DefaultConfig()
	}
	if serverMinor == 0 {
		serverMinor = assumedMinor
	}
	return &Predictor{
		config: config, cycle: cycle{cluster: c, minor: serverMinor},
		// In the scheduler's order, because the first to refuse gives the reason.
		filters: []filter{
			&nodeNameFilter{}, &cordonFilter{}, &taintFilter{}, &nodeAffinityFilter{}, &portFilter{}, &resourceFilter{},
			&volumeConflictFilter{}, &volumeLimitFilter{}, &volumeBindingFilter{}, &volumeZoneFilter{},
			&spreadFilter{}, &podAffinityFilter{}, &featureFilter{},
		},
		scorers: []scorer{
			&taintScorer{}, &nodeAffinityScorer{}, &allocationScorer{}, &spreadScorer{}, &podAffinityScorer{},
			&balanceScorer{}, &imageScorer{},
		},
	}
}

// Predict says where a new pod with this class would land in the model as it
// is now. It never counts on preemption.
func (p *Predictor) Predict(t *cluster.PodClass, opts Options) Prediction {
	c := &p.cycle
	if hold := c.begin(t, p.config.profile(t.Scheduler)); hold != nil {
		return Prediction{Hold: hold}
	}
	p.runFilters()
	prediction, scorers := Prediction{FiltersOnly: c.scoresUnknown()}, p.scorers
	if prediction.FiltersOnly {
		scorers = nil
	}
	p.ranking.begin(c, scorers, p.fitting, opts.Reserved)
	switch {
	case len(p.fitting) == 0:
		prediction.Hold = p.noRoom()
	case !p.ranking.anySure(p.fitting):
		prediction.Hold = move.Holdf(move.RoomReserved, move.OnRoom|move.OnMoves,
			"%d/%d nodes have room, but pods that are about to land may take it", len(p.fitting), len(c.nodes))
	default:
		p.ranking.choose(p.fitting, &prediction)
	}
	if opts.Explain {
		prediction.Nodes = p.verdicts()
	}
	return prediction
}

func (p *Predictor) prepareFilters() {
	c := &p.cycle
	p.applied = p.applied[:0]
	for _, f := range p.filters {
		if c.runs(f.plugin()) && f.prepare(c) {
			p.applied = append(p.applied, f)
		}
	}
}

// runFilters leaves the nodes that fit in p.fitting, in the scheduler's order.
func (p *Predictor) runFilters() {
	p.prepareFilters()
	p.fitting, p.refusers = p.fitting[:0], zeroed(p.refusers, len(p.cycle.nodes))
	for _, id := range p.cycle.index.order {
		if f := p.refuser(id); f == nil {
			p.fitting = append(p.fitting, id)
		} else {
			p.refusers[id] = f
		}
	}
}

// refuser returns the first filter that refuses the node, or nil.
func (p *Predictor) refuser(id nodeID) filter {
	for _, f := range p.applied {
		if !f.admits(id) {
			return f
		}
	}
	return nil
}

// MightFit applies only the filters that need nothing but the node itself. A node
// that fails them is sure to fail a prediction.
func (p *Predictor) MightFit(t *cluster.PodClass, node *cluster.NodeState) bool {
	profile, matches := p.config.profile(t.Scheduler), p.cycle.cluster.NodeMatches(t.Rules)
	if t.PinnedTo != "" {
		return node.Name == t.PinnedTo
	}
	off := &profile.filterOff
	return (off[nodeUnschedulable] || !node.Cordoned || t.Rules.Tolerates(&cordonTaint)) &&
		(off[taintToleration] || matches.Tolerates(node)) &&
		(off[nodeAffinity] || matches.Selects(node)) &&
		(off[nodePorts] || takenPort(t.Ports, node) == nil) &&
		(off[nodeResourcesFit] || profile.hasRoom(&t.Fresh.Requests, node, &p.cycle.cluster.NodeSummaries()[node.Index], &nothing))
}
