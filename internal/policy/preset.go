package policy

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Preset names a built-in policy. It implements pflag.Value.
type Preset string

// The presets that code refers to. Each file in the folder presets is one.
const (
	DefaultPreset Preset = "default"
	Homelab       Preset = "homelab"
)

//go:embed presets
var presetFiles embed.FS

// Presets returns their names, sorted.
func Presets() (names []string) {
	files, _ := presetFiles.ReadDir("presets") // the folder is embedded
	for _, file := range files {
		names = append(names, strings.TrimSuffix(file.Name(), ".yaml"))
	}
	return names
}

func (p *Preset) String() string { return string(cmp.Or(*p, DefaultPreset)) }

// Type implements pflag.Value.
func (*Preset) Type() string { return "name" }

// Set implements pflag.Value.
func (p *Preset) Set(name string) error {
	if !slices.Contains(Presets(), name) {
		return fmt.Errorf("use one of %s", strings.Join(Presets(), ", "))
	}
	*p = Preset(name)
	return nil
}

// Policy returns the preset by itself. It panics if the catalog lacks one of its strategies.
func (p Preset) Policy(catalog Catalog) *Policy {
	loaded, problems := Load("the preset "+p.String(), []byte("preset: "+p.String()), catalog)
	if len(problems) > 0 {
		panic(problems[0].String())
	}
	loaded.IsDefault, loaded.Differences = true, nil
	return loaded
}

// Default returns the policy that applies when none is named.
func Default(catalog Catalog) *Policy { return DefaultPreset.Policy(catalog) }

// holdsOnlySettings recognises a document that is a few top-level settings and nothing else. One
// that has a limit is not such a document, because it has always meant a policy with no strategy.
func holdsOnlySettings(n *node) bool {
	settings := fieldsOf(reflect.TypeFor[document]())
	return len(n.entries()) > 0 && !slices.ContainsFunc(n.entries(), func(entry *node) bool {
		return isLimit(entry) || entry.key == "profiles" || entry.key == "strategies" ||
			!slices.ContainsFunc(settings, func(f field) bool { return fold(f.name) == fold(entry.key) })
	})
}

// layOnPreset fills in the document from the preset that it, or the caller, names.
func (l *loader) layOnPreset(root *node, onlySettings bool) {
	preset, named := l.preset, root.take("preset")
	switch {
	case !named.is(nullNode):
		if !l.expect(scalarNode, named, "preset") {
			return
		}
		if err := preset.Set(named.value()); err != nil {
			l.refuse(named, "unknown preset "+quote(named.value()), err.Error())
			return
		}
		if l.preset != DefaultPreset && l.preset != preset {
			l.warn(named, fmt.Sprintf("the policy's preset %s goes before --preset=%s", preset, l.preset), "name a preset in one place")
		}
	case preset == DefaultPreset && !onlySettings:
		return
	}
	if l.policy.Format != Plain || root.has("strategies") {
		l.refuse(cmp.Or(named, root), "only a "+currentVersion+" policy can go on top of a preset", "run reseat convert on it first, or name no preset")
		return
	}
	l.policy.Preset = preset
	text, _ := presetFiles.ReadFile("presets/" + string(preset) + ".yaml") // Set has checked the name
	documents, _ := l.parse(string(text), position{offset: root.line, pinned: true})
	base := documents[0]
	profile := base.get("profiles").item(0)
	for _, key := range []string{"apiVersion", "kind", "profiles"} {
		base.take(key)
	}
	if !root.has("profiles") {
		root.take("profiles")
		root.children = append(root.children, &node{kind: listNode, key: "profiles", line: root.line})
	}
	profiles := root.get("profiles")
	if profiles.kind, profiles.children = listNode, profiles.items(); len(profiles.children) == 0 {
		profiles.children = []*node{newMap("", root.line)}
	}
	for _, own := range profiles.children {
		l.fillProfile(own, profile.clone())
	}
	fill(root, base)
}

