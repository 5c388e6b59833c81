package planner

import (
	"errors"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// NamespaceMode says what a namespace with no annotation means.
type NamespaceMode string

// The namespace modes.
const (
	OptIn  NamespaceMode = "opt-in"
	OptOut NamespaceMode = "opt-out"
)

func (m *NamespaceMode) String() string { return string(*m) }

// Type implements pflag.Value.
func (*NamespaceMode) Type() string { return "mode" }

// Set implements pflag.Value.
func (m *NamespaceMode) Set(text string) error {
	if mode := NamespaceMode(text); mode == OptIn || mode == OptOut {
		*m = mode
		return nil
	}
	return errors.New("use opt-in or opt-out")
}

// Mode is what reseat may do with a namespace's pods.
type Mode uint8

// The modes.
const (
	Off Mode = iota
	DryRun
	Live
)

// ModeOf reads a namespace's annotation. A value that it doesn't know is a no.
func (p *Planner) ModeOf(name string) Mode {
	switch namespace := p.cluster.Namespace(name); {
	case namespace.Name == "" || namespace.Terminating:
		return Off
	case namespace.Marks.Is(cluster.MarkEnabled, "true"):
		return Live
	case namespace.Marks.Is(cluster.MarkEnabled, "dry-run"):
		return DryRun
	case p.config.NamespaceMode == OptOut && !namespace.Marks.Has(cluster.MarkEnabled):
		return Live
	}
	return Off
}

// Eligible implements strategies.Planner. A pod that is not eligible is passed
// over in silence: nobody asked reseat to think about it.
func (r *run) Eligible(pod *cluster.Pod) bool {
	if r.findings != nil && r.patience.lostWith(pod) {
		return false
	}
	mode := r.ModeOf(pod.Namespace)
	if mode == Off || pod.Assumed || pod.Terminating || r.entry.name != move.Requested && !r.inScope(pod) {
		return false
	}
	if r.config.Once && r.entry.Rank() == move.CleanUp && r.Moved(pod) {
		return false
	}
	if mode == DryRun || r.entry.dryRun {
		r.sawDryRun = true
		mode = DryRun
	}
	return r.probing || mode == r.mode
}

func (r *run) inScope(pod *cluster.Pod) bool {
	evictor := &r.entry.profile.Evictor
	if node := r.cluster.Node(pod.Node); node != nil && !r.Sees(node) || node == nil && !r.seesAll() {
		return false
	}
	return r.entry.Covers(pod.Namespace, pod.Labels) && evictor.Namespaces.Allows(pod.Namespace) &&
		(evictor.LabelSelector.Matches(pod.Labels) || forced(pod)) &&
		evictor.NamespaceSelector.Matches(r.cluster.Namespace(pod.Namespace).Labels)
}

// Sees implements strategies.Planner.
func (r *run) Sees(node *cluster.NodeState) bool {
	return r.seesAll() || r.policy.NodeSelector.Matches(node.Labels) && r.entry.profile.NodeSelector.Matches(node.Labels)
}

func (r *run) seesAll() bool {
	return r.policy.NodeSelector.Empty() && r.entry.profile.NodeSelector.Empty()
}
