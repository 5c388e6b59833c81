package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"reseat.dev/reseat/cmd/reseat/terminal"
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// Node says how one node stands, and what the plan has in store for it.
type Node struct {
	Header
	NodeChange
	Taints []string `json:"taints,omitempty"`
	// Settling says what the node is waiting for, if it has just opened.
	Settling  string     `json:"settling,omitempty"`
	Resources []Resource `json:"resources"`
	Leaving   []Move     `json:"leaving"`
	Arriving  []Move     `json:"arriving"`
	Holds     []Hold     `json:"holds"`
	// History has the recorded moves from or to the node, newest first.
	History []move.Record `json:"history,omitempty"`
}

// Resource is how much of one thing a node has, and how much of that is taken.
type Resource struct {
	Name        corev1.ResourceName `json:"name"`
	Capacity    resource.Quantity   `json:"capacity"`
	Allocatable resource.Quantity   `json:"allocatable"`
	Requested   resource.Quantity   `json:"requested"`
	// Counted is what the node's load counts of CPU and memory, if that is not what is requested.
	Counted *resource.Quantity `json:"counted,omitempty"`
	// Measured is nil without a sample.
	Measured *resource.Quantity `json:"measured,omitempty"`
}

// Node explains a node.
func (s *Situation) Node(node *cluster.NodeState) *Node {
	doc := &Node{
		Header:     s.header("NodeExplanation"),
		NodeChange: NodeChange{Name: node.Name, Zone: node.Zone(), Status: statusOf(node), Before: s.loadOf(node)},
		Settling:   s.settling()(node),
	}
	if trouble := s.troubleOf(node); trouble != "" {
		doc.Warnings = append(slices.Clip(doc.Warnings), node.Name+" "+trouble)
	}
	for i := range node.Taints {
		doc.Taints = append(doc.Taints, node.Taints[i].ToString())
	}
	names := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods, corev1.ResourceEphemeralStorage}
	for _, name := range append(names, slices.Sorted(maps.Keys(node.Allocatable.Scalars))...) {
		if node.Allocatable.Get(name) > 0 {
			doc.Resources = append(doc.Resources, Resource{
				Name: name, Capacity: quantity(name, node.Capacity.Get(name)), Allocatable: quantity(name, node.Allocatable.Get(name)),
				Requested: quantity(name, node.Used.Requests.Get(name)), Counted: counted(node, name), Measured: s.measured(node, name),
			})
		}
	}
	doc.History = slices.DeleteFunc(s.Records(), func(r move.Record) bool { return r.From != node.Name && cmp.Or(r.Landed, r.Predicted) != node.Name })
	slices.SortStableFunc(doc.History, func(a, b move.Record) int { return b.Started.Compare(a.Started) })

	_, plan := s.plan()
	defer plan.End()
	doc.After = s.loadOf(node)
	doc.Leaving = slices.DeleteFunc(movesOf(plan.Steps), func(m Move) bool { return m.From != node.Name })
	doc.Arriving = slices.DeleteFunc(movesOf(plan.Steps), func(m Move) bool { return m.To != node.Name })
	doc.Holds = slices.DeleteFunc(holdsOf(plan.Held), func(h Hold) bool { return h.From != node.Name })
	return doc
}

func counted(node *cluster.NodeState, name corev1.ResourceName) *resource.Quantity {
	amount, counts := map[corev1.ResourceName]int64{corev1.ResourceCPU: node.Staying.NonZero.MilliCPU, corev1.ResourceMemory: node.Staying.NonZero.Memory}[name]
	if !counts || amount == node.Used.Requests.Get(name) {
		return nil
	}
	return new(quantity(name, amount))
}

// measured returns what metrics.k8s.io last said, or nil.
func (s *Situation) measured(node *cluster.NodeState, name corev1.ResourceName) *resource.Quantity {
	usage := s.Cluster.Usage("")
	if usage == nil {
		return nil
	}
	sample, sampled := usage.Latest(node.Name)
	amount, measures := map[corev1.ResourceName]int64{corev1.ResourceCPU: sample.MilliCPU, corev1.ResourceMemory: sample.Memory}[name]
	if !sampled || !measures {
		return nil
	}
	return new(quantity(name, amount))
}

