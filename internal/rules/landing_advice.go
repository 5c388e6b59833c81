package rules

import (
	"slices"
	"strings"

	"reseat.dev/reseat/internal/move"
)

// advise adds to a hold the flags that would lift it, each tried on a copy of the candidate, and the score that defeats the move.
func advise(ctx *Context, c *Candidate, hold *move.Hold) {
	var fixes []string
	if !ctx.pinsWork() && ctx.Search.MayAdvise() {
		trial := Candidate{Proposal: c.Proposal, Node: c.Node, Replicas: c.Replicas, surges: c.surges, takesBack: c.takesBack}
		fixes = slices.DeleteFunc([]string{advisePin(ctx, &trial, hold), adviseSteering(ctx, &trial)}, func(fix string) bool { return fix == "" })
		c.Finding.Advice += trial.Finding.Work
	}
	if ctx.pinsWork() && ctx.Search.MayAdvise() && c.Next.HasPreferences() {
		trial := Candidate{Proposal: c.Proposal, Node: c.Node, Replicas: c.Replicas, Next: c.Next, surges: c.surges}
		hold.Detail += whyNoPin(ctx, &trial)
		c.Finding.Advice += trial.Finding.Work
	}
	switch {
	case hold.Fix != "":
		fixes = append(fixes, hold.Fix)
	case ctx.Flags.Steer || hold.Reason != move.WouldNotHelp:
	case c.Consolidates && !ctx.Predictor.Packs(c.Pod.PodClass):
		fixes = append(fixes, "run a scheduler that packs and pass --scheduler-config")
	case c.Rank == move.HardRule && c.Only == "" && slices.Contains(c.Prediction.Winners, c.Node):
		fixes = append(fixes, "cordon "+c.Pod.Node)
	}
	hold.Fix = strings.Join(fixes, ", or ")
}

func advisePin(ctx *Context, trial *Candidate, hold *move.Hold) (fix string) {
	next, all := predictFor(ctx, trial, true)
	if trial.Next = next; !pinnable(ctx, trial) {
		return ""
	}
	chosen := bestPin(ctx, trial, &all)
	if chosen == nil {
		return ""
	}
	if advantage := all.Nodes[0].Advantage(chosen); advantage != "" {
		hold.Detail += "; " + all.Nodes[0].Node.Name + " outscores " + chosen.Node.Name + " for " + advantage
	}
	obstacle := ctx.Moves.PinObstacle(ctx.Now)
	if !ctx.Flags.Pin || obstacle == nil {
		return "use --pin"
	}
	hold.Detail += "; a pin would help, but " + obstacle.Detail
	hold.Until = move.Earliest(hold.Until, obstacle.Until)
	return obstacle.Fix
}

// whyNoPin names the pod's own preference, if that is what rules out the nodes that would do.
func whyNoPin(ctx *Context, trial *Candidate) string {
	_, all := predictFor(ctx, trial, true)
	if all.Hold != nil {
		return ""
	}
	fault := faultFinder(ctx, trial)
	for i := range all.Nodes {
		if v := &all.Nodes[i]; v.Filter == "" && wouldDo(ctx, trial, fault, v.Node) {
			if plugin := v.LikedLess(trial.Next, all.VerdictOn(all.Likely)); plugin != "" {
				return "; a pin to " + v.Node.Name + " would overrule its own preferences (" + plugin + ")"
			}
		}
	}
	return ""
}

func adviseSteering(ctx *Context, trial *Candidate) (fix string) {
	if ctx.Flags.Steer || steer(ctx, trial, judgeLanding(ctx, trial)) != nil || trial.Only == "" && overridden(ctx, trial) != nil {
		return ""
	}
	return "use --steer"
}
