package packing

import (
	"cmp"
	"slices"

	"reseat.dev/reseat/internal/cluster"
)

// workPerTenant is what it costs to size a pod up and perhaps ask the rules about it, in nodes weighed.
const workPerTenant = 8

// option is a node that a pod could have, if that many pods left it.
type option struct {
	node    *cluster.NodeState
	leavers int
	bulk    float64
}

// options ranks the nodes by a first guess at who would have to leave. It doesn't yet ask whether they may.
func (s *Search) options(pod *cluster.Pod, nodes []*cluster.NodeState, allowed func(*cluster.NodeState) bool) (options []option) {
	if s.Movable == nil {
		nodes = nil
		for _, m := range s.log {
			if !slices.Contains(nodes, m.To) {
				nodes = append(nodes, m.To)
			}
		}
	}
	need := s.demand(&pod.Fresh)
	for _, node := range nodes {
		if capacity := s.capacity(node); !capacity.holds(&need) || !allowed(node) {
			continue
		}
		if leavers, enough := s.leavers(pod, node, nil); enough && len(leavers) > 0 {
			o := option{node: node, leavers: len(leavers)}
			for i := range leavers {
				o.bulk += leavers[i].bulk
			}
			options = append(options, o)
		}
	}
	slices.SortStableFunc(options, func(a, b option) int {
		if s.Movable == nil { // redirecting a move costs nothing, so only how hard they are to place counts
			return cmp.Compare(a.bulk/float64(a.leavers), b.bulk/float64(b.leavers))
		}
		return cmp.Or(a.leavers-b.leavers, cmp.Compare(a.bulk, b.bulk))
	})
	return options
}

// tenant is a pod that might make way.
type tenant struct {
	*cluster.Pod
	size size
	bulk float64
}

func (s *Search) displaceable(pod *cluster.Pod) bool {
	if s.Movable != nil {
		return pod.Live() && !pod.Assumed && !pod.BelongsToNode() && s.InScope(pod)
	}
	// The landings that came after a pod's may have counted on its terms.
	return s.moved[pod.UID] != nil && len(pod.Affinity)+len(pod.AntiAffinity)+len(pod.Spread) == 0
}

// leavers picks few pods whose leaving lets the pod onto the node. It passes over those that stay.
func (s *Search) leavers(pod *cluster.Pod, node *cluster.NodeState, staying []*cluster.Pod) (leavers []tenant, enough bool) {
	need, room := s.demand(&pod.Fresh), s.room(node)
	leave := func(t tenant) {
		leavers = append(leavers, t)
		for i, amount := range t.size {
			room[i] += amount
		}
	}
	for _, blocker := range s.Blockers {
		if pod.Node != "" || blocker.Pod.Node == node.Name || !blocker.Blocks(node, s.Cluster.Node(blocker.Pod.Node)) ||
			slices.ContainsFunc(leavers, func(t tenant) bool { return t.Pod == blocker.Pod }) {
			continue
		}
		if !s.displaceable(blocker.Pod) || slices.Contains(staying, blocker.Pod) {
			return nil, false
		}
		amounts := s.demand(&blocker.Pod.Demand)
		leavers = append(leavers, tenant{Pod: blocker.Pod, bulk: s.bulk(&amounts)}) // it frees nothing on this node
	}
	s.Work += len(s.Blockers)
	s.tenants = slices.Grow(s.tenants[:0], len(node.Pods))
	others := s.tenants
	for _, other := range node.Pods {
		free, clashes := s.displaceable(other) && !slices.Contains(staying, other), other.Live() && s.clash(pod, other)
		if !free && clashes {
			return nil, false
		}
		if free {
			t := tenant{Pod: other, size: s.demand(&other.Demand)}
			if t.bulk = s.bulk(&t.size); clashes {
				leave(t)
			} else {
				others = append(others, t)
			}
		}
	}
	for short := room.lacks(&need); short != (size{}); short = room.lacks(&need) {
		s.Work += len(others)
		best := s.mostUseful(others, &short)
		if best < 0 {
			return nil, false
		}
		leave(others[best])
		others = slices.Delete(others, best, best+1)
	}
	return leavers, true
}

// mostUseful returns the pod that frees most of what is short, and of several such the smallest. It returns -1 if none frees any.
func (s *Search) mostUseful(tenants []tenant, short *size) (best int) {
	best, most := -1, 0.0
	for i := range tenants {
		t, use := &tenants[i], 0.0
		for resource, lacking := range short {
			if lacking > 0 {
				use += float64(min(lacking, t.size[resource])) / float64(lacking)
			}
		}
		if use > most || use == most && best >= 0 && cmp.Or(cmp.Compare(t.bulk, tenants[best].bulk), cmp.Compare(t.Name, tenants[best].Name)) < 0 {
			best, most = i, use
		}
	}
	return best
}

// clash reports whether a host port or a required anti-affinity keeps two pods off one node.
func (s *Search) clash(a, b *cluster.Pod) bool {
	for _, port := range a.Ports {
		if slices.ContainsFunc(b.Ports, func(other cluster.HostPort) bool {
			return other.Port == port.Port && other.Protocol == port.Protocol && (other.IP == port.IP || other.IP == "" || port.IP == "")
		}) {
			return true
		}
	}
	avoids := func(pod, other *cluster.Pod) bool {
		return slices.ContainsFunc(pod.AntiAffinity, func(term cluster.Term) bool { return s.Cluster.Matches(&term, other.PodClass) })
	}
	return avoids(a, b) || avoids(b, a)
}

// displace has pods leave the node, lets the pod arrive, and lodges those that left. When one of
// them may not move or finds no place, it tries again without that one.
func (s *Search) displace(pod *cluster.Pod, node *cluster.NodeState, targets []*cluster.NodeState, depth int, arrive func() bool) bool {
	var staying []*cluster.Pod
	if s.Movable != nil { // the pod comes only once they have gone, so none of them can take a place beside it
		s.closed = append(s.closed, node)
		defer func() { s.closed = s.closed[:len(s.closed)-1] }()
	}
	for {
		leavers, enough := s.leavers(pod, node, staying)
		if !enough || s.Work > s.limit {
			return false
		}
		s.Work += len(node.Pods) * workPerTenant
		stuck := slices.IndexFunc(leavers, func(t tenant) bool { return s.Movable != nil && !s.Movable(t.Pod) })
		if stuck < 0 {
			slices.SortStableFunc(leavers, func(a, b tenant) int { return cmp.Compare(b.bulk, a.bulk) })
			if s.attempt(func() bool {
				for i := range leavers {
					s.Cluster.Delete(leavers[i].Key())
				}
				if !arrive() {
					return false
				}
				stuck = slices.IndexFunc(leavers, func(t tenant) bool {
					leaver := cmp.Or(s.moved[t.UID], t.Pod)
					s.Cluster.Put(leaver) // the rules judge a move from where the pod is
					return !s.lodge(leaver, targets, depth)
				})
				return stuck < 0
			}) {
				return true
			}
		}
		if stuck < 0 || s.Movable == nil {
			return false
		}
		staying = append(staying, leavers[stuck].Pod)
	}
}
