package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	schedulerKind  = "KubeSchedulerConfiguration"
	schedulerGroup = "kubescheduler.config.k8s.io/"
)

var aSchedulerConfig = target{
	name: schedulerKind, marks: []string{"KubeSchedulerConfig", schedulerGroup},
	shaped: func(n *node) bool {
		return !n.has("kind") && !n.has("apiVersion") && n.get("profiles").contains(isSchedulersKey) || len(n.entries()) == 1 && n.has("percentageOfNodesToScore")
	},
	declared: func(n *node) *node {
		switch kind, config := n.get("kind").value(), n.get("config"); {
		case kind == schedulerKind, kind == "" && strings.HasPrefix(n.get("apiVersion").value(), schedulerGroup):
			return n
		// Talos adds the kind itself.
		case config.is(mapNode) && (kind == "KubeSchedulerConfig" || n.key == "scheduler" && (config.has("profiles") || config.has("percentageOfNodesToScore"))):
			return config
		}
		return nil
	},
}

func isSchedulersKey(n *node) bool {
	return n.key == "schedulerName" || n.key == "scoringStrategy" || n.key == "score" || n.key == "multiPoint" || n.key == "percentageOfNodesToScore"
}

// SchedulerConfig is a KubeSchedulerConfiguration, apart from the file that it was found in.
type SchedulerConfig struct{ root *node }

// FindSchedulerConfig looks for a KubeSchedulerConfiguration wherever Load would look for a policy.
func FindSchedulerConfig(data []byte) (*SchedulerConfig, error) {
	l := &loader{policy: &Policy{}, reported: map[Problem]bool{}}
	found, _ := l.search(data, &aSchedulerConfig)
	if found != nil {
		// These two say nothing of where pods land, and often hold a template's variables.
		found.root.take("clientConnection")
		found.root.take("leaderElection")
		l.screen(found.root)
	}
	switch {
	case l.refused:
		return nil, fmt.Errorf("line %d: %s: %s", l.problems[0].Line, l.problems[0].Message, l.problems[0].Fix)
	case found == nil:
		return nil, errors.New("it has no " + schedulerKind + ": give the file that kube-scheduler's --config names, or one that holds it")
	}
	for _, usual := range []*node{{key: "kind", text: schedulerKind}, {key: "apiVersion", text: schedulerGroup + "v1"}} {
		if usual.kind = scalarNode; found.root.get(usual.key) == nil {
			found.root.children = slices.Insert(found.root.children, 0, usual)
		}
	}
	return &SchedulerConfig{found.root}, nil
}

// Strays returns a warning for each key at the top or in a profile that kube-scheduler doesn't have.
func (c *SchedulerConfig) Strays() (warnings []string) {
	check := func(n *node, known string) {
		for _, entry := range n.entries() {
			if !slices.Contains(strings.Fields(known), entry.key) {
				warnings = append(warnings, fmt.Sprintf("line %d: the unknown key %s is ignored", entry.line, quote(entry.key)))
			}
		}
	}
	check(c.root, "apiVersion kind metadata profiles extenders percentageOfNodesToScore parallelism delayCacheUntilActive podInitialBackoffSeconds "+
		"podMaxBackoffSeconds enableProfiling enableContentionProfiling healthzBindAddress metricsBindAddress")
	for _, profile := range c.root.get("profiles").items() {
		check(profile, "schedulerName percentageOfNodesToScore plugins pluginConfig")
	}
	return warnings
}

// YAML returns the configuration alone. The file around it may hold secrets, as a Talos machine's does.
func (c *SchedulerConfig) YAML() ([]byte, error) { return yaml.Marshal(c.root.asYAML()) }

func (n *node) asYAML() *yaml.Node {
	y := &yaml.Node{Kind: yaml.ScalarNode, Tag: n.tag, Value: n.text}
	switch n.kind {
	case nullNode:
		y.Value = "null"
	case listNode:
		y.Kind = yaml.SequenceNode
	case mapNode:
		y.Kind = yaml.MappingNode
	}
	for _, child := range n.children {
		if n.kind == mapNode {
			y.Content = append(y.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: child.key})
		}
		y.Content = append(y.Content, child.asYAML())
	}
	return y
}

// Explain turns a decoder's complaint about a value's type into one with the file's line, and no Go in it.
func (c *SchedulerConfig) Explain(err error) error {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err
	}
	want, kind := "a number", scalarNode
	switch mismatch.Type.Kind() {
	case reflect.Slice:
		want, kind = "a list", listNode
	case reflect.Struct, reflect.Map:
		want, kind = "a mapping", mapNode
	case reflect.String:
		want = "a string"
	case reflect.Bool:
		want = "true or false"
	}
	// The decoder's path has neither indexes nor map keys, so only its last field is of use.
	key, at := mismatch.Field[strings.LastIndex(mismatch.Field, ".")+1:], c.root
	c.root.contains(func(n *node) bool {
		if n.key != key || n.is(nullNode) {
			return false
		}
		at = n
		return n.kind != kind || kind == scalarNode && (n.tag == "!!str") != (want == "a string")
	})
	if at.is(listNode) && kind != listNode && slices.ContainsFunc(at.children, func(item *node) bool { return item.kind != kind }) {
		key = "each item of " + key
	}
	return fmt.Errorf("line %d: %s must be %s", at.line, key, want)
}
