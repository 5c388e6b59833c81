package policy

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/selection"
)

// Marshal writes a policy in the plain format. Policies that mean the same
// give the same text, and Load reads that text back to the same meaning.
func Marshal(p *Policy, catalog Catalog) ([]byte, error) {
	doc := document{
		NodeSelector: p.NodeSelector, MaxPerNode: p.Limits.PerNode, MaxPerNamespace: p.Limits.PerNamespace, MaxTotal: p.Limits.Total,
		LimitWindow: p.Limits.Window, DryRun: p.DryRun, GracePeriodSeconds: p.GracePeriodSeconds, FailureEvents: p.FailureEvents,
		EvictWithoutRoom: p.EvictWithoutRoom, AllowOtherArchitectures: p.AllowOtherArchitectures,
		Windows: p.Windows, WindowsHoldRequiredMoves: p.WindowsHoldRequiredMoves,
	}
	if p.Metrics.Kubernetes {
		doc.MetricsProviders = append(doc.MetricsProviders, providerSpec{Source: KubernetesMetrics})
	}
	if p.Metrics.Prometheus != nil {
		doc.MetricsProviders = append(doc.MetricsProviders, providerSpec{PrometheusMetrics, p.Metrics.Prometheus})
	}
	root, profiles := encode(reflect.ValueOf(doc), field{}), &yaml.Node{Kind: yaml.SequenceNode}
	for i := range p.Profiles {
		profiles.Content = append(profiles.Content, encodeProfile(&p.Profiles[i], catalog))
	}
	root.Content = slices.Concat([]*yaml.Node{text("apiVersion"), text(currentVersion), text("kind"), text(policyKind)}, root.Content, []*yaml.Node{text("profiles"), profiles})

	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(root); err != nil {
		return nil, fmt.Errorf("writing the policy: %w", err)
	}
	if err := encoder.Close(); err != nil {
		return nil, fmt.Errorf("writing the policy: %w", err)
	}
	return out.Bytes(), nil
}

func encodeProfile(p *Profile, catalog Catalog) *yaml.Node {
	configs := &yaml.Node{Kind: yaml.SequenceNode}
	configure := func(name string, args Args) {
		entry := &yaml.Node{Kind: yaml.MappingNode}
		put(entry, "name", text(name))
		put(entry, "args", encode(reflect.ValueOf(args).Elem(), field{}))
		configs.Content = append(configs.Content, entry)
	}
	configure(defaultEvictor, p.Evictor.args())
	var plugins pluginsSpec
	for _, s := range p.Strategies {
		configure(s.Name, s.Args)
		set := &plugins.Deschedule
		if entry, _ := catalog.entry(s.Name); entry.Point == Balance {
			set = &plugins.Balance
		}
		set.Enabled = append(set.Enabled, pluginRef{name: s.Name})
	}
	profile := encode(reflect.ValueOf(profileSpec{
		Name: p.Name, NodeSelector: p.NodeSelector, DryRun: p.DryRun, Windows: p.Windows,
		MaxPerNode: p.Limits.PerNode, MaxPerNamespace: p.Limits.PerNamespace, MaxTotal: p.Limits.Total, LimitWindow: p.Limits.Window,
	}), field{})
	put(profile, "pluginConfig", configs)
	put(profile, "plugins", encode(reflect.ValueOf(plugins), field{}))
	return profile
}

// args returns the arguments of DefaultEvictor that give this evictor.
func (e *Evictor) args() *evictorArgs {
	a := &evictorArgs{NamespaceLabelSelector: e.NamespaceSelector, MinReplicas: e.MinReplicas, MinPodAge: e.MinPodAge, MigrationLimits: e.Migration}
	a.evictorSwitches = evictorSwitches{Scope: e.Scope, NodeFit: e.NodeFit, NodeSelector: e.TargetNodes, PriorityThreshold: e.PriorityThreshold}
	a.NodeFiles, a.SpreadCriticalPods, a.RemoveProtectedFailedPods = e.NodeFiles, e.SpreadCriticalPods, e.RemoveProtectedFailedPods
	if e.EvictionPolicy != Eviction {
		a.EvictionPolicy = e.EvictionPolicy
	}
	if e.NoEvictionMandatory {
		a.NoEvictionPolicy = "Mandatory"
	}
	protect, spec := e.Protect, &a.PodProtections
	if !protect.EmptyDir && !protect.HostPath {
		protect.EmptyDir, protect.HostPath = true, true
		spec.DefaultDisabled = []string{"PodsWithLocalStorage"}
	}
	spec.DefaultDisabled = append(spec.DefaultDisabled, namesWhere(protect.byDefault(), false)...)
	spec.ExtraEnabled = namesWhere(protect.extra(), true)
	classes := &spec.Config.PodsWithPVC.ProtectedStorageClasses
	for _, name := range protect.StorageClasses {
		*classes = append(*classes, storageClassSpec{name})
	}
	return a
}

