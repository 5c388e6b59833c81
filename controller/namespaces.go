package controller

import (
	"fmt"
	"slices"

	"reseat.dev/reseat/controller/planner"
	"reseat.dev/reseat/internal/cluster"
)

// OptInCommand is the kubectl command that opts a namespace in.
const OptInCommand = "kubectl annotate namespace NAME " + cluster.MarkEnabled + "=true"

// namespaces is what the last survey found.
type namespaces struct {
	optedIn int
	// dryRun names those of them whose moves are only reported.
	dryRun   []string
	surveyed bool
}

// surveyNamespaces counts those that have opted in, and speaks up when none has
// or when an annotation means nothing.
func (c *Controller) surveyNamespaces() {
	optedIn := 0
	var dryRun []string
	for namespace := range cluster.List[*cluster.Namespace](c.cluster, cluster.KindNamespace, "") {
		c.checkWindows(namespace)
		switch value, set := namespace.Marks[cluster.MarkEnabled]; {
		case c.planner.ModeOf(namespace.Name) == planner.DryRun:
			optedIn, dryRun = optedIn+1, append(dryRun, namespace.Name)
		case c.planner.ModeOf(namespace.Name) != planner.Off:
			optedIn++
		case set && !namespace.Terminating && !namespace.Marks.Is(cluster.MarkEnabled, "false"):
			c.report.say(fmt.Sprintf("Namespace %s is left alone, because its annotation %s is %q: use true, dry-run or false", namespace.Name, cluster.MarkEnabled, value))
		}
	}
	if optedIn == 0 && (c.report.namespaces.optedIn > 0 || !c.report.namespaces.surveyed) {
		c.report.log.Info("No namespace has opted in, so nothing will move. Opt one in with: " + OptInCommand)
	}
	slices.Sort(dryRun)
	c.report.namespaces = namespaces{optedIn, dryRun, true}
}
