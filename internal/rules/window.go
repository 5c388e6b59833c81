package rules

import (
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
)

// window keeps moves to the hours that the policy, the profile and the namespace all allow.
func window(ctx *Context, c *Candidate) *move.Hold {
	var own policy.Windows
	if text, set := ctx.Cluster.Namespace(c.Pod.Namespace).Marks[cluster.MarkWindows]; set {
		var err error
		if own, err = policy.ParseWindows(text); err != nil {
			return move.Holdf(move.OutsideWindow, 0, "the namespace's annotation %s can't be read: %v", cluster.MarkWindows, err).
				Fixf(`correct it, as in "Mon-Fri 01:00-05:00 Europe/Berlin"`)
		}
	}
	if !c.Rank.Optional() && !ctx.Policy.WindowsHoldRequiredMoves {
		return nil
	}
	for _, rule := range [...]struct {
		windows policy.Windows
		setting string
	}{{own, "the namespace's annotation " + cluster.MarkWindows}, {ctx.Strategy.Profile.Windows, "the windows of the profile " + ctx.Strategy.Profile.Name}, {ctx.Policy.Windows, "the policy's windows"}} {
		if opens := rule.windows.NextOpen(ctx.Now); opens.After(ctx.Now) {
			return move.Holdf(move.OutsideWindow, 0, "moves are allowed %s, next at %s", rule.windows, opens.UTC().Format(time.RFC3339)).
				Till(opens).Fixf("change %s", rule.setting)
		}
	}
	return nil
}
