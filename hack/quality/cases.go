package main

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	ct "reseat.dev/reseat/internal/cluster/clustertest"
)

// amount is millicores, MiB and GPUs.
type amount [3]int64

func (a amount) plus(b amount) amount { return amount{a[0] + b[0], a[1] + b[1], a[2] + b[2]} }

func (a amount) within(b amount) bool { return a[0] <= b[0] && a[1] <= b[1] && a[2] <= b[2] }

// scene is a cluster of single replicas. Its JSON form is what the scenario on the real scheduler reads.
type scene struct {
	Nodes   []node
	Pending []amount
}

type node struct {
	Size amount
	Pods []amount
}

func total(pods []amount) (sum amount) {
	for _, pod := range pods {
		sum = sum.plus(pod)
	}
	return sum
}

func (n *node) used() amount { return total(n.Pods) }

func (n *node) load(pod amount) float64 {
	used := n.used().plus(pod)
	return float64(used[0])/float64(n.Size[0]) + float64(used[1])/float64(n.Size[1])
}

// spread places a pod as the default scheduler would, on the emptiest node that fits it. Failing that it is Pending.
func (s *scene) spread(pod amount) {
	var best *node
	for i := range s.Nodes {
		if n := &s.Nodes[i]; n.used().plus(pod).within(n.Size) && (best == nil || n.load(pod) < best.load(pod)) {
			best = n
		}
	}
	if best == nil {
		s.Pending = append(s.Pending, pod)
	} else {
		best.Pods = append(best.Pods, pod)
	}
}

var (
	usualNode = amount{16_000, 64 << 10}
	usualPods = []amount{{100, 256}, {250, 512}, {250, 2048}, {500, 1024}, {500, 2048}, {500, 4096}, {1000, 2048}, {1000, 4096}, {2000, 4096}, {1000, 8192}}
	largePods = []amount{{6000, 16 << 10}, {8000, 32 << 10}, {4000, 32 << 10}, {12_000, 24 << 10}}
)

func pick[T any](dice *rand.Rand, choices []T) T { return choices[dice.IntN(len(choices))] }

// filled returns a node with as many pods as keep it within a share of its size.
func filled(dice *rand.Rand, share float64) node {
	n, limit := node{Size: usualNode}, amount{int64(share * float64(usualNode[0])), int64(share * float64(usualNode[1]))}
	for pod := pick(dice, usualPods); n.used().plus(pod).within(limit); pod = pick(dice, usualPods) {
		n.Pods = append(n.Pods, pod)
	}
	return n
}

// fragmented has nodes at 78 to 90%, and a large Pending pod for about every fourth of them, up to twenty.
func fragmented(dice *rand.Rand, nodes int) (s scene) {
	for range nodes {
		s.Nodes = append(s.Nodes, filled(dice, 0.78+0.12*dice.Float64()))
	}
	for range min(20, nodes/4) {
		s.spread(pick(dice, largePods))
	}
	return s
}

// sparse has nodes at 20 to 60%.
func sparse(dice *rand.Rand, nodes int) (s scene) {
	for range nodes {
		s.Nodes = append(s.Nodes, filled(dice, 0.2+0.4*dice.Float64()))
	}
	return s
}

// grown has 160 nodes at up to 85%, and 60 empty ones.
func grown(dice *rand.Rand) (s scene) {
	for i := range 220 {
		if s.Nodes = append(s.Nodes, node{Size: usualNode}); i < 160 {
			s.Nodes[i] = filled(dice, 0.85)
		}
	}
	return s
}

// trace is the nodes and pods of the openb trace. A share of a GPU counts as a whole one.
type trace struct{ nodes, pods []amount }

func readTrace(dir string) (t trace, err error) {
	if t.nodes, err = readAmounts(filepath.Join(dir, "openb_node_list_gpu_node.csv")); err == nil {
		t.pods, err = readAmounts(filepath.Join(dir, "openb_pod_list_multigpu50.csv"))
	}
	return t, err
}

func readAmounts(path string) (amounts []amount, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil || len(rows) < 2 || len(rows[0]) <= len(amount{}) {
		return nil, fmt.Errorf("%s is not a list of the trace: %w", path, cmp.Or(err, io.ErrUnexpectedEOF))
	}
	for _, row := range rows[1:] {
		var a amount
		for i := range a {
			if a[i], err = strconv.ParseInt(row[i+1], 10, 64); err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
		}
		amounts = append(amounts, a)
	}
	return amounts, nil
}

// sample spreads pods over some of the nodes until they ask for 80% of the GPUs.
func (t trace) sample(dice *rand.Rand, nodes int) (s scene) {
	var gpus int64
	for range nodes {
		s.Nodes = append(s.Nodes, node{Size: pick(dice, t.nodes)})
		gpus += s.Nodes[len(s.Nodes)-1].Size[2]
	}
	for asked := int64(0); 5*asked < 4*gpus; {
		pod := pick(dice, t.pods)
		if slices.ContainsFunc(s.Nodes, func(n node) bool { return pod.within(n.Size) }) {
			s.spread(pod)
			asked += pod[2]
		}
	}
	return s
}

const gpu corev1.ResourceName = "example.com/gpu"

func (s *scene) model() *cluster.Cluster {
	pod := func(name string, a amount) ct.PodBuilder {
		p := ct.Pod(name).Requests(fmt.Sprint(a[0], "m"), fmt.Sprint(a[1], "Mi"))
		if a[2] > 0 {
			p.Request(gpu, fmt.Sprint(a[2]))
		}
		return p
	}
	c := ct.Cluster()
	for i, n := range s.Nodes {
		name := fmt.Sprintf("n%04d", i)
		ct.Put(c, ct.Node(name).Size(fmt.Sprint(n.Size[0], "m"), fmt.Sprint(n.Size[1], "Mi")).Has(gpu, fmt.Sprint(n.Size[2])))
		for j, a := range n.Pods {
			ct.Put(c, pod(fmt.Sprint(name, "-", j), a).On(name))
		}
	}
	for i, a := range s.Pending {
		ct.Put(c, pod(fmt.Sprintf("pending%03d", i), a).Unschedulable())
	}
	return c
}
