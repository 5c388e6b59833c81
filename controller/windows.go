package controller

import (
	"reseat.dev/reseat/controller/planner"
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/policy"
)

// checkWindows tells of a namespace whose window can't be read. It doesn't wait for
// a move to be held, so whoever made the mistake hears of it at once.
func (c *Controller) checkWindows(namespace *cluster.Namespace) {
	text, set := namespace.Marks[cluster.MarkWindows]
	mode := c.planner.ModeOf(namespace.Name)
	if !set || c.leadership == nil || mode == planner.Off {
		return
	}
	if _, err := policy.ParseWindows(text); err != nil {
		mistake := "the annotation " + cluster.MarkWindows + " can't be read: " + err.Error()
		c.report.say("Nothing moves in the namespace " + namespace.Name + ", because " + mistake)
		if mode == planner.Live {
			c.report.WindowUnreadable(namespace.Name, mistake)
		}
	}
}
