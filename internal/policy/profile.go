package policy

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

const (
	defaultEvictor      = "DefaultEvictor"
	migrationController = "MigrationController"
)

type profileSpec struct {
	// Name identifies the profile in logs and metrics.
	Name string `json:"name" harmless:"true"`
	// NodeSelector narrows the nodes that this profile's strategies see.
	NodeSelector Selector `json:"nodeSelector" of:"nodes" form:"string"`
	// DryRun reports this profile's moves without making them.
	DryRun bool `json:"dryRun"`
	// MaxPerNode caps this profile's evictions from one node per limitWindow.
	MaxPerNode *int `json:"maxNoOfPodsToEvictPerNode"`
	// MaxPerNamespace caps its evictions in one namespace per limitWindow.
	MaxPerNamespace *int `json:"maxNoOfPodsToEvictPerNamespace"`
	// MaxTotal caps all its evictions per limitWindow.
	MaxTotal *int `json:"maxNoOfPodsToEvictTotal"`
	// LimitWindow is the period of this profile's limits, if that is not the policy's.
	LimitWindow time.Duration `json:"limitWindow"`
	// Windows narrow the times at which this profile's optional moves may start.
	Windows Windows `json:"windows"`
	// PluginConfig holds the arguments of the strategies and the evictor. It enables nothing.
	PluginConfig []pluginConfig `json:"pluginConfig" harmless:"true"`
	// Plugins enables strategies.
	Plugins pluginsSpec `json:"plugins"`
}

type pluginsSpec struct {
	Deschedule        pluginSet `json:"deschedule"`
	Balance           pluginSet `json:"balance"`
	Filter            pluginSet `json:"filter"`
	PreEvictionFilter pluginSet `json:"preevictionfilter"`
	Evict             pluginSet `json:"evict"`
	PreSort           pluginSet `json:"presort"`
	Sort              pluginSet `json:"sort"`
}

type pluginSet struct {
	Enabled  []pluginRef `json:"enabled" bare:"true" harmless:"true"`
	Disabled []pluginRef `json:"disabled"`
}

// pluginRef is a plugin's name, written alone or, as in Koordinator, as {name: ...}.
type pluginRef struct {
	name string
	at   *node
}

type pluginConfig struct {
	Name pluginRef `json:"name"`
	Args *node     `json:"args"`
}

func refersTo(name string) func(pluginRef) bool {
	return func(ref pluginRef) bool { return ref.name == name }
}

func (l *loader) decodePluginRef(ref *pluginRef, n *node) {
	ref.at = n
	if n.is(mapNode) && n.has("name") {
		var entry struct {
			Name pluginRef `json:"name"`
		}
		l.decodeInto(&entry, n, place{name: "a list of plugins"})
		ref.name = entry.Name.name
	} else if l.expect(scalarNode, n, "a plugin's name") {
		ref.name = l.pluginName(strings.TrimSpace(n.text), n)
	}
}

// pluginName corrects the case of a known name.
func (l *loader) pluginName(written string, at *node) string {
	for _, name := range l.pluginNames() {
		if name != written && fold(name) == fold(written) {
			l.warn(at, fmt.Sprintf("%s is read as %s", quote(written), name), "rename it to "+name)
			return name
		}
	}
	return written
}

func (l *loader) pluginNames() []string {
	var names []string
	for _, entry := range l.catalog {
		names = append(names, entry.Name)
	}
	return append(names, defaultEvictor, migrationController)
}

func (c Catalog) entry(name string) (Entry, bool) {
	if i := slices.IndexFunc(c, func(e Entry) bool { return e.Name == name }); i >= 0 {
		return c[i], true
	}
	return Entry{}, false
}

