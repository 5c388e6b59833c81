package policy

import (
	"fmt"
	"slices"
	"strings"
)

// maxEmbedding allows for a policy in a string in Helm values in a string in a manifest.
const maxEmbedding = 3

// target is a kind of document that people keep inside other files.
type target struct {
	name string
	// declared returns the document if the node says that it is one or holds one, and otherwise nil.
	declared func(*node) *node
	// shaped recognises a whole YAML document that is one without saying so.
	shaped func(*node) bool
	// marks are words of which a string that holds one has at least one.
	marks []string
	// valuesKey is its key in Helm values, and usualKeys are its keys in a ConfigMap. Both may be empty.
	valuesKey string
	usualKeys []string
}

// located is a target within a file.
type located struct {
	root *node
	// chart is the Helm values that hold it, or nil.
	chart *node
}

// searcher collects the targets in a file's documents.
type searcher struct {
	*loader
	*target
	found []located
	// unreadable are strings that may be meant as a target, and matter if there is no other.
	unreadable []Problem
}

// search returns the file's one target, and its documents. If it finds none and
// reports no error, the caller says what was expected.
func (l *loader) search(data []byte, t *target) (*located, []*node) {
	if len(data) > MaxSize {
		l.refuse(&node{line: 1}, "the file is too large: it is over 1 MiB", "name a file that holds only the "+t.name)
		return nil, nil
	}
	documents, problem := l.parse(plainText(data), position{})
	if problem != nil {
		l.report(*problem)
		return nil, nil
	}
	s := searcher{loader: l, target: t}
	s.inDocuments(documents, 0)
	if len(s.found) == 0 {
		if !l.refused && len(s.unreadable) > 0 {
			l.report(s.unreadable[0])
		}
		return nil, documents
	}
	for _, other := range s.found[1:] {
		if !other.root.equal(s.found[0].root) {
			l.refuse(other.root, fmt.Sprintf("this is a second %s, after the one at line %d", t.name, s.found[0].root.line),
				"keep one "+t.name+" in a file; it may have several profiles")
		}
	}
	return &s.found[0], documents
}

func (s *searcher) inDocuments(documents []*node, depth int) {
	for _, document := range documents {
		if s.shaped(document) {
			s.found = append(s.found, located{root: document})
		} else {
			s.in(document, depth)
		}
	}
}

// in looks anywhere below n, so that no tool's wrapper needs to be known by name.
func (s *searcher) in(n *node, depth int) {
	if root := s.declared(n); root != nil {
		s.found = append(s.found, located{root: root})
		return
	}
	hasUsualKey := slices.ContainsFunc(n.entries(), func(c *node) bool { return slices.Contains(s.usualKeys, c.key) })
	for _, child := range n.children {
		switch {
		case child.key == "metadata", child.key == "status": // they hold copies, such as the last applied one
		case s.valuesKey != "" && child.key == s.valuesKey:
			s.inValues(n, child, depth)
		case slices.Contains(s.usualKeys, child.key) && !child.is(mapNode):
			s.inDocuments(s.embedded(child, depth), depth+1)
		case !child.is(scalarNode):
			s.in(child, depth)
		case !hasUsualKey && depth < maxEmbedding && s.mayBeIn(child.text):
			documents, problem := s.parse(plainText([]byte(child.text)), child.textAt)
			if problem != nil {
				s.unreadable = append(s.unreadable, *problem)
			}
			s.inDocuments(documents, depth+1)
		}
	}
}

func (t *target) mayBeIn(text string) bool {
	return strings.ContainsAny(text, "\n{") && slices.ContainsFunc(t.marks, func(mark string) bool { return strings.Contains(text, mark) })
}

func (s *searcher) inValues(chart, value *node, depth int) {
	roots := []*node{value}
	if !value.is(mapNode) {
		roots = s.embedded(value, depth)
	}
	for _, root := range roots {
		s.found = append(s.found, located{root, chart})
	}
}

// embedded parses a string that is certain to be meant as the target.
func (s *searcher) embedded(n *node, depth int) []*node {
	if depth >= maxEmbedding {
		return nil
	}
	documents, problem := s.parse(plainText([]byte(n.value())), n.textAt)
	switch {
	case problem != nil:
		s.report(*problem)
	case len(documents) == 0:
		s.refuse(n, n.key+" is empty, or is not a "+s.name, "put the "+s.name+" under it, or "+fixIndentation)
	case documents[0].is(scalarNode) && placeholder.MatchString(documents[0].text):
		s.refuse(n, unrendered(documents[0].text), fixTemplate)
		return nil
	}
	return documents
}
