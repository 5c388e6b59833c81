package cluster_test

import (
	"testing"

	ct "reseat.dev/reseat/internal/cluster/clustertest"
)

func TestATopologyFollowsTheNodes(t *testing.T) {
	c := ct.Cluster(ct.Node("b").Label("rack", "1"), ct.Node("c").Label("rack", ""), ct.Node("d"))
	for _, step := range []struct {
		name   string
		change func()
	}{
		{"at first", func() {}},
		{"after a node joins", func() { ct.Put(c, ct.Node("a").Label("rack", "2")) }},
		{"after a label changes", func() { ct.Put(c, ct.Node("d").Label("rack", "3")) }},
		{"after a node leaves", func() { c.Delete(c.Node("b").Key()) }},
	} {
		step.change()
		for _, node := range c.Nodes() {
			want, labelled := node.Labels["rack"]
			racks := c.Topology("rack")
			if got, ok := racks.Values[racks.Of(node)], racks.Covers(node.Index); got != want || ok != labelled {
				t.Errorf("%s, %s has %q, %t, want %q, %t", step.name, node.Name, got, ok, want, labelled)
			}
		}
	}
}
