// Package whatif makes supposed changes to nodes, in the model alone.
package whatif

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/cmd/reseat/terminal"
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/placement"
)

// Changes is the what-if flags, in the order in which they were given.
type Changes struct {
	changes []change
}

// change is one flag's value, already parsed.
type change struct {
	flag, value string
	node        string
	// apply returns a clause that says what it supposed.
	apply func(*world, *cluster.NodeState) (string, error)
}

// option is a pflag.Value that adds to Changes.
type option struct {
	into         *Changes
	flag, syntax string
	parse        func(value string) (change, error)
}

func (*option) String() string { return "" }

func (o *option) Type() string { return o.syntax }

func (o *option) Set(values string) error {
	// No node name, taint or label has a comma.
	for value := range strings.SplitSeq(values, ",") {
		parsed, err := o.parse(value)
		if err == nil && parsed.node == "" {
			err = errors.New("it names no node")
		}
		if err != nil {
			return fmt.Errorf("%w: write %s", err, o.syntax)
		}
		parsed.flag, parsed.value = o.flag, value
		o.into.changes = append(o.into.changes, parsed)
	}
	return nil
}

// Flags are the names of the flags, each of which begins with a node's name.
var Flags = []string{"cordon", "uncordon", "taint", "label", "add-node", "remove-node"}

// AddFlags adds the flags.
func (c *Changes) AddFlags(flags *pflag.FlagSet) {
	add := func(flag, syntax string, parse func(string) (change, error), usage string) {
		flags.Var(&option{c, flag, syntax, parse}, flag, usage)
	}
	add("cordon", "NODE", parseCordon, "what if the node were cordoned")
	add("uncordon", "NODE", parseUncordon, "what if the node were uncordoned")
	add("taint", "NODE:KEY[=VALUE]:EFFECT", parseTaint, "what if the node had this taint; NODE:KEY- takes one away")
	add("label", "NODE:KEY=VALUE", parseLabel, "what if the node had this label; NODE:KEY- takes one away")
	add("add-node", "LIKE[:NAME]", parseAddition, "what if there were one more node, like an existing one")
	add("remove-node", "NODE", parseRemoval, "what if the node were gone, and its pods scheduled anew")
}

// Result is what was supposed, and what Kubernetes itself would make of it. Its
// JSON form is a stable format.
type Result struct {
	Changes []Supposition `json:"changes"`
	// Scheduled are the pods that the changes displace, and the Pending ones that they make room for.
	Scheduled []Scheduling `json:"scheduled"`
}

// Supposition is one change.
type Supposition struct {
	Flag    string `json:"flag"`
	Value   string `json:"value"`
	Summary string `json:"summary"`
}

// Scheduling is the scheduler's answer for one pod.
type Scheduling struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	// From is "" for a pod that was Pending.
	From string `json:"from,omitempty"`
	// To is "" if there is a Problem.
	To      string `json:"to,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// world is a model that is being changed.
type world struct {
	*cluster.Cluster
	now time.Time
	// displaced have lost their node, and are out of the model.
	displaced []*cluster.Pod
}

// Apply changes the model. It returns nil if no flag was given.
func (c *Changes) Apply(model *cluster.Cluster, predictor *placement.Predictor, now time.Time) (*Result, error) {
	if len(c.changes) == 0 {
		return nil, nil
	}
	w, result := &world{Cluster: model, now: now}, &Result{}
	for _, change := range c.changes {
		node := model.Node(change.node)
		if node == nil {
			return nil, fmt.Errorf("--%s %s: %w", change.flag, change.value, NoSuchNode(model, change.node))
		}
		summary, err := change.apply(w, node)
		if err != nil {
			return nil, fmt.Errorf("--%s %s: %w", change.flag, change.value, err)
		}
		result.Changes = append(result.Changes, Supposition{change.flag, change.value, summary})
	}
	result.Scheduled = w.schedule(predictor)
	return result, nil
}

// NoSuchNode is the error for a mistyped node.
func NoSuchNode(model *cluster.Cluster, name string) error {
	names := make([]string, len(model.Nodes()))
	for i, node := range model.Nodes() {
		names[i] = node.Name
	}
	return fmt.Errorf("there is no node %q%s", name, terminal.Suggest(name, names))
}

// edit replaces a node with a changed copy.
func (w *world) edit(node *cluster.NodeState, change func(*cluster.Node)) {
	next := *node.Node
	next.Labels, next.Taints = map[string]string{}, slices.Clone(node.Taints)
	maps.Copy(next.Labels, node.Labels)
	change(&next)
	w.Put(&next)
}

// displace takes pods off a node, as Kubernetes would.
func (w *world) displace(node *cluster.NodeState, goes func(*cluster.Pod) bool) {
	for _, pod := range slices.Clone(node.Pods) {
		if !goes(pod) {
			continue
		}
		w.Delete(pod.Key())
		if pod.Live() && !pod.BelongsToNode() {
			w.displaced = append(w.displaced, pod)
		}
	}
}

// schedule places the displaced and the Pending pods, as the scheduler would before reseat acts.
func (w *world) schedule(predictor *placement.Predictor) []Scheduling {
	pods := w.displaced
	for pod := range w.Unscheduled() {
		if pod.Live() && !pod.Gated {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(a, b *cluster.Pod) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Node, b.Node), a.Created.Compare(b.Created), cmp.Compare(a.String(), b.String()))
	})
	scheduled := []Scheduling{}
	for _, pod := range pods {
		outcome := Scheduling{Namespace: pod.Namespace, Pod: pod.Name, From: pod.Node}
		if pod.Bare() && pod.Node != "" {
			outcome.Problem = "it has no owner, so nothing replaces it"
			scheduled = append(scheduled, outcome)
			continue
		}
		next := &cluster.Pod{PodClass: pod.PodClass, Name: pod.Name, UID: pod.UID + "'", Created: w.now, Phase: corev1.PodPending}
		if pod.Node != "" {
			next.PodClass = w.Replacement(pod)
		}
		switch prediction := predictor.Predict(next.PodClass, placement.Options{}); {
		case prediction.Hold == nil:
			outcome.To = prediction.Likely.Name
			next.Node, next.Started, next.Phase, next.Ready = outcome.To, w.now, corev1.PodRunning, true
		case pod.Node == "":
			continue // it stays Pending, which is no news
		default:
			outcome.Problem = prediction.Hold.Detail
		}
		w.Put(next)
		scheduled = append(scheduled, outcome)
	}
	return scheduled
}
