package report

import (
	"fmt"
	"strings"

	"reseat.dev/reseat/internal/cluster"
)

// mostNodesNamed keeps a note short when a whole zone is down.
const mostNodesNamed = 20

// troubleOf completes a sentence about a node that reads Ready and yet takes no move, or returns "".
func (s *Situation) troubleOf(node *cluster.NodeState) string {
	switch {
	case !node.Ready:
	case node.Silent:
		renewed := s.Cluster.ExpiredLease(node.Name).Renewed
		return fmt.Sprintf("counts as down although it reads Ready: its Lease was last renewed %s ago.", span(seconds(s.Time.Sub(renewed))))
	case len(node.Problems) > 0:
		return "reports " + strings.Join(node.Problems, " and ") + ", so no move may land on it."
	}
	return ""
}

// unsafeNodeNotes name the nodes that count as down, and those that have a problem.
func (s *Situation) unsafeNodeNotes() (notes []string) {
	var notReady, silent, troubled []string
	for _, node := range s.Cluster.Nodes() {
		switch {
		case !node.Ready:
			notReady = append(notReady, node.Name)
		case node.Silent:
			silent = append(silent, node.Name)
		case len(node.Problems) > 0:
			troubled = append(troubled, node.Name+" ("+strings.Join(node.Problems, ", ")+")")
		}
	}
	note := func(text string, nodes []string) {
		if shown, hidden := first(nodes, mostNodesNamed, false); hidden > 0 {
			notes = append(notes, fmt.Sprintf("%s: %s and %d more.", text, strings.Join(shown, ", "), hidden))
		} else if len(shown) > 0 {
			notes = append(notes, fmt.Sprintf("%s: %s.", text, strings.Join(shown, ", ")))
		}
	}
	note("Counted as down, for not being Ready", notReady)
	note("Counted as down, for an expired Lease that was not renewed", silent)
	note("No move may land on a node with a problem", troubled)
	return notes
}
