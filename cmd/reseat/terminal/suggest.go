package terminal

import (
	"cmp"
	"slices"
	"strings"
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
			far = distance(typed, name)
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

// distance counts the insertions, deletions, changes and swaps that turn a into b.
func distance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, old, row = old, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			row[j] = min(old[j], row[j-1], old[j-1]) + 1
			if a[i-1] == b[j-1] {
				row[j] = min(row[j], old[j-1])
			} else if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
