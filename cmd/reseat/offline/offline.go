// Package offline fills the model from what kubectl get prints.
package offline

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/watchers"
)

// Dump is the objects of one or more files.
type Dump struct {
	Cluster *cluster.Cluster
	// States are the copies of reseat's own ConfigMap, by namespace.
	States map[string]*corev1.ConfigMap
	// ServerMinor is the newest kubelet's minor version, or 0.
	ServerMinor int

	kinds   map[metav1.TypeMeta]watchers.Kind
	seen    map[cluster.Kind]bool
	aliases aliasBudget
}

// New returns an empty Dump.
func New() *Dump {
	d := &Dump{
		Cluster: cluster.New(), States: map[string]*corev1.ConfigMap{},
		kinds: map[metav1.TypeMeta]watchers.Kind{}, seen: map[cluster.Kind]bool{},
	}
	for _, kind := range watchers.Kinds() {
		d.kinds[metav1.TypeMeta{APIVersion: kind.APIVersion(), Kind: string(kind.Name())}] = kind
	}
	return d
}

// Read adds a stream of YAML or JSON documents, each an object or a list. It
// passes over kinds that the model has no use for.
func (d *Dump) Read(r io.Reader) error {
	next := documents(r, &d.aliases)
	for number := 1; ; number++ {
		document, err := next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && string(document) != "null" {
			err = d.add(document, metav1.TypeMeta{}, 0)
		}
		if err != nil {
			return fmt.Errorf("document %d: %w", number, err)
		}
	}
}

// documents returns a function that reads the next document, as JSON.
func documents(r io.Reader, aliases *aliasBudget) func() (json.RawMessage, error) {
	r, _, isJSON := utilyaml.GuessJSONStream(r, 4096)
	if isJSON {
		decoder := json.NewDecoder(r)
		return func() (document json.RawMessage, err error) {
			err = decoder.Decode(&document)
			return document, err
		}
	}
	reader := utilyaml.NewYAMLReader(bufio.NewReader(r))
	return func() (json.RawMessage, error) {
		text, err := reader.Read()
		if err != nil {
			return nil, err
		}
		if err := aliases.spend(text); err != nil {
			return nil, err
		}
		// Of two lists that run into each other, a lenient reading would drop the first in silence.
		document, err := yaml.YAMLToJSONStrict(text)
		if err != nil && strings.Contains(err.Error(), "already set in map") { // the library gives this no type
			return nil, errors.New("it has a key twice: put a line with --- between the output of two commands, or pass each as a file of its own")
		}
		return document, err
	}
}

// envelope is what objects and lists have in common.
type envelope struct {
	metav1.TypeMeta
	Metadata struct{ Namespace, Name string }
	Items    json.RawMessage
}

// add takes an object or a list, from within depth lists. The items of a typed list leave their kind implied.
func (d *Dump) add(text json.RawMessage, implied metav1.TypeMeta, depth int) error {
	var e envelope
	if err := json.Unmarshal(text, &e); err != nil || e.Kind == "" && implied.Kind == "" {
		return errors.New("it is no Kubernetes object: use kubectl get with -o yaml or -o json")
	}
	meta := cmp.Or(e.TypeMeta, implied)
	if itemKind, isList := strings.CutSuffix(meta.Kind, "List"); isList && e.Metadata.Name == "" {
		return d.addList(e.Items, metav1.TypeMeta{APIVersion: meta.APIVersion, Kind: itemKind}, depth+1)
	}
	err := d.addObject(text, meta, &e)
	if err != nil {
		return fmt.Errorf("%s: %w", cluster.Key{Kind: cluster.Kind(meta.Kind), Namespace: e.Metadata.Namespace, Name: e.Metadata.Name}, err)
	}
	return nil
}

func (d *Dump) addList(text json.RawMessage, itemType metav1.TypeMeta, depth int) error {
	if depth > maxListDepth {
		return fmt.Errorf("its lists are nested more than %d deep: put the objects in one List", maxListDepth)
	}
	var items []json.RawMessage
	if len(text) > 0 && json.Unmarshal(text, &items) != nil {
		return errors.New("its items are not a list")
	}
	if kind, wanted := d.kinds[itemType]; wanted {
		d.seen[kind.Name()] = true
	}
	for i, item := range items {
		if err := d.add(item, itemType, depth); err != nil {
			return fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return nil
}

func (d *Dump) addObject(text json.RawMessage, meta metav1.TypeMeta, e *envelope) error {
	if meta.Kind == "ConfigMap" && e.Metadata.Name == state.Name {
		d.States[e.Metadata.Namespace] = &corev1.ConfigMap{}
		return json.Unmarshal(text, d.States[e.Metadata.Namespace])
	}
	kind, wanted := d.kinds[meta]
	switch {
	case !wanted:
		return nil
	case e.Metadata.Name == "":
		return errors.New("it has no name")
	case kind.Name() == cluster.KindPod && e.Metadata.Namespace == "":
		return errors.New("it has no namespace, so it is a manifest and not what kubectl get prints")
	}
	object, err := kind.Shrink(text)
	if err != nil {
		return err
	}
	switch object := object.(type) {
	case *cluster.Pod:
		// Tools that tidy a dump remove the UIDs, by which the planner tells pods apart.
		object.UID = cmp.Or(object.UID, types.UID(object.String()))
	case *cluster.Node:
		d.ServerMinor = max(d.ServerMinor, kubeletMinor(text))
	}
	d.seen[kind.Name()] = true
	d.Cluster.Put(object)
	return nil
}

func kubeletMinor(text json.RawMessage) int {
	var node struct {
		Status struct{ NodeInfo corev1.NodeSystemInfo }
	}
	if json.Unmarshal(text, &node) != nil {
		return 0
	}
	parsed, err := version.ParseGeneric(node.Status.NodeInfo.KubeletVersion)
	if err != nil {
		return 0
	}
	return int(parsed.Minor()) //nolint:gosec // a minor version is small
}
