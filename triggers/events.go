package triggers

import "reseat.dev/reseat/internal/move"

// Frequent are the events that a busy cluster never stops sending.
const Frequent = move.OnPods | move.OnScheduling | move.OnUsage

// Events returns the events that a change amounts to.
func Events(change move.Change) move.Wake {
	var events move.Wake
	for _, row := range [...]struct {
		what move.What
		wake move.Wake
	}{
		{move.NodeLayout | move.NodeMarked | move.NodeFactChanged, move.OnNodes},
		{move.PodLayout, move.OnPods},
		{move.SchedulingEdited, move.OnScheduling},
		{move.BudgetEdited, move.OnBudget},
		{move.UsageMeasured, move.OnUsage},
	} {
		if change.Is(row.what) {
			events |= row.wake
		}
	}
	return events
}
