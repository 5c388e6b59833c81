package cluster_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	ct "reseat.dev/reseat/internal/cluster/clustertest"
)

func TestATallyCountsAsThePodsThemselvesDo(t *testing.T) {
	type kind struct {
		revision       string
		serving, going bool
	}
	dice, c := rand.New(rand.NewPCG(1, 2)), ct.Cluster(ct.Nodes("n0", "n1", "n2"))
	kindOf := func(pod *cluster.Pod) kind { return kind{pod.Revision, c.Serving(pod), pod.Terminating} }
	tallied := 0
	for step := range 5000 {
		node := fmt.Sprint("n", dice.IntN(4))
		pod := ct.Pod("web").On(node).Edit(func(p *corev1.Pod) {
			p.Name = fmt.Sprint("web-", dice.IntN(100))
			revision := fmt.Sprint("r", (step+dice.IntN(200))/1000)
			p.Labels["pod-template-hash"], p.OwnerReferences[0].Name = revision, "web-"+revision
		}).Shrunk()
		pod.Ready, pod.Terminating = dice.IntN(20) > 0, dice.IntN(20) == 0
		c.Put(pod)
		switch dice.IntN(60) {
		case 0:
			ct.Put(c, ct.Node(node).DownSince(ct.Now))
		case 1, 2, 3:
			ct.Put(c, ct.Node(node))
		case 4:
			c.Delete(cluster.NodeKey(node))
		case 5, 6, 7:
			c.Delete(pod.Key())
		}
		workload, counts := c.Workload(pod.Workload()), map[kind]int{}
		if workload == nil {
			continue
		}
		for _, pod := range workload.Pods {
			counts[kindOf(pod)]++
		}
		for pod, pods := range c.Tally(workload) {
			counts[kindOf(pod)] -= pods
			tallied += pods - 1
		}
		for kind, off := range counts {
			if off != 0 {
				t.Fatalf("at step %d the tally lacks %d pods like %+v", step, off, kind)
			}
		}
	}
	if tallied == 0 {
		t.Error("no pod ever stood for another")
	}
}
