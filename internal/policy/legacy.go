package policy

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
)

const topologySpread = "RemovePodsViolatingTopologySpreadConstraint"

// legacyEvictorKeys are the top-level keys of v1alpha1 that go to every strategy's evictor.
var legacyEvictorKeys = []string{"evictLocalStoragePods", "evictSystemCriticalPods", "evictFailedBarePods", "evictDaemonSetPods", "ignorePvcPods", "ignorePodsWithoutPDB"}

// legacyGroups names the key of params under which v1alpha1 keeps a strategy's own arguments.
var legacyGroups = map[string]string{
	"LowNodeUtilization":              "nodeResourceUtilizationThresholds",
	"HighNodeUtilization":             "nodeResourceUtilizationThresholds",
	"RemovePodsHavingTooManyRestarts": "podsHavingTooManyRestarts",
	"PodLifeTime":                     "podLifeTime",
	"RemoveDuplicates":                "removeDuplicates",
	"RemoveFailedPods":                "failedPods",
}

func isLegacyGroup(n *node) bool {
	for _, group := range legacyGroups {
		if fold(group) == fold(n.key) {
			return true
		}
	}
	return false
}

// isLegacyParam reports whether v1alpha1 keeps the key directly under params, for every strategy.
func isLegacyParam(n *node) bool {
	return slices.Contains([]string{"namespaces", "labelselector", "nodefit", "thresholdpriority", "thresholdpriorityclassname"}, fold(n.key))
}

// readStrategies gives each enabled strategy of v1alpha1 a profile, as upstream does.
func (l *loader) readStrategies(strategies *node, evictorKeys []*node) {
	if strategies == nil || !l.expect(mapNode, strategies, "strategies") {
		return
	}
	enabled := map[string]*node{}
	for _, n := range strategies.children {
		name := l.pluginName(n.key, n)
		_, known := l.catalog.entry(name)
		switch {
		case n.refused:
		case !known && l.words()[fold(name)] != nil:
			l.stray(n, nil, place{name: "strategies"})
		case !known:
			l.unknownPlugin(pluginRef{name, n}, isTrue(n.get("enabled")))
		case enabled[name] != nil:
			l.refuse(n, name+" is listed twice", "keep one")
		case l.isEnabled(n):
			enabled[name] = n
		}
	}
	for _, entry := range l.catalog {
		if n := enabled[entry.Name]; n != nil {
			args := l.legacyArgs(entry, n)
			evictor := l.legacyEvictor(args)
			evictor.children = append(evictor.children, evictorKeys...)
			l.addProfile(Profile{
				Name:       "strategy-" + entry.Name + "-profile",
				Evictor:    l.readEvictor(evictor),
				Strategies: []Strategy{l.readStrategy(entry, args)},
			}, n)
		}
	}
}

func (l *loader) isEnabled(strategy *node) bool {
	if strategy.is(nullNode) || !l.expect(mapNode, strategy, strategy.key) {
		return false
	}
	var enabled bool
	n := strategy.take("enabled")
	if n.is(nullNode) {
		l.warn(strategy, strategy.key+" does not say enabled: true, so it does not run", "add enabled: true or enabled: false")
	}
	l.decode(reflect.ValueOf(&enabled).Elem(), n, field{name: "enabled"})
	for _, child := range strategy.children {
		if _, nested := l.catalog.entry(child.key); nested && !enabled {
			l.warn(child, fmt.Sprintf("%s is indented under %s, so it does not run", child.key, strategy.key), "put it directly under strategies")
		}
	}
	return enabled
}

