package status

import (
	"cmp"
	"context"
	"iter"
	"strings"

	"reseat.dev/reseat/internal/cluster"
)

const maxMatchesShown = 20

// searcher is a Source that can look for pods.
type searcher interface {
	Search(ctx context.Context, text string) (*Matches, error)
}

// Matches are the pods that a search found.
type Matches struct {
	Count int `json:"count"`
	// Pods are the first of them: those whose whole name was typed, then by name.
	Pods []Match `json:"pods,omitempty"`
}

// Match is one of those pods.
type Match struct {
	Namespace string      `json:"namespace"`
	Name      string      `json:"name"`
	Node      string      `json:"node,omitempty"`
	Workload  cluster.Key `json:"workload"`
	// Gone marks a pod that only the record of its move knows.
	Gone  bool `json:"gone,omitempty"`
	Exact bool `json:"exact,omitempty"`
}

// shortKinds are kubectl's short names that are no prefix of their kind.
var shortKinds = map[string]cluster.Kind{"sts": cluster.KindStatefulSet, "ds": cluster.KindDaemonSet, "rs": cluster.KindReplicaSet, "pods": cluster.KindPod}

// Search finds the pods whose name or workload has the text in it. NAMESPACE/, pod/ or a workload's KIND/ may come first.
func Search(text string, pods iter.Seq[Match]) *Matches {
	qualifier, name, qualified := strings.Cut(strings.ToLower(strings.TrimSpace(text)), "/")
	if !qualified {
		qualifier, name = "", qualifier
	}
	namesKind := func(kind cluster.Kind) bool {
		return shortKinds[qualifier] == kind || len(qualifier) >= 2 && len(qualifier) <= len(kind) && strings.EqualFold(string(kind[:len(qualifier)]), qualifier)
	}
	found := &Matches{}
	for pod := range pods {
		anywhere := qualifier == "" || qualifier == pod.Namespace
		byName := strings.Contains(pod.Name, name) && (anywhere || namesKind(cluster.KindPod))
		if byName || strings.Contains(pod.Workload.Name, name) && (anywhere || namesKind(pod.Workload.Kind)) {
			pod.Exact = byName && pod.Name == name
			found.Count, found.Pods = found.Count+1, keepFirst(found.Pods, pod, maxMatchesShown, compareMatches)
		}
	}
	return found
}

func compareMatches(a, b Match) int {
	rank := func(m *Match) int {
		switch {
		case m.Exact:
			return 0
		case m.Gone:
			return 2
		}
		return 1
	}
	return cmp.Or(rank(&a)-rank(&b), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
