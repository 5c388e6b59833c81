package policy

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/validation"
)

// selectorSpec is a selector written as an object.
type selectorSpec struct {
	// MatchLabels are labels that must all be present.
	MatchLabels map[string]string `json:"matchLabels"`
	// MatchExpressions are requirements that must all hold.
	MatchExpressions []expressionSpec `json:"matchExpressions"`
}

type expressionSpec struct {
	Key      string   `json:"key"`
	Operator string   `json:"operator" enum:"In,NotIn,Exists,DoesNotExist"`
	Values   []string `json:"values" blank:"kept"`
}

func isSelectorPart(n *node) bool {
	return fold(n.key) == "matchlabels" || fold(n.key) == "matchexpressions"
}

// isSetting tells a setting that was indented too far, such as nodeFit, from a label that only shares its name.
func (l *loader) isSetting(n *node) bool {
	w := l.words()[fold(n.key)]
	if w == nil || w.name != n.key || n.key == strings.ToLower(n.key) {
		return false
	}
	_, isBool := parseBool(n.value())
	return isBool && w.harmless || strings.HasSuffix(n.key, "Seconds") || strings.HasPrefix(n.key, "threshold") || strings.HasPrefix(n.key, "ignore")
}

// gatherSelector puts a loose matchLabels or matchExpressions under labelSelector.
func (l *loader) gatherSelector(n *node, fields []field) {
	owner := ""
	for _, f := range fields {
		// A selector that was left empty has lost its parts to the indentation.
		if written := n.get(f.name); f.Type == selectorType && (written != nil && written.is(nullNode) || f.name == "labelSelector" && owner == "") {
			owner = f.name
		}
	}
	for i, child := range n.children {
		if owner != "" && isSelectorPart(child) && !child.is(nullNode) && !child.refused {
			l.warn(child, fmt.Sprintf("%s is not under %s, and is read as if it were", child.key, owner), "move it under "+owner)
			n.children[i] = newMap(owner, child.line, child)
		}
	}
}

// decodeSelector narrows the target by a selector written as a string or as an object.
func (l *loader) decodeSelector(target *Selector, n *node, f field) {
	text := n.text
	if !n.is(scalarNode) {
		text = l.selectorText(n, f.name)
	}
	parsed, err := ParseSelector(text)
	if err != nil {
		l.refuse(n, fmt.Sprintf("%s: %s is not a label selector", f.name, quote(text)), `write it like "key=value,zone in (a,b)"`)
		return
	}
	*target = target.and(parsed.requirements...)
	if key, values := target.contradiction(); key != "" {
		fix := "remove one of its requirements on " + key
		if len(values) > 1 {
			fix = fmt.Sprintf(`a comma means "and"; for "or", write "%s in (%s)"`, key, strings.Join(values, ","))
		}
		l.refuse(n, fmt.Sprintf("%s: %s can never match", f.name, quote(target.String())), fix)
	}
	if f.Tag.Get("of") == "nodes" && !target.Empty() {
		l.policy.source.nodeSelectors = append(l.policy.source.nodeSelectors, mention[Selector]{*target, n.line})
	}
}

// selectorText returns a selector object in kubectl's syntax.
func (l *loader) selectorText(n *node, name string) string {
	if !l.expect(mapNode, n, name) {
		return ""
	}
	parts := newMap(name, n.line)
	var loose []*node
	for _, child := range n.children {
		if !child.is(listNode) && !child.is(mapNode) && !child.refused && !isSelectorPart(child) && !l.isSetting(child) {
			loose = append(loose, child)
		} else {
			parts.children = append(parts.children, child)
		}
	}
	if len(loose) > 0 {
		l.warn(loose[0], name+" has labels that are not under matchLabels, and is read as if they were", "move them under matchLabels")
	}
	// A label with no value is the empty one. Dropping it would widen the selector.
	for _, label := range parts.get("matchLabels").entries() {
		if l.isSetting(label) {
			l.stray(label, nil, place{name: "matchLabels"})
			label.kind = nullNode
		} else if label.is(nullNode) {
			label.kind = scalarNode
		}
	}
	var spec selectorSpec
	l.decodeInto(&spec, parts, place{name: name})
	if parts.contains(func(c *node) bool { return c.refused }) {
		return ""
	}
	var selector metav1.LabelSelector
	selector.MatchLabels = spec.MatchLabels
	for _, label := range loose {
		spec.MatchExpressions = append(spec.MatchExpressions, expressionSpec{label.key, "In", []string{label.text}})
	}
	for _, e := range spec.MatchExpressions {
		selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: e.Key, Operator: metav1.LabelSelectorOperator(e.Operator), Values: e.Values})
	}
	parsed, err := metav1.LabelSelectorAsSelector(&selector)
	if err != nil {
		cause, _, _ := strings.Cut(err.Error(), " (e.g.")
		l.refuse(n, fmt.Sprintf("%s is not a label selector: %.300s", name, cause), "correct that key, operator or value")
		return ""
	}
	return parsed.String()
}

// contradiction returns a key whose requirements no label can meet together,
// and the values that they ask for.
func (s Selector) contradiction() (key string, wanted []string) {
	byKey := map[string]Selector{}
	for _, r := range s.requirements {
		byKey[r.Key()] = Selector{append(byKey[r.Key()].requirements, r)}
	}
	for _, r := range s.requirements {
		same, pending := byKey[r.Key()]
		if delete(byKey, r.Key()); !pending || len(same.requirements) == 1 || same.Matches(nil) {
			continue
		}
		var values []string
		absent := false
		for _, other := range same.requirements {
			absent = absent || other.Operator() == selection.DoesNotExist
			if other.Operator() == selection.Equals || other.Operator() == selection.In {
				values = append(values, other.ValuesUnsorted()...)
			}
		}
		possible := slices.ContainsFunc(values, func(v string) bool { return same.Matches(map[string]string{r.Key(): v}) })
		if absent || len(values) > 0 && !possible {
			return r.Key(), values
		}
	}
	return "", nil
}

func (l *loader) decodeFilter(target *Filter, n *node, f field) {
	l.decodeStruct(reflect.ValueOf(target).Elem(), n, place{name: f.name})
	if len(target.Include) > 0 && len(target.Exclude) > 0 {
		l.refuse(n, f.name+" has both include and exclude", "keep one of them")
	}
}

func (l *loader) decodeNamespaces(target *Namespaces, n *node, f field) {
	const fix = "list each namespace by its exact name, or select them with DefaultEvictor's namespaceLabelSelector"
	l.decodeFilter((*Filter)(target), n, f)
	if n.contains(func(c *node) bool { return c.refused }) {
		return
	}
	lines := map[string]*node{}
	n.contains(func(c *node) bool { lines[strings.TrimSpace(c.text)] = c; return false })
	for _, name := range target.Exclude {
		if len(validation.IsDNS1123Label(name)) > 0 {
			l.refuse(lines[name], quote(name)+" is not a namespace's name, so it excludes nothing", fix)
		}
	}
	for _, name := range target.Include {
		if len(validation.IsDNS1123Label(name)) > 0 {
			l.warn(lines[name], quote(name)+" is not a namespace's name, so it includes nothing", fix)
		} else {
			l.policy.source.namespaces = append(l.policy.source.namespaces, mention[string]{name, lines[name].line})
		}
	}
}
