package app

import (
	"fmt"
	"io"
	"strings"

	"reseat.dev/reseat/controller"
	"reseat.dev/reseat/internal/move"
)

// printSummary tells what --once did.
func printSummary(out io.Writer, summary *controller.Summary) {
	moved, outcomes := tally(move.Outcomes(), summary.Ended)
	fmt.Fprintf(out, "Moved %s%s.\n", count(moved, "pod"), outcomes)
	if summary.Rehearsed > 0 {
		fmt.Fprintf(out, "Would move %s, but for the dry run.\n", count(summary.Rehearsed, "pod"))
	}
	byReason := map[move.Reason]int{}
	for i := range summary.Held {
		byReason[summary.Held[i].Reason]++
	}
	held, reasons := tally(move.Reasons(), byReason)
	fmt.Fprintf(out, "Held %s%s.\n", count(held, "pod"), reasons)
	if !summary.Finished {
		fmt.Fprintf(out, "Stopped before the end, with %s in flight.\n", count(summary.InFlight, "move"))
	}
}

// tally sums the counts, and lists those above zero, as in ": 3 Helped, 1 Pending".
func tally[K ~string](order []K, counts map[K]int) (total int, list string) {
	var parts []string
	for _, key := range order {
		if n := counts[key]; n > 0 {
			total += n
			parts = append(parts, fmt.Sprintf("%d %s", n, key))
		}
	}
	if total == 0 {
		return 0, ""
	}
	return total, ": " + strings.Join(parts, ", ")
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
