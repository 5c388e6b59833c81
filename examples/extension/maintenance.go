package main

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/cmd/reseat/app"
)

// scheduled is the node's MaintenanceScheduled condition while that is true, and otherwise nil.
var scheduled = app.NewNodeFact(func(node *corev1.Node) *corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == "MaintenanceScheduled" && condition.Status == corev1.ConditionTrue {
			return &condition
		}
	}
	return nil
})

// Maintenance moves pods off a node that is due for maintenance.
type Maintenance struct {
	// After is how long the condition must have been true, in case the maintenance is called off.
	After time.Duration `json:"after"`
	// IgnoredReasons are the reasons of the condition for which pods stay.
	IgnoredReasons []string `json:"ignoredReasons"`
}

// SetDefaults is called before the arguments are read.
func (m *Maintenance) SetDefaults() { m.After = time.Minute }

// Check implements app.Strategy.
func (m *Maintenance) Check() []app.Problem {
	if m.After > time.Hour {
		return []app.Problem{{Field: "after", Message: "the maintenance may have begun by then", Fix: "use 1h or less"}}
	}
	return nil
}

// Judge implements app.Strategy.
func (m *Maintenance) Judge(_ app.Pod, node app.Node) app.Violation {
	condition := scheduled.Of(node)
	if condition == nil || slices.Contains(m.IgnoredReasons, condition.Reason) {
		return app.Violation{}
	}
	return app.Violation{Why: "its node is due for maintenance: " + condition.Message, From: condition.LastTransitionTime.Add(m.After)}
}