func inBytes(name corev1.ResourceName) bool {
	return name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

func quantity(name corev1.ResourceName, amount int64) resource.Quantity {
	switch {
	case name == corev1.ResourceCPU:
		return *resource.NewMilliQuantity(amount, resource.DecimalSI)
	case inBytes(name):
		return *resource.NewQuantity(amount, resource.BinarySI)
	}
	return *resource.NewQuantity(amount, resource.DecimalSI)
}

// WriteText prints the explanation for people.
func (doc *Node) WriteText(p *terminal.Printer, wide bool) {
	doc.write(p, wide)
	p.Heading("Node "+doc.Name, "")
	status, settling := good.Text(doc.Status), plain.Text("no")
	if doc.Status != statusReady {
		status = warn.Text(doc.Status)
	}
	if doc.Settling != "" {
		settling = warn.Text("yes, so optional moves to it wait: " + doc.Settling)
	}
	facts := []terminal.Row{
		{faint.Text("Status:"), status},
		{faint.Text("Settling:"), settling},
		{faint.Text("Zone:"), plain.Text(orDash(doc.Zone))},
		{faint.Text("Taints:"), plain.Text(orDash(strings.Join(doc.Taints, ", ")))},
		{faint.Text("Load now:"), terminal.Bar(doc.Before.Load)},
		{faint.Text("After the plan:"), terminal.Bar(doc.After.Load)},
	}
	if doc.Before.Measured != nil {
		facts = append(facts, terminal.Row{faint.Text("Measured now:"), measuredBar(&doc.Before)}, terminal.Row{faint.Text("After the plan:"), measuredBar(&doc.After)})
	}
	p.Table(2, facts)

	p.Line()
	rows := []terminal.Row{terminal.Header("RESOURCE", "CAPACITY", "ALLOCATABLE", "REQUESTED", "MEASURED")}
	for i := range doc.Resources {
		r := &doc.Resources[i]
		rows = append(rows, terminal.Row{plain.Text(string(r.Name)), plain.Text(r.amount(&r.Capacity)), plain.Text(r.amount(&r.Allocatable)), r.part(&r.Requested), r.part(r.Measured)})
	}
	p.Table(2, rows)
	doc.writeCounted(p)

	if len(doc.Leaving)+len(doc.Arriving) == 0 {
		p.Heading("No pod would leave or arrive", "")
	}
	for i, moves := range [][]Move{doc.Leaving, doc.Arriving} {
		if len(moves) > 0 {
			p.Heading(terminal.Count(len(moves), "pod")+" would "+[]string{"leave", "arrive"}[i], "")
			writeMoveTable(p, 2, moves, wide)
		}
	}
	writeHolds(p, doc.Holds, wide)
	doc.writeHistory(p, wide)
}

// writeCounted explains a load that differs from the requests in the table.
func (doc *Node) writeCounted(p *terminal.Printer) {
	var amounts []string
	for i := range doc.Resources {
		if r := &doc.Resources[i]; r.Counted != nil {
			amounts = append(amounts, fmt.Sprintf("%s %s (%s)", r.Name, r.amount(r.Counted), r.share(r.Counted)))
		}
	}
	if len(amounts) > 0 {
		p.Line()
		p.Line(plain.Text("  The load counts " + strings.Join(amounts, " and ") + "."))
		p.Line(faint.Text("  Like the scheduler, it assumes 100m and 200Mi for a container that requests none. It leaves out pods that are stopping."))
	}
}

func (r *Resource) share(q *resource.Quantity) string {
	return percent(q.AsApproximateFloat64() / r.Allocatable.AsApproximateFloat64())
}

// amount rounds bytes to mebibytes, as kubectl top does.
func (r *Resource) amount(q *resource.Quantity) string {
	const mebibyte = 1 << 20
	if bytes := q.Value(); inBytes(r.Name) && bytes > mebibyte {
		return resource.NewQuantity(bytes-bytes%mebibyte, resource.BinarySI).String()
	}
	return q.String()
}

func (r *Resource) part(q *resource.Quantity) terminal.Span {
	if q == nil {
		return faint.Text("-")
	}
	return plain.Textf("%s (%s)", r.amount(q), r.share(q))
}

func (doc *Node) writeHistory(p *terminal.Printer, wide bool) {
	if len(doc.History) == 0 {
		return
	}
	p.Heading("Recent moves", "")
	shown, hidden := first(doc.History, 2*mostShown, wide)
	rows := []terminal.Row{terminal.Header("AGE", "POD", "FROM", "TO", "STRATEGY", "OUTCOME")}
	for i := range shown {
		r := &shown[i]
		rows = append(rows, terminal.Row{
			plain.Text(span(seconds(doc.Time.Sub(r.Started)))), plain.Text(r.Namespace + "/" + r.Pod), plain.Text(orDash(r.From)),
			plain.Text(orDash(cmp.Or(r.Landed, r.Predicted))), plain.Text(r.Strategy), plain.Text(cmp.Or(string(r.Outcome), "in flight")),
		})
	}
	if hidden > 0 {
		rows = append(rows, terminal.Row{more(hidden)})
	}
	p.Table(2, rows)
}
