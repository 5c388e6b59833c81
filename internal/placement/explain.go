// This file mirrors no kube-scheduler plugin. It reports what each plugin made of each node.

package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// Verdict is what the scheduler would make of one node.
type Verdict struct {
	Node *cluster.NodeState
	// Filter is the plugin that refuses the node, and Reason its words. Both are
	// empty for a node that fits.
	Filter, Reason string
	// Reserved marks a node that fits unless other pods get there first.
	Reserved bool
	// Scores leaves out the plugins that have nothing to say about this pod.
	Scores []Score
	// Total is the sum of each score times its weight.
	Total int64
}

// Score is one plugin's score for a node, from 0 to 100.
type Score struct {
	Plugin        string
	Score, Weight int64
}

// verdicts scores all the nodes that fit against each other, even where the
// scheduler would see a sample.
func (p *Predictor) verdicts() []Verdict {
	c, r := &p.cycle, &p.ranking
	verdicts := make([]Verdict, len(c.nodes))
	for id, node := range c.nodes {
		verdicts[id].Node = node
		if f := p.refusers[id]; f != nil {
			verdicts[id].Filter, verdicts[id].Reason = f.plugin().String(), strings.Join(f.complain(nil, id), ", ")
		} else {
			verdicts[id].Reserved = !r.isSure(id)
		}
	}
	for _, s := range r.applied {
		s.score(p.fitting, r.scores)
		for i, id := range p.fitting {
			score := Score{s.plugin().String(), r.scores[i], c.profile.weights[s.plugin()]}
			verdicts[id].Scores = append(verdicts[id].Scores, score)
			verdicts[id].Total += score.Score * score.Weight
		}
	}
	rank := func(v *Verdict) int64 {
		if v.Filter != "" {
			return -1
		}
		return v.Total
	}
	slices.SortStableFunc(verdicts, func(a, b Verdict) int { return cmp.Compare(rank(&b), rank(&a)) })
	return verdicts
}

// mostReasons bounds a message for clusters where every node has its own taint.
const mostReasons = 10

// noRoom sums up the refusals as the scheduler does on a Pending pod.
func (p *Predictor) noRoom() *move.Hold {
	counts := map[string]int{}
	var reasons []string
	// Most nodes give the same reason as the one before, so each run of them is counted at once.
	last, run, podsMatter := "", 0, false
	for id, refuser := range p.refusers {
		reasons, podsMatter = refuser.complain(reasons[:0], id), podsMatter || !refuser.plugin().ignoresPods()
		for _, reason := range reasons {
			if reason != last && run > 0 {
				counts[last], run = counts[last]+run, 0
			}
			last, run = reason, run+1
		}
	}
	if counts[last] += run; run == 0 {
		return move.Holdf(move.NoRoom, move.OnRoom, "no nodes available to schedule pods")
	}
	reasons = reasons[:0]
	for reason := range counts {
		reasons = append(reasons, reason)
	}
	slices.SortFunc(reasons, func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
	for i, reason := range reasons {
		reasons[i] = fmt.Sprint(counts[reason], " ", reason)
	}
	if extra := len(reasons) - mostReasons; extra > 0 {
		reasons = append(reasons[:mostReasons], fmt.Sprintf("and %d more", extra))
	}
	hold := p.cycle.noNode("%s", strings.Join(reasons, ", "))
	if !podsMatter {
		hold.On &^= move.OnPods
	}
	return hold
}

func (c *cycle) noNode(format string, args ...any) *move.Hold {
	return move.Holdf(move.NoRoom, move.OnRoom, "0/%d nodes are available: %s", len(c.nodes), fmt.Sprintf(format, args...))
}

// phrases builds each distinct reason once, however many nodes give it.
type phrases[K comparable] map[K]string

func (p *phrases[K]) of(key K, build func() string) string {
	phrase, ok := (*p)[key]
	if !ok {
		if *p == nil || len(*p) >= cacheLimit {
			*p = phrases[K]{}
		}
		phrase = build()
		(*p)[key] = phrase
	}
	return phrase
}
