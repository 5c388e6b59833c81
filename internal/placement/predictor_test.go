package placement

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	ct "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
)

const (
	hostname = corev1.LabelHostname
	zone     = corev1.LabelTopologyZone
)

type parts = []ct.Part

// landing is a cluster, a new pod, and where that should land.
type landing struct {
	cluster    parts
	pod        ct.PodBuilder
	config     string
	minor      int
	unreadable []cluster.Kind
	// want is the winners, or a hold as "Reason: part of its detail".
	want string
}

func (l *landing) predictor(t *testing.T) *Predictor {
	t.Helper()
	c := ct.Cluster(l.cluster...)
	for _, kind := range l.unreadable {
		c.SetReadable(kind, false)
	}
	if l.config == "" {
		return New(c, nil, l.minor)
	}
	config, _, err := ParseConfig([]byte(configHeader + l.config))
	if err != nil {
		t.Fatal(err)
	}
	return New(c, config, l.minor)
}

func checkLandings(t *testing.T, cases map[string]landing) {
	t.Helper()
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			p, class := tc.predictor(t), tc.pod.Shrunk().PodClass
			// The second time, every cache and buffer is in use.
			for range 2 {
				got := p.Predict(class, Options{})
				if strings.Contains(tc.want, ": ") || got.Hold != nil {
					checkHold(t, got.Hold, tc.want)
				} else if names(got.Winners) != tc.want {
					t.Errorf("winners are %q, want %q", names(got.Winners), tc.want)
				}
				for _, node := range got.Winners {
					if !p.MightFit(class, node) {
						t.Errorf("MightFit refuses the winner %s", node.Name)
					}
				}
			}
		})
	}
}

// checkHold takes want as "Reason: part of its detail", or "" for no hold.
func checkHold(t *testing.T, hold *move.Hold, want string) {
	t.Helper()
	reason, detail, _ := strings.Cut(want, ": ")
	if hold == nil && want != "" || hold != nil && (string(hold.Reason) != reason || !strings.Contains(hold.Detail, detail)) {
		t.Errorf("hold is %+v, want %q", hold, want)
	}
}

func names(nodes []*cluster.NodeState) string {
	var list []string
	for _, node := range nodes {
		list = append(list, node.Name)
	}
	return strings.Join(list, " ")
}

// ghost is a pod that weighs nothing, so that it tips no resource score.
func ghost(name string) ct.PodBuilder { return ct.Pod(name).Requests("0", "0") }

// load fills a node by the same share of CPU and memory.
func load(node string, percent int) ct.Part {
	return ct.Pod("load-"+node).On(node).Requests(fmt.Sprint(40*percent, "m"), fmt.Sprint(int64(percent)<<33/100))
}

func TestWhatCannotBePredicted(t *testing.T) {
	checkLandings(t, map[string]landing{
		"no nodes": {pod: ct.Pod("web"), want: "NoRoom: no nodes available"},
		"a scheduling gate": {cluster: parts{ct.Node("a")}, want: "Unpredictable: gate", pod: ct.Pod("web").Edit(func(p *corev1.Pod) {
			p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "wait"}}
		})},
		"a resource claim": {cluster: parts{ct.Node("a")}, want: "Unpredictable: resource claim", pod: ct.Pod("web").Edit(func(p *corev1.Pod) {
			p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}}
		})},
		"another scheduler may choose any node that fits": {
			cluster: parts{ct.Nodes("a", "b", "c"), load("a", 50), load("c", 99)}, want: "a b",
			pod: ct.Pod("web").Edit(func(p *corev1.Pod) { p.Spec.SchedulerName = "volcano" }),
		},
	})
}

func TestAPinnedPodMeetsOnlyTheKubelet(t *testing.T) {
	for name, tc := range map[string]struct {
		cluster parts
		hold    string
	}{
		"a cordon doesn't stop it": {parts{ct.Node("a").Cordoned(), load("a", 50)}, ""},
		"NoExecute does":           {parts{ct.Node("a").Taint("k:NoExecute")}, "NoRoom: 1 node(s) had an untolerated NoExecute"},
		"and so does a full node":  {parts{ct.Node("a"), load("a", 99)}, "NoRoom: 1 Insufficient cpu"},
		"its node may be gone":     {nil, "NoRoom: didn't match the requested node name"},
	} {
		t.Run(name, func(t *testing.T) {
			class := *ct.Pod("web").Shrunk().PodClass
			class.PinnedTo = "a"
			got := New(ct.Cluster(append(tc.cluster, ct.Node("b"))...), nil, 0).Predict(&class, Options{})
			if checkHold(t, got.Hold, tc.hold); tc.hold == "" && names(got.Winners) != "a" {
				t.Errorf("winners are %q, want a", names(got.Winners))
			}
		})
	}
}