func namesWhere(protections map[string]*bool, on bool) []string {
	maps.DeleteFunc(protections, func(_ string, value *bool) bool { return *value != on })
	return slices.Sorted(maps.Keys(protections))
}

// put adds an entry to a mapping, unless its value is an empty mapping.
func put(mapping *yaml.Node, key string, value *yaml.Node) {
	if value.Kind != yaml.MappingNode || len(value.Content) > 0 {
		mapping.Content = append(mapping.Content, text(key), value)
	}
}

// encode is the reverse of decode.
func encode(v reflect.Value, f field) *yaml.Node {
	switch value := v.Interface().(type) {
	case Selector:
		return encodeSelector(value, f)
	case pluginRef:
		return text(value.name)
	case time.Duration:
		return text(FormatDuration(value))
	case Replicas:
		if value.unit == countOfReplicas {
			return literal(value.String())
		}
		return text(value.String())
	case Window: // midnight is a zero value, and must be written all the same
		return &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{
			text("days"), text(value.Days.String()), text("start"), text(value.Start.String()),
			text("end"), text(value.End.String()), text("timeZone"), text(value.TimeZone.String()),
		}}
	}
	return encodeByKind(v, f)
}

func encodeByKind(v reflect.Value, f field) *yaml.Node {
	n := &yaml.Node{Kind: yaml.MappingNode}
	switch v.Kind() {
	case reflect.Pointer:
		return encode(v.Elem(), f)
	case reflect.Struct:
		defaults := newDefault(v.Type()).Elem()
		for _, f := range fieldsOf(v.Type()) {
			if value := v.FieldByIndex(f.Index); !value.IsZero() || !defaults.FieldByIndex(f.Index).IsZero() {
				put(n, f.name, encode(value, f))
			}
		}
	case reflect.Slice:
		n.Kind = yaml.SequenceNode
		for _, item := range v.Seq2() {
			n.Content = append(n.Content, encode(item, f))
		}
	case reflect.Map:
		for _, key := range slices.SortedFunc(v.Seq(), func(a, b reflect.Value) int { return cmp.Compare(a.String(), b.String()) }) {
			put(n, key.String(), encode(v.MapIndex(key), f))
		}
	case reflect.String:
		return text(v.String())
	case reflect.Float64:
		return literal(strconv.FormatFloat(v.Float(), 'f', -1, 64))
	default:
		return literal(fmt.Sprint(v.Interface()))
	}
	return n
}

// encodeSelector writes the form that upstream expects for the field. Only a string can compare numbers.
func encodeSelector(s Selector, f field) *yaml.Node {
	operators := map[selection.Operator]string{
		selection.Equals: "In", selection.In: "In", selection.NotEquals: "NotIn", selection.NotIn: "NotIn",
		selection.Exists: "Exists", selection.DoesNotExist: "DoesNotExist",
	}
	spec := selectorSpec{MatchLabels: map[string]string{}}
	for _, r := range s.requirements {
		switch values := r.Values().List(); {
		case f.Tag.Get("form") == "string", operators[r.Operator()] == "":
			return text(s.String())
		case r.Operator() == selection.Equals:
			spec.MatchLabels[r.Key()] = values[0]
		default:
			spec.MatchExpressions = append(spec.MatchExpressions, expressionSpec{r.Key(), operators[r.Operator()], append([]string(nil), values...)})
		}
	}
	return encode(reflect.ValueOf(spec), field{})
}

func literal(s string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: s} }

var needsNoQuotes = regexp.MustCompile(`^([A-Za-z][\w./=,-]*|\d[\dhm]*[hms])$`)

// text quotes whatever a YAML 1.1 parser, such as Kubernetes', might take for another type.
func text(s string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s}
	if _, isBool := parseBool(s); isBool || !needsNoQuotes.MatchString(s) {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}
