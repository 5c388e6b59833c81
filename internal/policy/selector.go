package policy

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// Selector is a parsed label selector. The zero value selects everything.
type Selector struct {
	// requirements are in one canonical form and order, so that equal meanings print alike.
	requirements []labels.Requirement
}

// ParseSelector reads a selector in kubectl's syntax, such as "tier=web,zone in (a,b)".
func ParseSelector(text string) (Selector, error) {
	requirements, err := labels.ParseToRequirements(text)
	if err != nil {
		return Selector{}, err
	}
	return Selector{}.and(requirements...), nil
}

// Matches reports whether an object with these labels is selected.
func (s Selector) Matches(set map[string]string) bool {
	for i := range s.requirements {
		if !s.requirements[i].Matches(labels.Set(set)) {
			return false
		}
	}
	return true
}

// Empty reports whether the selector selects everything.
func (s Selector) Empty() bool { return len(s.requirements) == 0 }

// String returns the selector in kubectl's syntax.
func (s Selector) String() string {
	parts := make([]string, len(s.requirements))
	for i := range s.requirements {
		parts[i] = s.requirements[i].String()
	}
	return strings.Join(parts, ",")
}

// and returns the selector narrowed by more requirements.
func (s Selector) and(more ...labels.Requirement) Selector {
	all := slices.Clone(s.requirements)
	for _, r := range more {
		all = append(all, canonical(r))
	}
	slices.SortFunc(all, func(a, b labels.Requirement) int { return strings.Compare(a.String(), b.String()) })
	return Selector{slices.CompactFunc(all, labels.Requirement.Equal)}
}

// canonical picks one spelling among "k=v", "k==v" and "k in (v)", and likewise for their negations.
func canonical(r labels.Requirement) labels.Requirement {
	op, values := r.Operator(), r.Values().List()
	switch {
	case op == selection.DoubleEquals, op == selection.In && len(values) == 1:
		op = selection.Equals
	case op == selection.NotIn && len(values) == 1:
		op = selection.NotEquals
	}
	if same, err := labels.NewRequirement(r.Key(), op, values); err == nil {
		return *same
	}
	return r
}
