// Package report makes the documents that plan and explain print, and writes
// them out as text. Their JSON forms are stable formats: fields may be added,
// and sentences reworded.
package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"reseat.dev/reseat/cmd/reseat/terminal"
	"reseat.dev/reseat/cmd/reseat/whatif"
	"reseat.dev/reseat/controller/planner"
	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/placement"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/triggers"
)

const apiVersion = "reseat.dev/v1"

// Header begins every document.
type Header struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Time       time.Time `json:"time"`
	Source     Source    `json:"source"`
	// Paused says that nothing moves until someone resumes.
	Paused   bool           `json:"paused,omitempty"`
	Warnings []string       `json:"warnings,omitempty"`
	WhatIf   *whatif.Result `json:"whatIf,omitempty"`
}

// Source says what the answer was worked out from.
type Source struct {
	Policy PolicyOrigin `json:"policy"`
	// PolicyName is the file or the ConfigMap that the policy came from.
	PolicyName string `json:"policyName,omitempty"`
	// State is the controller's ConfigMap, as NAMESPACE/NAME, if it has published one.
	State string `json:"state,omitempty"`
	// Flags are those that differ from their defaults.
	Flags map[string]string `json:"flags,omitempty"`
	// Server is the API server, unless the cluster was read from Files.
	Server string   `json:"server,omitempty"`
	Files  []string `json:"files,omitempty"`
	Nodes  int      `json:"nodes"`
	Pods   int      `json:"pods"`
}

// PolicyOrigin is where a policy came from.
type PolicyOrigin string

// The origins.
const (
	BuiltIn   PolicyOrigin = "BuiltIn"
	Published PolicyOrigin = "Published"
	Given     PolicyOrigin = "Given"
)

// Situation is all that a document is made from.
type Situation struct {
	Header
	Cluster    *cluster.Cluster
	Policy     *policy.Policy
	Catalog    policy.Catalog
	Config     planner.Config
	SettleTime time.Duration
	State      state.State
}

// Warnf adds a warning to the header.
func (s *Situation) Warnf(format string, args ...any) {
	s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
}

func (s *Situation) header(kind string) Header {
	h := s.Header
	h.APIVersion, h.Kind, h.Paused, h.Time = apiVersion, kind, s.State.Paused, s.Time.UTC().Truncate(time.Second)
	if warning := placement.VersionWarning(s.Config.ServerMinor); warning != "" {
		h.Warnings = append(slices.Clip(h.Warnings), warning)
	}
	return h
}

// planner returns a planner that remembers what the controller does.
func (s *Situation) planner(settling planner.Settling) *planner.Planner {
	config := s.Config
	config.DryRun = true
	p := planner.New(s.Cluster, s.Policy, config, settling)
	p.Restore(planner.Memory{
		Backoffs: s.State.Backoffs, InFlight: s.State.InFlight, Recent: s.State.Recent, ResumedAt: s.State.ResumedAt, Checkpoint: s.State.Checkpoint,
	}, s.Time)
	return p
}

// plan looks past a pause, since people pause in order to look. The caller must End it.
func (s *Situation) plan() (*planner.Planner, *planner.Plan) {
	p := s.planner(nil)
	if s.State.Paused {
		p.Tracker().Resume() // as resuming would
	}
	return p, p.Plan(s.State.Recent, s.Time)
}

// settling is what a controller that started now would wait for.
func (s *Situation) settling() planner.Settling {
	settling := triggers.NewSettling(s.SettleTime)
	settling.Adopt(s.Cluster, s.Time)
	return func(node *cluster.NodeState) string { return settling.Awaits(s.Cluster, node) }
}

// Short names, because the text is made of little else.
const (
	plain, bold, faint = terminal.Plain, terminal.Bold, terminal.Faint
	good, warn, bad    = terminal.Good, terminal.Warn, terminal.Bad
)

// mostShown is how much of a long list is printed without -o wide.
const mostShown = 5

func (h *Header) write(p *terminal.Printer, wide bool) {
	source := &h.Source
	rows := []terminal.Row{
		{faint.Text("Policy:"), plain.Text(source.policy())},
		{faint.Text("Cluster:"), plain.Textf("%s (%s, %s)", source.Server+strings.Join(source.Files, ", "),
			terminal.Count(source.Nodes, "node"), terminal.Count(source.Pods, "pod"))},
	}
	if h.WhatIf != nil {
		rows = append(rows, whatIfRows(h.WhatIf, wide)...)
	}
	for _, warning := range h.Warnings {
		rows = append(rows, terminal.Row{warn.Text("Warning:"), plain.Text(warning)})
	}
	p.Table(0, rows)
}

func (s *Source) policy() string {
	var text string
	switch s.Policy {
	case Published:
		text = "the controller's, from the ConfigMap " + s.State
	case Given:
		text = s.PolicyName
	case BuiltIn:
		text = "the built-in default (found none that a controller has published)"
	}
	if s.Policy != Published && s.State != "" {
		text += ", and the controller's flags from the ConfigMap " + s.State
	}
	for i, name := range slices.Sorted(maps.Keys(s.Flags)) {
		if i == 0 {
			text += ", with"
		}
		text += fmt.Sprintf(" --%s=%s", name, s.Flags[name])
	}
	return text
}

func whatIfRows(result *whatif.Result, wide bool) []terminal.Row {
	var rows []terminal.Row
	label := faint.Text("What if:")
	add := func(span terminal.Span) { rows, label = append(rows, terminal.Row{label, span}), plain.Text("") }
	for _, change := range result.Changes {
		add(plain.Text(change.Summary))
	}
	var placed, stranded []whatif.Scheduling
	for _, pod := range result.Scheduled {
		if pod.Problem == "" {
			placed = append(placed, pod)
		} else {
			stranded = append(stranded, pod)
		}
	}
	if len(placed) > 0 {
		add(plain.Textf("Kubernetes itself then schedules %s that had no node, or lost it", terminal.Count(len(placed), "pod")))
	}
	if wide {
		for _, pod := range placed {
			add(plain.Textf("%s/%s lands on %s", pod.Namespace, pod.Pod, pod.To))
		}
	}
	shown, hidden := first(stranded, mostShown, wide)
	for _, pod := range shown {
		add(bad.Textf("%s/%s is left without a node: %s", pod.Namespace, pod.Pod, pod.Problem))
	}
	if hidden > 0 {
		add(more(hidden))
	}
	return rows
}

// first cuts a list short, unless the output is wide.
func first[T any](list []T, most int, wide bool) (shown []T, hidden int) {
	if wide || len(list) <= most+1 {
		return list, 0
	}
	return list[:most], len(list) - most
}

func more(hidden int) terminal.Span {
	return faint.Textf("… and %d more (-o wide shows all)", hidden)
}

func orDash(text string) string {
	if text == "" {
		return "-"
	}
	return text
}
