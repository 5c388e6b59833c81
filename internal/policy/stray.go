package policy

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"reseat.dev/reseat/internal/textutil"
)

// word is a key that some part of a policy knows.
type word struct {
	name string
	// homes are the places where it belongs.
	homes    []string
	harmless bool
	// structural keys hold whole parts of a policy, so one out of place means that the indentation is lost.
	structural bool
}

var (
	// soundsLimiting matches keys that no format has, but that seem meant to hold evictions back.
	soundsLimiting = regexp.MustCompile(`^(max|min|no[^dt]|only|never|dont)|limit|exclu|inclu|ignore|skip|protect|namespace|selector|label|threshold|dry|pause|suspend|disable|allow|deny|list$|window|filter`)
	isRemark       = regexp.MustCompile(`^(x-|[_.$#]|(comments?|description|notes?)$)`)
)

// foreignKeys are settings of other tools that cannot change what is evicted, with what stands in for each.
var foreignKeys = map[string]string{
	"tracing":                   "use the --otel-* flags",
	"prometheus":                "list it under metricsProviders",
	"leaderelection":            "reseat never takes another tool's Lease, so stop that tool first, and use --leader-elect",
	"clientconnection":          "use --kubeconfig, and --eviction-qps for the pace",
	"healthzbindaddress":        "use --bind-address and --secure-port",
	"metricsbindaddress":        "use --bind-address and --secure-port",
	"enableprofiling":           "remove it",
	"enablecontentionprofiling": "remove it",
	"metadata":                  "remove it",
	"schedule":                  "set limitWindow for the limits' period, and windows for the hours",
}

// stray judges a key that has no meaning where it stands. It is refused if
// ignoring it could evict more than its author meant.
func (l *loader) stray(n *node, fields []field, in place) {
	if len(l.problems) > maxProblems && l.refused {
		return
	}
	if fix, ok := foreignKeys[fold(n.key)]; ok && in.open {
		if !n.is(nullNode) {
			l.warn(n, n.key+" is ignored", fix)
		}
		return
	}
	message := fmt.Sprintf("unknown key %s in %s", quote(n.key), in.name)
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	meant := closest(n.key, names)
	if w := l.words()[fold(n.key)]; w != nil && fold(meant) != fold(n.key)+"s" {
		l.misplaced(n, w, in)
		return
	}
	if n.meant = meant; meant != "" {
		l.judge(n, fields[slices.Index(names, n.meant)].harmless() && len(n.children) == 0, message, "did you mean "+n.meant+"?")
		return
	}
	if n.contains(func(c *node) bool { return c.anchored }) && in.open {
		return // it is there to be referred to
	}
	if w := l.words()[closest(n.key, slices.Sorted(maps.Keys(l.words())))]; w != nil && !isRemark.MatchString(n.key) {
		l.judge(n, w.harmless && !w.structural, message, fmt.Sprintf("did you mean %s, which belongs %s?", w.name, w.home()))
		return
	}
	limiting := n.contains(func(c *node) bool {
		w := l.words()[fold(c.key)]
		return soundsLimiting.MatchString(fold(c.key)) || w != nil && w.structural && len(c.children) > 0
	})
	if !limiting && (in.open || isRemark.MatchString(n.key)) {
		l.judge(n, true, message, "remove it")
	} else {
		l.refuse(n, message, "remove it, or use one of "+strings.Join(names, ", "))
	}
}

func (l *loader) misplaced(n *node, w *word, in place) {
	message, fix := fmt.Sprintf("%s does not belong in %s", n.key, in.name), "it belongs "+w.home()
	value, isBool := parseBool(n.value())
	switch {
	case w.name == "enabled" && value && !in.open, w.name == "name" && in.open:
		l.judge(n, true, message, "remove it")
	case w.structural:
		l.refuse(n, message, fix+": "+fixIndentation)
	case n.is(nullNode):
	default:
		saysNothing := isBool && !value || n.text == "" && len(n.children) == 0
		l.judge(n, w.harmless || saysNothing, message, fix)
	}
}

