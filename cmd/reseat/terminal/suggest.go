package terminal

import (
	"cmp"
	"slices"
	"strings"

	"reseat.dev/reseat/internal/textutil"
)

const (
	mostSuggestions = 3
	// longestName is that of a Kubernetes object.
	longestName = 253
)

// Suggest returns "; did you mean …?" with the names closest to a mistyped one,
// or "" if none is close. Of "namespace/name" only the name is compared.
func Suggest(typed string, names []string) string {
	if typed == "" || len(typed) > longestName {
		return ""
	}
	typed = strings.ToLower(typed)
	limit := min(3, max(1, len(typed)/3))
	best, closest := limit, []string(nil)
	for _, full := range names {
		name := full[strings.LastIndex(full, "/")+1:]
		far := limit + 1
		if len(name) <= len(typed)+limit {
			far = textutil.EditDistance(typed, name)
		}
		// People type a workload's name where its pod's is wanted.
		if strings.HasPrefix(name, typed) {
			far = min(far, 1)
		}
		if far < best {
			best, closest = far, nil
		}
		if far == best {
			closest = append(closest, full)
		}
	}
	if len(closest) == 0 {
		return ""
	}
	slices.SortFunc(closest, func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
	closest = slices.Compact(closest)
	return "; did you mean " + strings.Join(closest[:min(len(closest), mostSuggestions)], " or ") + "?"
}
