package policy

import (
	"fmt"
	"iter"
	"slices"
)

// source remembers what a file says about the cluster, for Audit.
type source struct {
	file          string
	nodeSelectors []mention[Selector]
	namespaces    []mention[string]
}

type mention[T any] struct {
	what T
	line int
}

// Audit warns of what only a cluster can show: a selector that matches no
// node, and an included namespace that has not opted in. nodes yields each
// node's labels.
func (p *Policy) Audit(nodes iter.Seq[map[string]string], optedIn func(namespace string) bool) []Problem {
	var problems []Problem
	warn := func(line int, message, fix string) {
		problems = append(problems, Problem{Severity: Warning, File: p.source.file, Line: line, Message: message, Fix: fix})
	}
	labels := slices.Collect(nodes)
	for _, m := range p.source.nodeSelectors {
		if !slices.ContainsFunc(labels, m.what.Matches) {
			warn(m.line, fmt.Sprintf("nodeSelector %s matches no node, so it lets nothing move", quote(m.what.String())), "compare it with kubectl get nodes --show-labels")
		}
	}
	named := map[string]bool{}
	for _, m := range p.source.namespaces {
		if !named[m.what] && !optedIn(m.what) {
			warn(m.line, fmt.Sprintf("namespace %s is included but has not opted in, so its pods stay", m.what), fmt.Sprintf("run kubectl annotate namespace %s reseat.dev/enabled=true", m.what))
		}
		named[m.what] = true
	}
	return problems
}
