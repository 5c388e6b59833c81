package cluster

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// cacheLimit bounds each per-rules cache, for clusters whose pods share nothing.
const cacheLimit = 512

// NodeMatches says of every node whether one set of NodeRules selects and
// tolerates it. It holds until the cluster's NodeEpoch changes.
type NodeMatches struct {
	rules *NodeRules
	// verdicts is filled as nodes are asked about, since most callers stop early.
	verdicts   []verdict
	favourites []*NodeState
	// preferences is nil until it is needed.
	preferences []int64
}

type verdict uint8

const (
	judged verdict = 1 << iota
	selected
	tolerated
)

// NodeMatches returns the cached verdicts for a set of rules.
func (c *Cluster) NodeMatches(rules *NodeRules) *NodeMatches {
	matches := c.nodeMatches[rules]
	if matches == nil {
		if len(c.nodeMatches) >= cacheLimit {
			clear(c.nodeMatches)
		}
		matches = &NodeMatches{rules: rules, verdicts: make([]verdict, len(c.sorted))}
		c.nodeMatches[rules] = matches
	}
	return matches
}

// Admits is NodeMatches.Admits for one who asks about few nodes. It fills no cache for
// rules that only tolerate, which are quick to judge and may be many.
func (c *Cluster) Admits(rules *NodeRules, node *NodeState) bool {
	if rules.Requires() {
		return c.NodeMatches(rules).Admits(node)
	}
	return rules.Barrier(node.Node) == nil
}

// Selects is NodeRules.Selects.
func (a *NodeMatches) Selects(node *NodeState) bool { return a.verdict(node)&selected != 0 }

// Tolerates reports that the node has no NodeRules.Barrier.
func (a *NodeMatches) Tolerates(node *NodeState) bool { return a.verdict(node)&tolerated != 0 }

// Admits reports that the node is both selected and tolerated.
func (a *NodeMatches) Admits(node *NodeState) bool {
	return a.verdict(node) == judged|selected|tolerated
}

func (a *NodeMatches) verdict(node *NodeState) verdict {
	v := &a.verdicts[node.Index]
	if *v == 0 {
		*v = judged
		if a.rules.Selects(node.Node) {
			*v |= selected
		}
		if a.rules.Barrier(node.Node) == nil {
			*v |= tolerated
		}
	}
	return *v
}

// Preferences returns NodeRules.Preference of every node, by index. The result is shared.
func (a *NodeMatches) Preferences(c *Cluster) []int64 {
	if a.preferences == nil {
		a.preferences = make([]int64, len(c.sorted))
		for i, node := range c.sorted {
			a.preferences[i] = a.rules.Preference(node.Node)
		}
	}
	return a.preferences
}

// Favourites returns the admitted nodes that the rules prefer, best first.
func (a *NodeMatches) Favourites(c *Cluster) []*NodeState {
	if a.favourites != nil {
		return a.favourites
	}
	a.favourites = []*NodeState{}
	weights := a.Preferences(c)
	for i, node := range c.sorted {
		if weights[i] > 0 && a.Admits(node) {
			a.favourites = append(a.favourites, node)
		}
	}
	slices.SortStableFunc(a.favourites, func(x, y *NodeState) int { return cmp.Compare(weights[y.Index], weights[x.Index]) })
	return a.favourites
}

// Counts reports whether a spread constraint's node policies include the node.
func (a *NodeMatches) Counts(constraint *Spread, node *NodeState) bool {
	return (!constraint.HonorAffinity || a.Selects(node)) && (!constraint.HonorTaints || a.Tolerates(node))
}

// Domains has the nodes in each domain of a Topology.
type Domains map[Domain][]*NodeState

type domainsKey struct {
	rules                      *NodeRules
	topologyKey                string
	honorAffinity, honorTaints bool
}

// Domains returns the domains that a pod with these rules is spread over. The
// result is shared, and holds until NodeEpoch changes.
func (c *Cluster) Domains(rules *NodeRules, constraint *Spread) Domains {
	key := domainsKey{rules, constraint.TopologyKey, constraint.HonorAffinity && rules.Requires(), constraint.HonorTaints}
	if !key.honorAffinity && !key.honorTaints {
		key.rules = nil
	}
	domains, ok := c.domains[key]
	if ok {
		return domains
	}
	if len(c.domains) >= cacheLimit || key.topologyKey == corev1.LabelHostname && len(c.domains)*len(c.sorted) > 100*cacheLimit {
		clear(c.domains)
	}
	domains = Domains{}
	matches, topology := c.NodeMatches(rules), c.Topology(key.topologyKey)
	for _, node := range c.sorted {
		if domain := topology.Of(node); domain != NoDomain && matches.Counts(constraint, node) {
			domains[domain] = append(domains[domain], node)
		}
	}
	c.domains[key] = domains
	return domains
}
