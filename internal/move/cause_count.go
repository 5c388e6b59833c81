package move

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// CauseCount is how many pods are held for one cause. Its JSON form is a stable format.
type CauseCount struct {
	Reason Reason `json:"reason"`
	// Cause completes "pods are held for". It is for people, and may be reworded.
	Cause string `json:"cause"`
	Pods  int    `json:"pods"`
}

func (c CauseCount) String() string {
	if c.Pods == 1 {
		return "1 pod is held for " + strings.NewReplacer("their ", "its ", "they are", "it is", "them", "it").Replace(c.Cause)
	}
	return fmt.Sprintf("%d pods are held for %s", c.Pods, c.Cause)
}

// CountByCause counts each pod once, under the first of its holds. The largest count comes first.
func CountByCause(held []Held) (counts []CauseCount) {
	seen := map[types.UID]bool{}
	for i := range held {
		h := &held[i]
		if seen[h.Pod.UID] {
			continue
		}
		seen[h.Pod.UID] = true
		at := slices.IndexFunc(counts, func(c CauseCount) bool { return c.Reason == h.Reason && c.Cause == h.CauseText() })
		if at < 0 {
			at, counts = len(counts), append(counts, CauseCount{Reason: h.Reason, Cause: h.CauseText()})
		}
		counts[at].Pods++
	}
	slices.SortFunc(counts, func(a, b CauseCount) int { return cmp.Or(cmp.Compare(b.Pods, a.Pods), cmp.Compare(a.Cause, b.Cause)) })
	return counts
}

// CauseText is the hold's own Cause, or else that of its Reason.
func (h *Hold) CauseText() string { return cmp.Or(h.Cause, reasons[h.Reason].cause) }
