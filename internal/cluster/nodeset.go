package cluster

import (
	"iter"
	"math"
	"math/bits"
	"slices"
)

// roster is the sorted names of some nodes. It never changes, so a NodeSet keeps
// its meaning while nodes come and go.
type roster struct{ names []string }

// NodeSet is a set of nodes, a bit for each: in a large, even cluster thousands could
// win each move. The zero value is empty. Copies share their members.
type NodeSet struct {
	roster *roster
	words  []uint64
}

const wordBits = 64

func (r *roster) emptySet() NodeSet {
	return NodeSet{r, make([]uint64, (len(r.names)+wordBits-1)/wordBits)}
}

func (c *Cluster) currentRoster() *roster {
	if c.roster == nil {
		c.roster = &roster{make([]string, len(c.sorted))}
		for i, node := range c.sorted {
			c.roster.names[i] = node.Name
		}
	}
	return c.roster
}

// NewNodeSet returns an empty set whose indexes are the nodes' present ones.
func (c *Cluster) NewNodeSet() NodeSet { return c.currentRoster().emptySet() }

// Renumbered returns the set under the nodes' present indexes, less those that are gone.
func (c *Cluster) Renumbered(s NodeSet) NodeSet { return s.under(c.currentRoster()) }

// NodeSetOf returns a set of named nodes, with indexes of its own.
func NodeSetOf(names ...string) NodeSet {
	s := (&roster{slices.Compact(slices.Sorted(slices.Values(names)))}).emptySet()
	for i := range s.roster.names {
		s.Add(i)
	}
	return s
}

func (s NodeSet) under(r *roster) NodeSet {
	if s.roster == r {
		return s
	}
	renumbered := r.emptySet()
	if len(r.names) < len(s.words) { // looking up a few names is cheaper than going through thousands of members
		for i, name := range r.names {
			if s.HasNamed(name) {
				renumbered.Add(i)
			}
		}
		return renumbered
	}
	for i := range s.Indexes() {
		if at, found := slices.BinarySearch(r.names, s.roster.names[i]); found {
			renumbered.Add(at)
		}
	}
	return renumbered
}

// Add puts the node with that index in the set.
func (s NodeSet) Add(index int) { s.words[uint(index)/wordBits] |= 1 << (uint(index) % wordBits) }

// Remove takes the node with that index out of the set.
func (s NodeSet) Remove(index int) { s.words[uint(index)/wordBits] &^= 1 << (uint(index) % wordBits) }

// Has reports whether the node with that index is in the set.
func (s NodeSet) Has(index int) bool {
	word := uint(index) / wordBits
	return word < uint(len(s.words)) && s.words[word]&(1<<(uint(index)%wordBits)) != 0
}

// HasNamed is Has for a set of any age.
func (s NodeSet) HasNamed(name string) bool {
	if s.roster == nil {
		return false
	}
	at, found := slices.BinarySearch(s.roster.names, name)
	return found && s.Has(at)
}

// Empty reports whether the set has no node.
func (s NodeSet) Empty() bool {
	return !slices.ContainsFunc(s.words, func(word uint64) bool { return word != 0 })
}

// Clone returns a set that shares nothing with this one.
func (s NodeSet) Clone() NodeSet { return NodeSet{s.roster, slices.Clone(s.words)} }

// Indexes yields the members' indexes, and so the members by name.
func (s NodeSet) Indexes() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s.words {
			for ; word != 0; word &= word - 1 {
				if !yield(i*wordBits + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// FirstIn returns the first member, by name, that is also in at least so many of
// the other sets, which must be one or more.
func (s NodeSet) FirstIn(least int, others ...NodeSet) (name string, found bool) {
	if s.roster == nil {
		return "", false
	}
	for i, word := range s.roster.overlap(least, others) {
		if word &= s.words[i]; word != 0 {
			return s.roster.names[i*wordBits+bits.TrailingZeros64(word)], true
		}
	}
	return "", false
}

// NodesIn yields, by name, the nodes that are in at least so many of the sets,
// which must be one or more.
func (c *Cluster) NodesIn(least int, sets ...NodeSet) iter.Seq[*NodeState] {
	return func(yield func(*NodeState) bool) {
		for i, word := range c.currentRoster().overlap(least, sets) {
			for ; word != 0; word &= word - 1 {
				if !yield(c.sorted[i*wordBits+bits.TrailingZeros64(word)]) {
					return
				}
			}
		}
	}
}

// overlap yields, word by word, the members of at least so many of the sets.
func (r *roster) overlap(least int, sets []NodeSet) iter.Seq2[int, uint64] {
	return func(yield func(int, uint64) bool) {
		if len(sets) < least {
			return
		}
		alike := make([]NodeSet, len(sets))
		for i, set := range sets {
			alike[i] = set.under(r)
		}
		// within[n] has the members that are in n or more of the sets seen so far.
		within := make([]uint64, least+1)
		for i := range alike[0].words {
			clear(within)
			within[0] = math.MaxUint64
			for _, set := range alike {
				for n := least; n > 0; n-- {
					within[n] |= within[n-1] & set.words[i]
				}
			}
			if !yield(i, within[least]) {
				return
			}
		}
	}
}
