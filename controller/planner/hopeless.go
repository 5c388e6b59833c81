package planner

import (
	"cmp"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// likeness is the pods for which one refusal stands.
type likeness struct {
	class *cluster.PodClass
	rank  move.Rank
	// node and leaves are empty if it stands for all the replicas.
	node, leaves string
	// elsewhere says that it does so for every node but a replica's own.
	elsewhere bool
}

func (c *candidate) likenesses() (exact, anywhere, elsewhere likeness) {
	anywhere = likeness{class: c.Pod.PodClass, rank: c.Rank}
	exact, elsewhere = anywhere, anywhere
	exact.node, exact.leaves, elsewhere.elsewhere = c.Pod.Node, c.Leaves, true
	return exact, anywhere, elsewhere
}

// refusedBefore saves predicting for a pod just like one that this run has refused.
func (r *run) refusedBefore(c *candidate) *move.Hold {
	exact, anywhere, elsewhere := c.likenesses()
	if hold := cmp.Or(r.hopeless[exact], r.hopeless[anywhere]); hold != nil {
		return hold
	}
	if hold := r.hopeless[elsewhere]; hold != nil && !r.fitsItsOwnPlace(c) {
		return hold
	}
	return nil
}

func (r *run) fitsItsOwnPlace(c *candidate) bool {
	defer r.cluster.Try()()
	r.cluster.Delete(c.Pod.Key())
	return c.node != nil && r.predictor.Fits(r.cluster.Replacement(c.Pod), c.node)
}

func (r *run) noteRefusal(c *candidate, hold *move.Hold) {
	like, anywhere, elsewhere := c.likenesses()
	switch {
	case unwelcome(hold):
		like = anywhere
	// A pod that surges is refused while it still has its place.
	case hold.Reason == move.NoRoom && !c.surges && r.predictor.FreesOnlyItsNode(r.cluster.Replacement(c.Pod)):
		like = elsewhere
	}
	if r.hopeless == nil {
		r.hopeless = map[likeness]*move.Hold{}
	}
	r.hopeless[like] = hold
}

// unwelcome reports whether every node refuses the pod for its labels or taints.
func unwelcome(hold *move.Hold) bool { return hold.Reason == move.NoRoom && hold.On&move.OnPods == 0 }
