package policy

import (
	"fmt"
	"slices"
	"strings"
)

const (
	currentVersion  = "descheduler/v1alpha2"
	legacyVersion   = "descheduler/v1alpha1"
	policyKind      = "DeschedulerPolicy"
	koordinatorKind = "DeschedulerConfiguration"
	// maxEmbedding allows for a policy in a string in Helm values in a string in a manifest.
	maxEmbedding = 3
)

// configMapKeys are where upstream and Koordinator keep their policies.
var configMapKeys = []string{"policy.yaml", "koord-descheduler-config"}

// located is a policy within a file.
type located struct {
	root *node
	// chart is the Helm values that hold it, or nil.
	chart *node
}

// search collects the policies in a file's documents.
type search struct {
	*loader
	found []located
	// unreadable are strings that may be meant as a policy, and matter if there is no other.
	unreadable []Problem
}

// locate returns the file's one policy, or reports why there is none.
func (l *loader) locate(data []byte) *located {
	top := &node{line: 1}
	if len(data) > MaxSize {
		l.refuse(top, "the file is too large: it is over 1 MiB", "name a file that holds only the policy")
		return nil
	}
	documents, problem := l.parse(plainText(data), position{})
	if problem != nil {
		l.report(*problem)
		return nil
	}
	s := search{loader: l}
	s.inDocuments(documents, 0)
	switch {
	case len(s.found) > 0:
		for _, other := range s.found[1:] {
			if !other.root.equal(s.found[0].root) {
				l.refuse(other.root, fmt.Sprintf("this is a second policy, after the one at line %d", s.found[0].root.line), "keep one policy in a file; it may have several profiles")
			}
		}
		return &s.found[0]
	case l.refused:
	case len(s.unreadable) > 0:
		l.report(s.unreadable[0])
	case len(documents) == 0:
		l.refuse(top, "the file is empty", "write a policy in it, or name no policy to get the default")
	default:
		l.refuse(documents[0], "no policy found: there is no DeschedulerPolicy, DeschedulerConfiguration or deschedulerPolicy key",
			"name the file that holds the policy, or "+fixIndentation)
	}
	return nil
}

func (s *search) inDocuments(documents []*node, depth int) {
	for _, document := range documents {
		if hasPolicyShape(document) {
			s.found = append(s.found, located{root: document})
		} else {
			s.in(document, depth)
		}
	}
}

// hasPolicyShape recognises a policy that does not say what it is.
func hasPolicyShape(n *node) bool {
	if n.has("kind") || n.has("apiVersion") || n.contains(func(c *node) bool { return c.key == "deschedulerPolicy" }) {
		return false
	}
	return n.has("preset") || holdsOnlySettings(n) || n.get("profiles") != nil || n.get("strategies") != nil || slices.ContainsFunc(n.entries(), isLimit)
}

func isLimit(n *node) bool { return strings.HasPrefix(fold(n.key), "maxnoofpods") }

// in looks anywhere below n, so that no tool's wrapper needs to be known by name.
func (s *search) in(n *node, depth int) {
	kind := n.get("kind").value()
	if kind == policyKind || kind == koordinatorKind || strings.HasPrefix(n.get("apiVersion").value(), "descheduler/") {
		s.found = append(s.found, located{root: n})
		return
	}
	hasUsualKey := slices.ContainsFunc(n.entries(), func(c *node) bool { return slices.Contains(configMapKeys, c.key) })
	for _, child := range n.children {
		switch {
		case child.key == "metadata", child.key == "status": // they hold copies, such as the last applied one
		case child.key == "deschedulerPolicy":
			s.inValues(n, child, depth)
		case slices.Contains(configMapKeys, child.key) && !child.is(mapNode):
			s.inDocuments(s.embedded(child, depth), depth+1)
		case !child.is(scalarNode):
			s.in(child, depth)
		case !hasUsualKey && depth < maxEmbedding && mayHoldPolicy(child.text):
			documents, problem := s.parse(plainText([]byte(child.text)), child.textAt)
			if problem != nil {
				s.unreadable = append(s.unreadable, *problem)
			}
			s.inDocuments(documents, depth+1)
		}
	}
}

func mayHoldPolicy(text string) bool {
	return strings.ContainsAny(text, "\n{") &&
		slices.ContainsFunc([]string{"eschedulerPolicy", koordinatorKind, "descheduler/v1", "profiles", "strategies"}, func(mark string) bool { return strings.Contains(text, mark) })
}

func (s *search) inValues(chart, policy *node, depth int) {
	roots := []*node{policy}
	if !policy.is(mapNode) {
		roots = s.embedded(policy, depth)
	}
	for _, root := range roots {
		s.found = append(s.found, located{root, chart})
	}
}

// embedded parses a string that is certain to be meant as the policy.
func (s *search) embedded(n *node, depth int) []*node {
	if depth >= maxEmbedding {
		return nil
	}
	documents, problem := s.parse(plainText([]byte(n.value())), n.textAt)
	switch {
	case problem != nil:
		s.report(*problem)
	case len(documents) == 0:
		s.refuse(n, n.key+" is empty, or is not a policy", "put the policy under it, or "+fixIndentation)
	case documents[0].is(scalarNode) && placeholder.MatchString(documents[0].text):
		s.refuse(n, unrendered(documents[0].text), fixTemplate)
		return nil
	}
	return documents
}

// format tells the policy's format from what it says it is, or else from its shape.
func (l *loader) format(found *located) Format {
	root := found.root
	version, kind := root.take("apiVersion"), root.take("kind")
	if version.value() == "" {
		version = found.chart.get("deschedulerPolicyAPIVersion")
	}
	switch v := version.value(); {
	case v == "" && (root.has("preset") || holdsOnlySettings(root)):
	case v == "" && found.chart == nil:
		l.warn(root, "apiVersion is missing, so the format is told from the policy's shape", "state it, such as apiVersion: "+currentVersion)
	case v != "" && v != currentVersion && v != legacyVersion && !version.refused:
		l.refuse(version, "unknown apiVersion "+quote(v), "use "+currentVersion+" or "+legacyVersion)
	}
	switch k := kind.value(); {
	case k == koordinatorKind, k == "" && hasKoordinatorShape(root):
		return Koordinator
	case k != "" && k != policyKind && !kind.refused:
		l.refuse(kind, "unknown kind "+quote(k), "use "+policyKind+" or "+koordinatorKind)
	}
	if version.value() == legacyVersion || version.value() == "" && root.has("strategies") && !root.has("profiles") {
		return Legacy
	}
	return Plain
}

func hasKoordinatorShape(root *node) bool {
	return root.has("leaderElection") && root.has("profiles") || root.get("profiles").contains(func(n *node) bool {
		return n.text == migrationController || n.key == "enabled" && len(n.children) > 0 && n.children[0].is(mapNode)
	})
}
