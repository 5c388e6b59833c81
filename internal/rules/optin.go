package rules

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

// of reads a namespace's annotation. A value that reseat doesn't know means Off.
func (m NamespaceMode) of(namespace *cluster.Namespace) Mode {
	switch {
	case namespace.Name == "" || namespace.Terminating:
		return Off
	case namespace.Marks.Is(cluster.MarkEnabled, "true"):
		return Live
	case namespace.Marks.Is(cluster.MarkEnabled, "dry-run"):
		return DryRun
	case m == OptOut && !namespace.Marks.Has(cluster.MarkEnabled):
		return Live
	}
	return Off
}

// ModeOf returns what reseat may do with the pods of a namespace.
func (e *Environment) ModeOf(namespace string) Mode {
	return e.Flags.NamespaceMode.of(e.Cluster.Namespace(namespace))
}

// NotOptedIn says why ModeOf is Off, or returns nil.
func (e *Environment) NotOptedIn(name string) *move.Hold {
	const fix = "run: kubectl annotate --overwrite namespace %s %s=true"
	switch namespace := e.Cluster.Namespace(name); {
	case e.ModeOf(name) != Off:
		return nil
	case namespace.Name == "":
		return move.Holdf(move.NotOptedIn, 0, "reseat has not seen the namespace %s", name)
	case namespace.Terminating:
		return move.Holdf(move.NotOptedIn, 0, "the namespace %s is being deleted", name)
	case namespace.Marks.Has(cluster.MarkEnabled):
		return move.Holdf(move.NotOptedIn, 0, "the namespace %s is annotated %s: %q", name, cluster.MarkEnabled, namespace.Marks[cluster.MarkEnabled]).
			Fixf(fix, name, cluster.MarkEnabled)
	}
	return move.Holdf(move.NotOptedIn, 0, "the namespace %s has not opted in", name).Fixf(fix, name, cluster.MarkEnabled)
}
