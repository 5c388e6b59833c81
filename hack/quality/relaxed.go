package main

import (
	"fmt"
	"slices"
	"strings"
)

// relaxedProgram places so many Pending pods in the fewest moves, if a pod that leaves needs no other node.
// Each node then takes one set of them at a known cost. That is easy to solve, and its optimum bounds the true one.
func (s *scene) relaxedProgram(atLeast int) string {
	wanted := distinct(s.Pending)
	var rows, variables, moves, placed strings.Builder
	demand := make([]string, len(wanted))
	for i, n := range s.Nodes {
		var choice string
		for j, set := range setsWithin(n.Size, wanted, amount{}) {
			if len(set) == 0 {
				continue
			}
			name := fmt.Sprintf("take%d_%d", i, j)
			choice += " + " + name
			fmt.Fprintf(&variables, " %s\n", name)
			fmt.Fprintf(&moves, " + %d %s", fewestToLeave(n.Pods, total(set), n.Size), name)
			fmt.Fprintf(&placed, " + %d %s", len(set), name)
			for k, size := range wanted {
				demand[k] += fmt.Sprintf(" + %d %s", count(set, size), name)
			}
		}
		if choice != "" {
			fmt.Fprintf(&rows, "%s <= 1\n", choice)
		}
	}
	for k, row := range demand {
		fmt.Fprintf(&rows, "%s <= %d\n", row, count(s.Pending, wanted[k]))
	}
	return fmt.Sprintf("Minimize\n%s\nSubject To\n%s%s >= %d\nBinary\n%sEnd\n", &moves, &rows, &placed, atLeast, &variables)
}

// setsWithin returns every set of pods of these sizes that fits on a node beside what is taken, the empty one too.
func setsWithin(node amount, sizes []amount, taken amount) [][]amount {
	sets := [][]amount{nil}
	for i, size := range sizes {
		if taken.plus(size).within(node) {
			for _, rest := range setsWithin(node, sizes[i:], taken.plus(size)) {
				sets = append(sets, append(slices.Clip(rest), size))
			}
		}
	}
	return sets
}

// fewestToLeave is how many of the pods must leave a node for the rest to fit beside what is taken.
func fewestToLeave(pods []amount, taken, node amount) int {
	if total(pods).plus(taken).within(node) {
		return 0
	}
	alike, others := count(pods, pods[0]), slices.DeleteFunc(slices.Clone(pods), func(pod amount) bool { return pod == pods[0] })
	fewest := len(pods)
	for staying := 0; staying <= alike && taken.within(node); staying, taken = staying+1, taken.plus(pods[0]) {
		fewest = min(fewest, alike-staying+fewestToLeave(others, taken, node))
	}
	return fewest
}