func (l *loader) judge(n *node, harmless bool, message, fix string) {
	if harmless {
		l.warn(n, message+", and is ignored", fix)
	} else {
		l.refuse(n, message, fix)
	}
}

func (w *word) home() string {
	const listed = 3
	if len(w.homes) > listed {
		return strings.Join(w.homes[:listed-1], ", ") + ", or wherever else it is an argument"
	}
	return strings.Join(w.homes, " or ")
}

// words returns every key of every format, by its folded name.
func (l *loader) words() map[string]*word {
	if l.vocabulary != nil {
		return l.vocabulary
	}
	l.vocabulary = map[string]*word{}
	l.learn(reflect.TypeFor[document](), "at the top level")
	evictorHome := "in the args of " + defaultEvictor
	if l.policy.Format == Legacy {
		evictorHome += ", which " + legacyVersion + " lacks: take it out, run reseat convert, and add it to the result"
	}
	l.learn(reflect.TypeFor[evictorArgs](), evictorHome)
	l.learn(reflect.TypeFor[selectorSpec](), "under a labelSelector")
	for _, entry := range l.catalog {
		l.learn(reflect.TypeOf(entry.New()), "in the args of "+entry.Name)
		l.vocabulary[fold(entry.Name)] = &word{name: entry.Name, homes: []string{"under strategies, or as a name in a profile"}, structural: true}
	}
	l.learn(reflect.TypeFor[migrationArgs](), "in the args of "+migrationController)
	for _, w := range []word{
		{name: "nodeFit", homes: []string{"in the args of " + defaultEvictor + " (v1alpha1: directly under params), though reseat checks the fit without it"}, harmless: true},
		{name: "thresholdPriority", homes: []string{"in the args of " + defaultEvictor + ", as priorityThreshold.value"}},
		{name: "thresholdPriorityClassName", homes: []string{"in the args of " + defaultEvictor + ", as priorityThreshold.name"}},
		{name: "includeSoftConstraints", homes: []string{"in the params of " + topologySpread}, harmless: true},
		{name: "params", homes: []string{"under a strategy"}, structural: true},
		{name: "enabled", homes: []string{"under plugins.deschedule or plugins.balance (v1alpha1: under a strategy)"}, structural: true},
	} {
		l.vocabulary[fold(w.name)] = &w
	}
	if l.policy.Format == Legacy {
		for _, name := range legacyEvictorKeys {
			l.vocabulary[fold(name)].homes = []string{"at the top level"}
		}
	}
	for _, name := range []string{"profiles", "strategies", "pluginConfig", "plugins", "args", "deschedule", "balance"} {
		l.vocabulary[fold(name)].structural = true
	}
	return l.vocabulary
}

func (l *loader) learn(t reflect.Type, home string) {
	for t != nodeType && (t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice) {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return
	}
	for _, f := range fieldsOf(t) {
		w := l.vocabulary[fold(f.name)]
		if w == nil {
			w = &word{name: f.name, harmless: f.harmless()}
			l.vocabulary[fold(f.name)] = w
		}
		// Koordinator's copy of a setting is no second home to send people to.
		if !slices.Contains(w.homes, home) && (len(w.homes) == 0 || !strings.HasSuffix(home, migrationController)) {
			w.homes = append(w.homes, home)
		}
		l.learn(f.Type, "under "+f.name)
	}
}

// closest returns the name that a misspelt one most likely stands for, or "".
func closest(typed string, names []string) string {
	typed = fold(typed)
	best, least := "", min(1+len(typed)/5, 4)+1
	for _, name := range names {
		folded := fold(name)
		if abs := max(len(typed)-len(folded), len(folded)-len(typed)); abs >= least {
			continue
		}
		if d := textutil.EditDistance(typed, folded); d < least {
			best, least = name, d
		}
	}
	return best
}