// fillProfile gives a profile the preset's plugins, but for those that it disables, and the arguments that it doesn't set.
func (l *loader) fillProfile(own, preset *node) {
	if !own.is(mapNode) {
		return // the decoder says what is wrong with it
	}
	configs := preset.take("pluginConfig").children
	for _, point := range own.get("plugins").entries() {
		for _, disabled := range point.get("disabled").items() {
			// Passing over a misspelt name would leave the strategy running.
			if name := nameOf(disabled); !slices.ContainsFunc(l.pluginNames(), func(known string) bool { return fold(known) == fold(name) }) {
				l.unknownPlugin(pluginRef{name, disabled}, true)
			}
			for _, enabled := range preset.get("plugins").entries() {
				if removeNamed(&enabled.get("enabled").children, disabled) != nil {
					removeNamed(&configs, disabled)
				}
			}
		}
	}
	ownConfigs := own.get("pluginConfig")
	if ownConfigs.is(mapNode) {
		ownConfigs.kind, ownConfigs.children = listNode, ownConfigs.items()
	}
	for _, config := range ownConfigs.items() {
		if base := removeNamed(&configs, config); base != nil {
			if value, isBool := parseBool(config.get("args").get("evictLocalStoragePods").value()); isBool && !value {
				base.get("args").get("podProtections").take("defaultDisabled") // the presets lift nothing else
			}
			reverseProtections(config.get("args").get("podProtections"), base.get("args").get("podProtections"))
			fill(config, base)
		}
	}
	preset.children = append(preset.children, &node{kind: listNode, key: "pluginConfig", line: preset.line, children: configs})
	fill(own, preset)
}

// reverseProtections lets a policy put back a protection that the preset lifts, and lift one that the preset adds.
func reverseProtections(own, preset *node) {
	for list, opposite := range map[string]string{"defaultDisabled": "extraEnabled", "extraEnabled": "defaultDisabled"} {
		if mine, theirs := own.get(list), preset.get(opposite); mine.is(listNode) && theirs != nil {
			mine.children = slices.DeleteFunc(mine.children, func(item *node) bool { return removeNamed(&theirs.children, item) != nil })
		}
	}
}

// addedTo are the lists that a policy adds to. Any other replaces the preset's.
var addedTo = []string{"pluginConfig", "enabled", "defaultDisabled", "extraEnabled"}

// fill gives a mapping the entries of base that it lacks, at every depth.
func fill(own, base *node) {
	if !own.is(mapNode) {
		return
	}
	for _, entry := range base.entries() {
		switch mine := own.get(entry.key); {
		case mine.is(nullNode):
			own.take(entry.key)
			own.children = append(own.children, entry)
		case slices.Contains(addedTo, entry.key):
			items := mine.items()
			for _, item := range items {
				removeNamed(&entry.children, item)
			}
			*mine = node{kind: listNode, key: mine.key, line: mine.line, refused: mine.refused, children: append(items, entry.children...)}
		default:
			fill(mine, entry)
		}
	}
}

func nameOf(n *node) string { return cmp.Or(n.value(), n.get("name").value()) }

// removeNamed removes and returns the item that has the same name as another, or nil.
func removeNamed(items *[]*node, other *node) *node {
	i := slices.IndexFunc(*items, func(item *node) bool { return fold(nameOf(item)) == fold(nameOf(other)) })
	if i < 0 {
		return nil
	}
	removed := (*items)[i]
	*items = slices.Delete(*items, i, i+1)
	return removed
}

// AsPreset returns the preset that means the same as the policy, or else the policy.
func AsPreset(p *Policy, catalog Catalog) *Policy {
	text, _ := Marshal(p, catalog)
	for _, name := range Presets() {
		preset := Preset(name).Policy(catalog)
		if same, err := Marshal(preset, catalog); err == nil && bytes.Equal(text, same) {
			return preset
		}
	}
	return p
}
