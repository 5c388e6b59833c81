package cluster_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"reseat.dev/reseat/internal/cluster"
	ct "reseat.dev/reseat/internal/cluster/clustertest"
)

func TestNodeSetsKeepTheirMeaningWhileNodesComeAndGo(t *testing.T) {
	dice, c := rand.New(rand.NewPCG(1, 1)), cluster.New()
	var names []string
	for i := range 200 {
		names = append(names, fmt.Sprintf("n%03d", i))
	}
	var sets []cluster.NodeSet
	var members [][]string
	for range 30 {
		for range 40 {
			if node := ct.Node(names[dice.IntN(len(names))]).Shrunk(); dice.IntN(3) > 0 {
				c.Put(node)
			} else {
				c.Delete(node.Key())
			}
		}
		set, named := c.NewNodeSet(), []string(nil)
		for _, node := range c.Nodes() {
			if dice.IntN(4) == 0 {
				set.Add(node.Index)
				named = append(named, node.Name)
			}
		}
		sets, members = append(sets, set, cluster.NodeSetOf(named...)), append(members, named, named)
	}

	for i, set := range sets {
		renumbered := c.Renumbered(set)
		for _, name := range names {
			want, node := slices.Contains(members[i], name), c.Node(name)
			if set.HasNamed(name) != want || node != nil && renumbered.Has(node.Index) != want {
				t.Fatalf("set %d is wrong about %s", i, name)
			}
		}
		for least := 1; least <= 12; least++ {
			got, _ := set.FirstIn(least, sets[:i]...)
			if want := firstIn(least, members[i], members[:i]); got != want {
				t.Fatalf("the first of set %d that is in %d before it is %q, want %q", i, least, got, want)
			}
		}
	}
}

func firstIn(least int, names []string, others [][]string) string {
	for _, name := range names {
		lacking := slices.DeleteFunc(slices.Clone(others), func(other []string) bool { return slices.Contains(other, name) })
		if len(others)-len(lacking) >= least {
			return name
		}
	}
	return ""
}