// decodePluginConfig takes the keys beside args for arguments that lost a level of indentation.
func (l *loader) decodePluginConfig(config *pluginConfig, n *node) {
	if !l.expect(mapNode, n, "an entry of pluginConfig") {
		return
	}
	if !n.has("name") {
		l.refuse(n, "an entry of pluginConfig has no name", `write it like "- name: PodLifeTime", with args below it at the same indentation`)
		return
	}
	l.decode(reflect.ValueOf(&config.Name).Elem(), n.take("name"), field{})
	args := n.take("args")
	if args.is(nullNode) || args.refused || !l.expect(mapNode, args, "args") {
		args = &node{kind: mapNode, line: n.line, refused: args != nil && args.refused}
	}
	for _, loose := range n.children {
		if w := l.words()[fold(loose.key)]; w != nil && !w.structural && !loose.is(nullNode) && !loose.refused {
			l.warn(loose, loose.key+" is beside args, and is read as if it were inside", "indent it under args")
		}
		args.children = append(args.children, loose)
	}
	// Koordinator's args may say what they are.
	args.take("apiVersion")
	args.take("kind")
	config.Args = args
}

// unknownPlugin reports a name that reseat has no plugin for.
func (l *loader) unknownPlugin(ref pluginRef, enabled bool) {
	message, fix := "unknown plugin "+quote(ref.name), "remove it; reseat has "+strings.Join(l.pluginNames()[:len(l.catalog)], ", ")
	meant := closest(ref.name, l.pluginNames())
	switch {
	case ref.at == nil || ref.at.contains(func(n *node) bool { return n.refused }):
		return
	case koordinatorOnly[ref.name] != "":
		message, fix = "Koordinator's "+ref.name+" is not supported", koordinatorOnly[ref.name]
	case meant != "":
		fix = "did you mean " + meant + "?"
	}
	// A misspelt name may have cut an enabled plugin off from its arguments.
	l.judge(ref.at, !enabled && meant == "", message, fix)
}

func (l *loader) readProfiles(specs []profileSpec, list *node) {
	for i := range specs {
		spec := &specs[i]
		configs := l.configsByName(spec.PluginConfig, &spec.Plugins)
		profile := Profile{Name: spec.Name, NodeSelector: spec.NodeSelector, DryRun: spec.DryRun, Windows: spec.Windows}
		profile.Limits = Limits{PerNode: spec.MaxPerNode, PerNamespace: spec.MaxPerNamespace, Total: spec.MaxTotal, Window: spec.LimitWindow}
		l.readEvictors(&profile, &spec.Plugins, configs, list.item(i))
		enabled := l.enabledStrategies(&spec.Plugins)
		for _, entry := range l.catalog {
			config, configured := configs[entry.Name]
			ref, on := enabled[entry.Name]
			if on && !configured {
				if l.policy.Format != Koordinator && !l.refused {
					l.warn(ref.at, entry.Name+" has no entry in pluginConfig, and runs with its defaults", fmt.Sprintf(`add "- name: %s" to pluginConfig`, entry.Name))
				}
				config.Args = newMap("", ref.at.line)
			}
			if on {
				profile.Strategies = append(profile.Strategies, l.readStrategy(entry, l.upgradeArgs(entry, config.Args)))
			} else if configured {
				l.checkUnused(entry, config)
			}
		}
		if len(profile.Strategies) == 0 && len(specs) > 1 && !l.refused {
			l.warn(list.item(i), "the profile enables no strategy, and is ignored", "list its strategies under plugins, or remove it")
		}
		l.addProfile(profile, list.item(i))
	}
}

// addProfile keeps a profile that enables something, under a name of its own.
func (l *loader) addProfile(profile Profile, at *node) {
	if len(profile.Strategies) == 0 {
		return
	}
	written := profile.Name
	base := cmp.Or(written, "default")
	if written == "" && l.policy.Format == Koordinator {
		base = "koord-descheduler"
	}
	profile.Name = base
	for i := len(l.policy.Profiles) + 1; slices.ContainsFunc(l.policy.Profiles, func(p Profile) bool { return p.Name == profile.Name }); i++ {
		profile.Name = fmt.Sprintf("%s-%d", base, i)
	}
	if written != "" && written != profile.Name {
		l.warn(at, fmt.Sprintf("another profile is named %s, so this one is called %s", quote(written), quote(profile.Name)), "give it a name of its own")
	}
	l.policy.Profiles = append(l.policy.Profiles, profile)
}

