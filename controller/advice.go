package controller

import (
	"slices"
	"time"

	"reseat.dev/reseat/internal/advice"
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/strategies"
)

const (
	// restTimeForAdvice is how long nothing must have moved, and adviceEvery how often advice may be worked out.
	restTimeForAdvice = 30 * time.Second
	adviceEvery       = 10 * time.Minute
	// gapForAdvice is the gap in load from which a cluster counts as out of balance.
	gapForAdvice = 0.2
	// mostPodsAdvised bounds the clusters for which the loop can spare the time to make several plans.
	mostPodsAdvised = 1000
)

// adviceState is what the controller last said of a cluster that rests out of balance.
type adviceState struct {
	sentences []string
	// given is when that was worked out, and due when it is to be again, or zero.
	given, due time.Time
}

// adviseLater is for when a hold has come or gone.
func (c *Controller) adviseLater(now time.Time) {
	a := &c.report.advice
	a.due = slices.MaxFunc([]time.Time{now.Add(restTimeForAdvice), a.given.Add(adviceEvery)}, time.Time.Compare)
	if len(a.sentences) > 0 && strategies.Gap(c.cluster) < gapForAdvice {
		a.sentences = nil
	}
}

// advise says what would bring a resting cluster into balance, and returns when to come back.
func (c *Controller) advise(now time.Time) time.Time {
	a := &c.report.advice
	if a.due.IsZero() || now.Before(a.due) {
		return a.due
	}
	if c.tracker.Limiter().InFlight() > 0 {
		c.adviseLater(now)
		return a.due
	}
	said := a.sentences
	*a = adviceState{}
	gap, held := strategies.Gap(c.cluster), c.holds.all()
	if gap < gapForAdvice || !slices.ContainsFunc(held, func(h move.Held) bool { return h.Rank.Optional() && !h.Reason.Passing() }) {
		return time.Time{}
	}
	if a.given = now; c.cluster.Count(cluster.KindPod) > mostPodsAdvised {
		a.sentences = []string{"Most are held for " + move.CountByCause(held)[0].Cause + ". reseat plan says what each setting would unlock."}
	} else {
		for _, rung := range advice.Ladder(advice.Setup{Cluster: c.cluster, Policy: c.planner.Policy(), Catalog: strategies.Catalog, Config: c.options.Config, Now: now}) {
			a.sentences = append(a.sentences, rung.Summary)
		}
	}
	if len(a.sentences) > 0 && !slices.Equal(a.sentences, said) {
		c.report.log.Info("The cluster rests out of balance", "gapPoints", int(100*gap), "advice", a.sentences)
	}
	return time.Time{}
}