func TestReservations(t *testing.T) {
	big, port := ct.Pod("big").Requests("3", "1Gi"), ct.Pod("proxy").HostPort(443)
	for name, tc := range map[string]struct {
		reserved        ct.PodBuilder
		on              []string
		pod             ct.PodBuilder
		winners, likely string
		hold            string
	}{
		"room for both changes nothing":              {reserved: ct.Pod("small"), on: []string{"a"}, pod: big, winners: "a", likely: "a"},
		"a winner in doubt is joined by the next":    {reserved: big, on: []string{"a"}, pod: big, winners: "a b", likely: "b"},
		"and that by the one after":                  {reserved: big, on: []string{"a", "b"}, pod: big, winners: "a b c", likely: "c"},
		"a loser in doubt stays one":                 {reserved: big, on: []string{"b"}, pod: big, winners: "a", likely: "a"},
		"a host port is reserved too":                {reserved: port, on: []string{"a"}, pod: port, winners: "a b", likely: "b"},
		"with every node in doubt the pod must wait": {reserved: big, on: []string{"a", "b", "c"}, pod: big, hold: "RoomReserved: 3/3"},
	} {
		t.Run(name, func(t *testing.T) {
			c := ct.Cluster(ct.Nodes("a", "b", "c"), load("b", 10), load("c", 20))
			p, class := New(c, nil, 0), tc.pod.Shrunk().PodClass
			var narrow, wide Reservations
			for _, node := range tc.on {
				narrow.Add(tc.reserved.Shrunk().PodClass, []*cluster.NodeState{c.Node(node)})
			}
			wide.AddWide(tc.reserved.Shrunk().PodClass, c.Renumbered(cluster.NodeSetOf(tc.on...)))
			for kind, reserved := range map[string]*Reservations{"narrow": &narrow, "wide": &wide} {
				got := p.Predict(class, Options{Reserved: reserved})
				if checkHold(t, got.Hold, tc.hold); names(got.Winners) != tc.winners || tc.hold == "" && got.Likely.Name != tc.likely {
					t.Errorf("%s: winners are %q and the likeliest %+v, want %q and %q", kind, names(got.Winners), got.Likely, tc.winners, tc.likely)
				}
			}
		})
	}
}

func TestExplain(t *testing.T) {
	c := ct.Cluster(ct.Node("a").Taint("gpu=yes:NoSchedule"), ct.Nodes("b", "c"), load("b", 50))
	var got []string
	for _, v := range New(c, nil, 0).Predict(ct.Pod("web").Requests("1", "1Gi").Shrunk().PodClass, Options{Explain: true}).Nodes {
		got = append(got, fmt.Sprintf("%s %d %v %s %s", v.Node.Name, v.Total, v.Scores, v.Filter, v.Reason))
	}
	want := []string{
		"c 174 [{NodeResourcesFit 81 1} {NodeResourcesBalancedAllocation 93 1}]  ",
		"b 124 [{NodeResourcesFit 31 1} {NodeResourcesBalancedAllocation 93 1}]  ",
		"a 0 [] TaintToleration node(s) had untolerated taint {gpu: yes}",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("verdicts (-want +got):\n%s", diff)
	}
}

func TestOnePredictorFollowsTheModel(t *testing.T) {
	pod := ct.Pod("web").Prefers("disk", "ssd", 10)
	c := ct.Cluster(ct.Nodes("b", "c"), ghost("old").Of("web").Revision("r0").On("b"))
	p, class := New(c, nil, 0), pod.Shrunk().PodClass
	for _, step := range []struct {
		change ct.Part
		want   string
	}{
		{ct.Objects{}, "b c"},
		{service("app", "web"), "c"},
		{ct.Node("a"), "a c"},
		{withImage(ct.Node("c"), "app:1", 900), "c"},
		{ct.Node("a").Label("disk", "ssd"), "a"},
		{ct.Node("a").Label("disk", "ssd").Cordoned(), "c"},
	} {
		ct.Put(c, step.change)
		if got := names(p.Predict(class, Options{}).Winners); got != step.want {
			t.Errorf("after %v the winners are %q, want %q", step.change.Objects(), got, step.want)
		}
	}
}

func TestSampleSize(t *testing.T) {
	for nodes, want := range map[int]int{50: 100, 200: 100, 500: 230, 1000: 420, 5000: 500, 10000: 500} {
		if got := defaultProfile().sampleSize(nodes); got != want {
			t.Errorf("among %d nodes the scheduler looks for %d, want %d", nodes, got, want)
		}
	}
}

func TestSampling(t *testing.T) {
	// Only n000 is empty, and the rest get fuller in order.
	var fleet parts
	for i := range 200 {
		name := fmt.Sprintf("n%03d", i)
		fleet = append(fleet, ct.Node(name), load(name, min(i, 1)*10+i/4))
	}
	class := ct.Pod("web").Shrunk().PodClass

	got := (&landing{cluster: fleet}).predictor(t).Predict(class, Options{})
	won := 0
	for _, sample := range got.Samples {
		if slices.Equal(slices.Collect(sample.Indexes()), []nodeID{0}) {
			won++
		}
	}
	if len(got.Samples) != 20 || won != 10 || got.Likely.Name != "n000" {
		t.Errorf("n000 wins %d of %d samples and %s is likeliest, want 10 of 20 and n000", won, len(got.Samples), got.Likely.Name)
	}
	if !slices.ContainsFunc(got.Winners, func(n *cluster.NodeState) bool { return n.Name == "n100" }) {
		t.Errorf("the winners %q lack n100, the best of the second half", names(got.Winners))
	}

	got = (&landing{cluster: fleet, config: "percentageOfNodesToScore: 100"}).predictor(t).Predict(class, Options{})
	if got.Samples != nil || names(got.Winners) != "n000" {
		t.Errorf("scoring all nodes gives %d samples and the winners %q, want none and n000", len(got.Samples), names(got.Winners))
	}
}

func TestZonesTakeTurns(t *testing.T) {
	c := ct.Cluster(ct.Node("a").Zone("x"), ct.Node("b").Zone("x"), ct.Node("c").Zone("x"), ct.Node("d").Zone("y"), ct.Nodes("e", "f"))
	if diff := cmp.Diff([]nodeID{0, 3, 4, 1, 5, 2}, zonesInTurn(c.Nodes())); diff != "" {
		t.Errorf("order (-want +got):\n%s", diff)
	}
}
