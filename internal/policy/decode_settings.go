package policy

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// plainResources are the resources whose names have no domain.
var plainResources = []string{"cpu", "memory", "pods", "ephemeral-storage", string(MetricResource)}

func (l *loader) decodeThresholds(target *Thresholds, n *node, f field) {
	if !l.expect(mapNode, n, f.name) {
		return
	}
	thresholds, largest := Thresholds{}, 0.0
	for _, child := range n.children {
		if child.is(nullNode) { // how Helm values drop one of the chart's thresholds
			continue
		}
		if l.words()[fold(child.key)] != nil {
			l.stray(child, nil, place{name: f.name})
			continue
		}
		name := corev1.ResourceName(l.resourceName(child))
		if _, repeated := thresholds[name]; repeated && !child.refused {
			l.refuse(child, fmt.Sprintf("%s has %s twice", f.name, name), "keep one")
		}
		thresholds[name] = l.percentage(child, f.name+"."+child.key)
		largest = max(largest, thresholds[name])
	}
	if largest > 0 && largest < 1 {
		l.warn(n, fmt.Sprintf("%s are percentages, so %g is under one percent", f.name, largest), fmt.Sprintf("if it is meant as a fraction, write %.4g", largest*100))
	}
	if len(thresholds) > 0 {
		*target = thresholds
	}
}

func (l *loader) resourceName(n *node) string {
	i := slices.IndexFunc(plainResources, func(name string) bool { return fold(name) == fold(n.key) })
	switch meant := closest(n.key, plainResources); {
	case i >= 0:
		if n.key != plainResources[i] {
			l.warn(n, fmt.Sprintf("%s is read as %s", quote(n.key), plainResources[i]), "rename it to "+plainResources[i])
		}
		return plainResources[i]
	case n.refused, strings.Contains(n.key, "/"), strings.HasPrefix(n.key, corev1.ResourceHugePagesPrefix), strings.HasPrefix(n.key, corev1.ResourceAttachableVolumesPrefix):
	case meant != "" && n.key != "gpu":
		l.refuse(n, "unknown resource "+quote(n.key), "did you mean "+meant+"?")
		n.meant = meant
		return meant
	default:
		l.warn(n, fmt.Sprintf("nodes are unlikely to have a resource %s, and one that lacks it is left out", quote(n.key)), "use cpu, memory, pods or a full name such as nvidia.com/gpu")
	}
	return n.key
}

func (l *loader) percentage(n *node, name string) float64 {
	if n.refused || !l.expect(scalarNode, n, name) {
		return 0
	}
	text, signed := strings.CutSuffix(strings.TrimSpace(n.text), "%")
	x, ok := l.number(strings.TrimSpace(text), n, name)
	switch {
	case !ok:
	case x < 0 || x > 100:
		l.refuse(n, fmt.Sprintf("%s: %g is not a percentage", name, x), "use a number from 0 to 100")
	case signed:
		l.warn(n, fmt.Sprintf("%s: %s is read as %g", name, quote(n.text), x), "drop the percent sign")
	}
	return x
}

// decodeWindows reads a list of windows, each an object or in the one-line form.
func (l *loader) decodeWindows(target *Windows, n *node, f field) {
	items := n.children
	if !n.is(listNode) {
		items = []*node{n}
	}
	for _, item := range items {
		switch {
		case item.refused:
		case item.is(scalarNode):
			windows, err := ParseWindows(item.text)
			if err != nil {
				l.refuse(item, "windows cannot be read", err.Error())
			}
			*target = append(*target, windows...)
		case !item.has("start") || !item.has("end"):
			l.refuse(item, "a window needs a start and an end", `write it like {days: [Mon-Fri], start: "01:00", end: "05:00", timeZone: Europe/Berlin}`)
		default:
			var w Window
			l.decodeStruct(reflect.ValueOf(&w).Elem(), item, place{name: f.name})
			if err := w.checkTimes(); err != nil && !item.contains(func(c *node) bool { return c.refused }) {
				l.refuse(item, "the window has no length", err.Error())
			}
			*target = append(*target, w)
		}
	}
}
