package policy

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

type nodeKind uint8

const (
	nullNode nodeKind = iota
	scalarNode
	listNode
	mapNode
)

// node is a YAML value with its aliases and merges expanded. Its methods
// treat a nil node as null.
type node struct {
	kind nodeKind
	// key is the node's key in the mapping that holds it, and line is that key's line.
	key      string
	line     int
	text     string
	children []*node
	// tag is a scalar's type as YAML reads it. A policy's fields go by the text alone.
	tag string

	// textAt places the lines of a scalar that holds a document of its own.
	textAt position
	// anchored is set on a value that aliases can refer to.
	anchored bool
	// meant is the key that a misspelt one was taken for.
	meant string
	// refused keeps one mistake from being reported again as its consequences.
	refused bool
}

// position maps the lines of a document to those of the file that holds it.
type position struct {
	offset int
	// pinned is for a quoted or folded string, whose lines are not the file's.
	pinned bool
}

func (p position) line(inDocument int) int {
	if p.pinned {
		return p.offset
	}
	return p.offset + inDocument
}

func (n *node) is(kind nodeKind) bool {
	if n == nil {
		return kind == nullNode
	}
	return n.kind == kind
}

// entries returns the children of a mapping.
func (n *node) entries() []*node {
	if !n.is(mapNode) {
		return nil
	}
	return n.children
}

// get returns the entry with this key in any spelling, or nil.
func (n *node) get(key string) *node {
	key = fold(key)
	for _, child := range n.entries() {
		if fold(child.key) == key || child.meant != "" && fold(child.meant) == key {
			return child
		}
	}
	return nil
}

// item returns the list's i-th item, or the node itself where that stands for a list of one.
func (n *node) item(i int) *node {
	if n.is(listNode) && i < len(n.children) {
		return n.children[i]
	}
	return n
}

// items returns a list's items, or a copy of the node where that stands for a list of one.
func (n *node) items() []*node {
	switch {
	case n.is(nullNode):
		return nil
	case n.is(listNode):
		return n.children
	}
	return []*node{n.renamed("")}
}

func (n *node) clone() *node {
	c := n.renamed(n.key)
	c.children = make([]*node, len(n.children))
	for i, child := range n.children {
		c.children[i] = child.clone()
	}
	return c
}

// has reports whether the mapping has a value other than null for the key.
func (n *node) has(key string) bool { return !n.get(key).is(nullNode) }

// take removes the entry with this key and returns it, or nil.
func (n *node) take(key string) *node {
	child := n.get(key)
	if child != nil {
		n.children = slices.DeleteFunc(n.children, func(c *node) bool { return c == child })
	}
	return child
}

// value returns a scalar's text, and "" for anything else.
func (n *node) value() string {
	if !n.is(scalarNode) {
		return ""
	}
	return n.text
}

// contains reports whether the node or one below it passes the test.
func (n *node) contains(test func(*node) bool) bool {
	return n != nil && (test(n) || slices.ContainsFunc(n.children, func(c *node) bool { return c.contains(test) }))
}

func (n *node) equal(other *node) bool {
	return n.kind == other.kind && n.text == other.text &&
		slices.EqualFunc(n.children, other.children, func(a, b *node) bool { return a.key == b.key && a.equal(b) })
}

// renamed returns a copy of the node under another key.
func (n *node) renamed(key string) *node {
	c := *n
	c.key = key
	return &c
}

func newMap(key string, line int, children ...*node) *node {
	return &node{kind: mapNode, key: key, line: line, children: children}
}

// fold drops the differences in a name that cannot change its meaning.
func fold(name string) string {
	return strings.ToLower(strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' {
			return -1
		}
		return r
	}, name))
}

const (
	maxDepth = 100
	// maxExpansion bounds the bytes that aliases may stand for, counting nodeCost per value.
	maxExpansion = 4 << 20
	nodeCost     = 64
)

// treeBuilder turns parsed YAML into nodes.
type treeBuilder struct {
	at position
	// expanded is shared by all the documents of a file.
	expanded *int
	// runaway is the line at which a bound was passed, or zero.
	runaway int
}

func (b *treeBuilder) build(y *yaml.Node, depth int, aliased bool) *node {
	n := &node{line: b.at.line(y.Line), anchored: y.Anchor != "" && !aliased}
	if aliased {
		*b.expanded += nodeCost + len(y.Value)
	}
	if b.runaway == 0 && (depth > maxDepth || *b.expanded > maxExpansion) {
		b.runaway = n.line
	}
	if b.runaway != 0 {
		return n
	}
	switch y.Kind {
	case yaml.DocumentNode:
		return b.build(y.Content[0], depth, aliased)
	case yaml.AliasNode:
		return b.build(y.Alias, depth+1, true)
	case yaml.ScalarNode:
		if y.ShortTag() != "!!null" {
			n.kind, n.text, n.tag = scalarNode, y.Value, y.ShortTag()
			n.textAt = position{n.line, b.at.pinned || y.Style&yaml.LiteralStyle == 0}
		}
	case yaml.SequenceNode:
		n.kind = listNode
		for _, item := range y.Content {
			n.children = append(n.children, b.build(item, depth+1, aliased))
		}
	case yaml.MappingNode:
		b.buildMap(n, y, depth, aliased)
	}
	return n
}

func (b *treeBuilder) buildMap(n *node, y *yaml.Node, depth int, aliased bool) {
	n.kind = mapNode
	var merged []*node
	seen := map[string]bool{}
	for pair := range slices.Chunk(y.Content, 2) {
		key, value := b.build(pair[0], depth+1, aliased), b.build(pair[1], depth+1, aliased)
		value.key, value.line = key.text, key.line
		switch {
		case key.is(mapNode): // YAML reads an unquoted {{ x }} as a mapping whose key is a mapping
			n.kind, n.text, n.children, n.textAt = scalarNode, "{{ ... }}", nil, position{n.line, true}
			return
		case pair[0].ShortTag() == "!!merge" && value.is(mapNode):
			merged = append(merged, value.children...)
		case pair[0].ShortTag() == "!!merge" && value.is(listNode):
			for _, item := range value.children {
				merged = append(merged, item.entries()...)
			}
		default:
			seen[value.key] = true
			n.children = append(n.children, value)
		}
	}
	for _, child := range merged {
		if !seen[child.key] {
			seen[child.key] = true
			n.children = append(n.children, child)
		}
	}
}
