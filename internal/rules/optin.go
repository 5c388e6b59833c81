package rules

import (
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// Mode is what reseat may do with a namespace's pods.
type Mode uint8

// The modes.
const (
	Off Mode = iota
	DryRun
	Live
)

// ModeOf reads a namespace's annotation. A value that reseat doesn't know means Off.
func (e *Environment) ModeOf(name string) Mode {
	switch namespace := e.Cluster.Namespace(name); {
	case namespace.Name == "" || namespace.Terminating:
		return Off
	case namespace.Marks.Is(cluster.MarkEnabled, "true"):
		return Live
	case namespace.Marks.Is(cluster.MarkEnabled, "dry-run"):
		return DryRun
	case e.Flags.OptOut && !namespace.Marks.Has(cluster.MarkEnabled):
		return Live
	}
	return Off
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