func (l *loader) configsByName(list []pluginConfig, plugins *pluginsSpec) map[string]pluginConfig {
	configs := map[string]pluginConfig{}
	for _, config := range list {
		name := config.Name.name
		first, repeated := configs[name]
		switch {
		case !slices.Contains(l.pluginNames(), name):
			// One that is enabled gets its error there.
			if !slices.ContainsFunc(slices.Concat(plugins.Deschedule.Enabled, plugins.Balance.Enabled), refersTo(name)) {
				l.unknownPlugin(config.Name, false)
			}
		case repeated:
			// Upstream lets the first win. That is safe unless the second adds a restriction.
			adds := slices.ContainsFunc(config.Args.children, func(n *node) bool {
				same := first.Args.get(n.key)
				return same == nil || isEvictor(name) && !same.equal(n)
			})
			l.judge(config.Name.at, !adds, fmt.Sprintf("%s is configured a second time, after line %d", name, first.Name.at.line),
				"merge the two entries, or give each a profile of its own")
		default:
			configs[name] = config
		}
	}
	return configs
}

func isEvictor(name string) bool { return name == defaultEvictor || name == migrationController }

// enabledStrategies finds the strategies that a profile enables, at whichever point.
func (l *loader) enabledStrategies(plugins *pluginsSpec) map[string]pluginRef {
	enabled := map[string]pluginRef{}
	var disabled []pluginRef
	for _, point := range fieldsOf(reflect.TypeFor[pluginsSpec]()) {
		set, _ := reflect.TypeAssert[pluginSet](reflect.ValueOf(*plugins).FieldByIndex(point.Index))
		disabled = append(disabled, set.Disabled...)
		for _, ref := range set.Enabled {
			entry, known := l.catalog.entry(ref.name)
			_, repeated := enabled[ref.name]
			switch {
			case isEvictor(ref.name):
				if point.name == string(Deschedule) || point.name == string(Balance) {
					l.warn(ref.at, ref.name+" is not a strategy, and is ignored under "+point.name, "remove it from this list")
				}
			case !known:
				l.unknownPlugin(ref, true)
			case repeated:
				l.warn(ref.at, ref.name+" is enabled twice, and runs once", "remove one")
			default:
				enabled[ref.name] = ref
				if point.name != string(entry.Point) {
					l.warn(ref.at, fmt.Sprintf("%s is listed under %s, and runs as if it were under %s", ref.name, point.name, entry.Point), fmt.Sprintf("move it to plugins.%s.enabled", entry.Point))
				}
			}
		}
	}
	for _, ref := range disabled {
		_, both := enabled[ref.name]
		switch {
		case l.policy.Format == Koordinator: // it documents that enabled wins
		case both:
			l.warn(ref.at, ref.name+" is both enabled and disabled; upstream would run it, and reseat does not", "remove it from one of the lists")
			delete(enabled, ref.name)
		case isEvictor(ref.name):
			l.warn(ref.at, "disabling "+ref.name+" has no effect", "lift its protections one by one with podProtections.defaultDisabled")
		}
	}
	return enabled
}

// readStrategy decodes an enabled strategy's arguments, and queues their check.
func (l *loader) readStrategy(entry Entry, n *node) Strategy {
	args := entry.New()
	l.decodeInto(args, n, place{name: "the args of " + entry.Name})
	l.checks = append(l.checks, func() { l.check(args, n, entry.Name, l.policy) })
	return Strategy{Name: entry.Name, Args: args}
}

// checkUnused validates arguments that nothing uses, as upstream does, without letting them shape the policy.
func (l *loader) checkUnused(entry Entry, config pluginConfig) {
	if !l.refused { // after an error, it may only seem not to be enabled
		l.warn(config.Name.at, entry.Name+" is configured but not enabled, so it does not run", fmt.Sprintf("list it under plugins.%s.enabled, or remove the entry", entry.Point))
	}
	if len(config.Args.children) == 0 || l.policy.Format == Koordinator {
		return
	}
	args, mentioned := entry.New(), l.policy.source
	n := l.upgradeArgs(entry, config.Args)
	l.decodeInto(args, n, place{name: "the args of " + entry.Name})
	l.check(args, n, entry.Name, &Policy{Metrics: l.policy.Metrics})
	l.policy.source = mentioned
}
