package cluster

import "iter"

// strategies.View embeds Cluster, so these methods were released under these names.

// Admission is NodeMatches.
//
// Deprecated: Use NodeMatches.
type Admission struct{ *NodeMatches }

// Admission is NodeMatches.
//
// Deprecated: Use NodeMatches.
func (c *Cluster) Admission(rules *NodeRules) *Admission { return &Admission{c.NodeMatches(rules)} }

// Sign is Index.
//
// Deprecated: Use Index.
type Sign Index

// Showing is Indexed.
//
// Deprecated: Use Indexed.
func (c *Cluster) Showing(sign Sign) iter.Seq[*Workload] { return c.Indexed(Index(sign)) }

// Brief is NodeSummary.
//
// Deprecated: Use NodeSummary.
type Brief NodeSummary

// Briefs returns a copy of NodeSummaries.
//
// Deprecated: Use NodeSummaries.
func (c *Cluster) Briefs() (briefs []Brief) {
	for _, summary := range c.summaries {
		briefs = append(briefs, Brief(summary))
	}
	return briefs
}
