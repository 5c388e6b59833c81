package strategies

import (
	"fmt"
	"slices"
	"testing"

	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
)

// piled puts that many pods on the nodes a, b, c and so on.
func piled(pod PodBuilder, counts ...int) Objects {
	var objects Objects
	for i, count := range counts {
		node := string(rune('a' + i))
		objects = append(append(objects, Node(node).Shrunk()), pod.Copy(node).Singles(count, node)...)
	}
	return objects
}

// layoutCases map a sentence to a strategy's arguments, a cluster and the pods
// that each node has afterwards.
type layoutCases map[string]struct {
	args    string
	cluster *cluster.Cluster
	want    []int
}

func (cases layoutCases) check(t *testing.T, strategy string) {
	t.Helper()
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			newWilling(t, fmt.Sprintf("%s: {%s}", strategy, tc.args), tc.cluster).run()
			var got []int
			for _, node := range tc.cluster.Nodes() {
				got = append(got, len(node.Pods))
			}
			if !slices.Equal(got, tc.want) {
				t.Errorf("the pods lie %v, want %v", got, tc.want)
			}
		})
	}
}

func TestRebalanceEvensOutLoad(t *testing.T) {
	pod, tiny := Pod("p"), Pod("p").Requests("10m", "128Mi")
	large := func(name string) NodeBuilder { return Node(name).Size("16", "32Gi") }
	managed := Node("b").Label("karpenter.sh/nodepool", "default")
	layoutCases{
		"a pile is spread":                {"", Cluster(piled(pod, 30, 0, 0)), []int{11, 10, 9}},
		"a missing request counts too":    {"", Cluster(piled(Pod("p").Requests("", ""), 30, 0, 0)), []int{11, 10, 9}},
		"a small gap moves nothing":       {"", Cluster(piled(pod, 15, 6)), []int{15, 6}},
		"a second source joins in":        {"", Cluster(piled(pod, 36, 34, 14)), []int{28, 29, 27}},
		"tiny pods on large nodes spread": {"", Cluster(piled(tiny, 36, 0), large("a"), large("b")), []int{19, 17}},
		"a larger node takes more":        {"", Cluster(piled(pod, 30, 0), large("b")), []int{7, 23}},
		"a closed node is no target":      {"", Cluster(piled(pod, 15, 15, 0), Node("c").Taint("gpu:NoSchedule")), []int{15, 15, 0}},
		"a down node keeps its third":     {"", Cluster(piled(pod, 30, 0, 0), Node("c").DownSince(Now)), []int{20, 10, 0}},
		"one huge pod would only swap":    {"", Cluster(piled(Pod("p").Requests("3", ""), 1, 0)), []int{1, 0}},
		"the gaps can be set":             {"startGap: 10, stopGap: 8", Cluster(piled(pod, 15, 6)), []int{12, 9}},
		"an autoscaler's node is skipped": {"skipAutoscaledNodes: true", Cluster(piled(pod, 30, 0), managed), []int{30, 0}},
	}.check(t, "Rebalance")
}

func TestRebalanceTakesThePodsThatCostLeast(t *testing.T) {
	big := func(name string) PodBuilder { return Pod(name).Requests("1", "").On("a") }
	two := Nodes("a", "b")
	moveCases{
		"the fewest evictions": {"", Cluster(two, Pod("small").Singles(10, "a"), big("big")), moves("big to b")},
		"the lowest priority":  {"", Cluster(two, big("dear").Priority(9), big("modest")), moves("modest to b")},
		"no volume":            {"", Cluster(two, big("db").Claim("data"), big("web")), moves("web to b")},
		"a spare replica":      {"", Cluster(Nodes("a", "b", "c"), Node("c").Cordoned(), big("alone"), big("web").Replicas("a", "c")), moves("web-0 to b")},
		"no sibling there":     {"", Cluster(two, big("api").Replicas("a", "a", "b"), big("web")), moves("web to b")},
	}.check(t, "Rebalance")
}

func TestLowUtilizationFillsUnderUsedNodes(t *testing.T) {
	const bounds = "thresholds: {cpu: 20}, targetThresholds: {cpu: 50}"
	pod := Pod("p").Requests("200m", "")
	layoutCases{
		"up to the target, past the threshold": {bounds, Cluster(piled(pod, 18, 18, 0)), []int{13, 13, 10}},
		"and no further than the source needs": {bounds, Cluster(piled(pod, 12, 0)), []int{10, 2}},
		"with no under-used node, nothing":     {bounds, Cluster(piled(pod, 18, 5)), []int{18, 5}},
		"a cordoned node is not under-used":    {bounds, Cluster(piled(pod, 18, 0), Node("b").Cordoned()), []int{18, 0}},
		"numberOfNodes must be exceeded":       {bounds + ", numberOfNodes: 1", Cluster(piled(pod, 18, 0)), []int{18, 0}},
		"a pod that frees nothing stays":       {bounds, Cluster(piled(Pod("p").Requests("", "1Mi"), 3, 0), Pod("huge").On("a").Requests("3", "")), []int{4, 0}},
		"an excluded namespace stays":          {bounds + ", evictableNamespaces: {exclude: [apps]}", Cluster(piled(pod, 18, 0)), []int{18, 0}},
		"a pod too large for all hides no room from the next": {bounds, Cluster(
			Node("a").Size("8", "8Gi"), Node("b"), Node("c").Size("8", "8Gi"),
			Pod("huge").Requests("5", "").On("a"), Pod("large").Requests("3", "").On("a"), Pod("small").Requests("1", "").On("c"),
		), []int{1, 0, 2}},
		"deviations count from the mean": {"useDeviationThresholds: true, thresholds: {cpu: 10}, targetThresholds: {cpu: 10}",
			Cluster(piled(pod, 16, 4)), []int{12, 8}},
	}.check(t, "LowNodeUtilization")
}