// legacyArgs flattens a strategy's params into arguments. An argument has one
// meaning at whatever depth it stands, so a misplaced one is taken with a warning.
func (l *loader) legacyArgs(entry Entry, strategy *node) *node {
	args, group := newMap("", strategy.line), legacyGroups[entry.Name]
	fields := fieldsOf(reflect.TypeOf(entry.New()).Elem())
	var gather func(from *node, level string)
	gather = func(from *node, level string) {
		for _, n := range from.entries() {
			home := "params"
			if !isLegacyParam(n) {
				home = cmp.Or(group, home)
			}
			switch known := isLegacyParam(n) || slices.ContainsFunc(fields, func(f field) bool { return f.name == n.key }); {
			case n.refused:
				args.children = append(args.children, n)
			case fold(n.key) == "params" || isLegacyGroup(n):
				if !n.is(nullNode) && l.expect(mapNode, n, n.key) {
					gather(n, n.key)
				}
			case known && level != home && !n.is(nullNode):
				l.warn(n, fmt.Sprintf("%s is under %s, and is read as if it were under %s", n.key, level, home), "it belongs directly under "+home)
				fallthrough
			default:
				args.children = append(args.children, n)
			}
		}
	}
	if weight := strategy.take("weight"); weight.value() != "" && weight.text != "0" {
		l.warn(weight, "weight is ignored", "remove it")
	}
	gather(strategy, entry.Name)

	if n := args.get("namespaces"); n != nil && slices.ContainsFunc(fields, func(f field) bool { return f.name == "evictableNamespaces" }) {
		n.key = "evictableNamespaces"
	}
	if args.has("includedTaints") || args.has("labelSelector") && (group == "removeDuplicates" || args.has("thresholds")) {
		l.differs("includedTaints and labelSelector take effect on every strategy that has them, although upstream drops some when it reads v1alpha1.")
	}
	l.renameLegacyArgs(entry, args)
	return args
}

// legacyEvictor moves out of args what v1alpha2 gives to the evictor.
func (l *loader) legacyEvictor(args *node) *node {
	evictor, threshold := newMap("", args.line), newMap("priorityThreshold", args.line)
	if n := args.take("nodeFit"); n != nil {
		evictor.children = append(evictor.children, n)
	}
	if n := args.get("priorityThreshold"); n.is(mapNode) && !args.has("thresholdPriority") && !args.has("thresholdPriorityClassName") {
		l.warn(n, "priorityThreshold is a key of "+currentVersion+", and is honoured here too", "write thresholdPriority or thresholdPriorityClassName")
		threshold = args.take(n.key)
	}
	for _, rename := range [][2]string{{"thresholdPriority", "value"}, {"thresholdPriorityClassName", "name"}} {
		if n := args.take(rename[0]); n != nil {
			threshold.line, threshold.children = n.line, append(threshold.children, n.renamed(rename[1]))
		}
	}
	evictor.children = append(evictor.children, threshold)
	return evictor
}

// renameLegacyArgs rewrites the two arguments that v1alpha2 folded into lists.
func (l *loader) renameLegacyArgs(entry Entry, args *node) {
	extend := func(key string, at *node, items ...*node) {
		list := &node{kind: listNode, key: key, line: at.line}
		for _, n := range append(items, args.take(key)) {
			if n.is(listNode) {
				list.children = append(list.children, n.children...)
			} else if !n.is(nullNode) {
				list.children = append(list.children, n)
			}
		}
		args.children = append(args.children, list)
	}
	if entry.Name == "PodLifeTime" && args.has("podStatusPhases") {
		phases := args.take("podStatusPhases")
		extend("states", phases, phases)
	}
	if entry.Name == topologySpread && args.has("includeSoftConstraints") {
		var soft bool
		n := args.take("includeSoftConstraints")
		if l.decode(reflect.ValueOf(&soft).Elem(), n, field{name: n.key}); soft {
			extend("constraints", n, &node{kind: scalarNode, line: n.line, text: "DoNotSchedule"}, &node{kind: scalarNode, line: n.line, text: "ScheduleAnyway"})
		}
	}
}

// upgradeArgs reads the leftovers of v1alpha1 in the args of a profile.
func (l *loader) upgradeArgs(entry Entry, args *node) *node {
	for i := 0; i < len(args.children); i++ {
		switch n := args.children[i]; {
		case n.refused:
		case n.is(mapNode) && (n.key == "params" || isLegacyGroup(n)):
			l.warn(n, n.key+" is a key of "+legacyVersion+", and its contents are read as args", "move them up, directly under args")
			args.children = slices.Replace(args.children, i, i+1, n.children...)
			i--
		case n.key == "podStatusPhases" && entry.Name == "PodLifeTime" && !n.is(nullNode):
			l.warn(n, "podStatusPhases is read as states", "rename it to states")
		case n.key == "includeSoftConstraints" && entry.Name == topologySpread && !n.is(nullNode):
			l.warn(n, "includeSoftConstraints is an older setting, and is still honoured", "list DoNotSchedule, and ScheduleAnyway for soft constraints, under constraints")
		}
	}
	l.renameLegacyArgs(entry, args)
	return args
}
