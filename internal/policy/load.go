package policy

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
)

const (
	// MaxSize is the size of the largest file that is read, and of the largest ConfigMap.
	MaxSize = 1 << 20
	// maxValues and maxProblems bound the work that a file can cause.
	maxValues   = 20_000
	maxProblems = 100
)

// Load reads a policy in any accepted format, also from inside a ConfigMap or
// Helm values. It returns every problem in the order of the file, which name
// stands for in messages. The policy is nil if any of them is an Error.
func Load(name string, data []byte, catalog Catalog) (*Policy, []Problem) {
	return DefaultPreset.Load(name, data, catalog)
}

// Load is the function Load, for a policy that goes on top of the preset unless it names its own.
// The default preset is the exception: it is under only those policies that ask for it.
func (p Preset) Load(name string, data []byte, catalog Catalog) (*Policy, []Problem) {
	l := &loader{catalog: catalog, preset: cmp.Or(p, DefaultPreset), policy: &Policy{source: source{file: name}}, reported: map[Problem]bool{}}
	if found := l.locate(data); found != nil {
		l.read(found)
	}
	slices.SortStableFunc(l.problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	if l.refused {
		return nil, l.problems
	}
	return l.policy, l.problems
}

// LoadFile is Load for a file. One that cannot be read is an Error.
func (p Preset) LoadFile(path string, catalog Catalog) (*Policy, []Problem) {
	data, err := ReadFile(path)
	if err != nil {
		return nil, []Problem{Unreadable(path, err)}
	}
	return p.Load(path, data, catalog)
}

// Unreadable is the Problem of a policy that could not be fetched.
func Unreadable(name string, err error) Problem {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return Problem{Severity: Error, File: name, Message: "cannot read the policy: " + err.Error(), Fix: "check its name, and that reseat may read it"}
}

// ReadFile reads as much of a file as Load needs to accept or refuse it.
func ReadFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(f, MaxSize+1))
	return data, errors.Join(err, f.Close())
}

// LoadConfigMap is Load for the data of a ConfigMap. It reads one of the
// usual keys, or else the only key.
func (p Preset) LoadConfigMap(name string, data map[string]string, catalog Catalog) (*Policy, []Problem) {
	keys := slices.Sorted(maps.Keys(data))
	if usual := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !slices.Contains(configMapKeys, key) }); len(usual) > 0 {
		keys = usual
	}
	if len(keys) != 1 {
		return nil, []Problem{{Severity: Error, File: name,
			Message: fmt.Sprintf("cannot tell which of the ConfigMap's keys %q holds the policy", keys), Fix: "keep one policy, under the key policy.yaml"}}
	}
	return p.Load(name+"/"+keys[0], []byte(data[keys[0]]), catalog)
}

// loader holds the state of one call to Load.
type loader struct {
	catalog Catalog
	preset  Preset
	policy  *Policy

	problems []Problem
	reported map[Problem]bool
	refused  bool

	expanded   int
	vocabulary map[string]*word
	// checks wait for the whole policy, since they may look at its other parts.
	checks []func()
}

func (l *loader) read(found *located) {
	root, values := found.root, 0
	if root.contains(func(*node) bool { values++; return values > maxValues }) {
		l.refuse(root, fmt.Sprintf("the policy has more than %d values", maxValues), "select pods and namespaces by label in place of long lists")
		return
	}
	if !l.expect(mapNode, root, "the policy") {
		return
	}
	l.screen(root)
	onlySettings := found.chart == nil && holdsOnlySettings(root)
	l.policy.Format = l.format(found)
	l.layOnPreset(root, onlySettings)
	if l.policy.Format == Koordinator {
		l.readKoordinator(root)
	} else {
		if found.chart != nil {
			l.inheritFromChart(root.get("strategies"))
		}
		l.readUpstream(root)
	}
	l.readChart(found.chart)
	for _, check := range l.checks {
		check()
	}
	if len(l.policy.Profiles) == 0 && !l.refused {
		l.warn(root, "the policy enables no strategy, so nothing will move; a chart's default strategies are not added",
			"list strategies under a profile's plugins, or add preset: default to get reseat's")
	}
}

func (l *loader) refuse(at *node, message, fix string) {
	at.refused = true
	l.report(Problem{Severity: Error, Line: at.line, Message: message, Fix: fix})
}

func (l *loader) warn(at *node, message, fix string) {
	l.report(Problem{Severity: Warning, Line: at.line, Message: message, Fix: fix})
}

func (l *loader) differs(how string) { (&Report{policy: l.policy}).Differs(how) }

func (l *loader) report(p Problem) {
	p.File = l.policy.source.file
	firstError := p.Severity == Error && !l.refused
	l.refused = l.refused || firstError
	switch {
	case l.reported[p]: // an anchor brings its mistake to every alias
		return
	case len(l.problems) < maxProblems || firstError:
	case len(l.problems) == maxProblems:
		p.Message, p.Fix = "there are more problems from here on", "fix the others and check again"
	default:
		return
	}
	l.reported[p] = true
	l.problems = append(l.problems, p)
}

// check runs a Check, and reports each finding at the line of its field.
func (l *loader) check(args Args, at *node, owner string, against *Policy) {
	r := Report{policy: against}
	args.Check(&r)
	for _, f := range r.findings {
		n, exact := at.find(f.field)
		switch {
		case n.refused, exact && n != at && n.contains(func(c *node) bool { return c.refused }):
		case f.severity == Error || against == l.policy:
			l.report(Problem{Severity: f.severity, Line: n.line, Message: owner + ": " + f.message, Fix: f.fix})
		}
	}
}

// find follows a dotted path as far as it leads, and says whether that is all the way.
func (n *node) find(path string) (found *node, exact bool) {
	if path == "" {
		return n, true
	}
	if child := n.get(path); child != nil { // a resource's name may have dots
		return child, true
	}
	first, rest, _ := strings.Cut(path, ".")
	child := n.get(first)
	if i, err := strconv.Atoi(first); err == nil && n.is(listNode) && i < len(n.children) {
		child = n.children[i]
	}
	if child == nil {
		return n, false
	}
	return child.find(rest)
}
