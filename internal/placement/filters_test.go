package placement

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	ct "reseat.dev/reseat/internal/cluster/clustertest"
)

func TestNodeFilters(t *testing.T) {
	freshCordon := ct.Node("a")
	freshCordon.API.Spec.Unschedulable = true
	var eachTainted parts
	for i := range 12 {
		eachTainted = append(eachTainted, ct.Node(fmt.Sprint("n", i)).Taint(fmt.Sprint("k", i, ":NoSchedule")))
	}
	checkLandings(t, map[string]landing{
		"a cordon counts before its taint": {cluster: parts{freshCordon}, pod: ct.Pod("web"), want: "NoRoom: 1 node(s) were unschedulable"},
		"a cordon can be tolerated":        {cluster: parts{ct.Node("a").Cordoned()}, pod: ct.Pod("web").Tolerates(corev1.TaintNodeUnschedulable), want: "a"},
		"every hard taint must be tolerated": {
			cluster: parts{ct.Node("a").Taint("x:NoSchedule"), ct.Node("b").Taint("x:NoSchedule").Taint("y:NoExecute")},
			pod:     ct.Pod("web").Tolerates("x"), want: "a",
		},
		"a selector": {cluster: parts{ct.Node("a"), ct.Node("b").Label("disk", "ssd")}, pod: ct.Pod("web").Selects("disk", "ssd"), want: "b"},
		"each node gives its first refusal, the commonest first": {
			cluster: parts{ct.Node("a").Taint("gpu=yes:NoSchedule"), ct.Nodes("b", "c")}, pod: ct.Pod("web").Selects("disk", "ssd"),
			want: "NoRoom: 0/3 nodes are available: 2 node(s) didn't match Pod's node affinity/selector, 1 node(s) had untolerated taint {gpu: yes}",
		},
		"a long list of reasons is cut": {cluster: eachTainted, pod: ct.Pod("web"), want: "NoRoom: , and 2 more"},
	})
}

func TestPortFilter(t *testing.T) {
	user := func(name, ip string, protocol corev1.Protocol) ct.PodBuilder {
		return ct.Pod(name).On("a").Edit(func(p *corev1.Pod) {
			p.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 443, HostIP: ip, Protocol: protocol}}
		})
	}
	const taken = "NoRoom: (host port 443/TCP)"
	a := ct.Node("a")
	checkLandings(t, map[string]landing{
		"the same port":              {cluster: parts{a, user("old", "", "")}, pod: user("new", "", ""), want: taken},
		"held by a terminating pod":  {cluster: parts{a, user("old", "", "").Terminating()}, pod: user("new", "", ""), want: taken},
		"but not by a finished one":  {cluster: parts{a, user("old", "", "").Phase(corev1.PodFailed)}, pod: user("new", "", ""), want: "a"},
		"another protocol":           {cluster: parts{a, user("old", "", corev1.ProtocolUDP)}, pod: user("new", "", ""), want: "a"},
		"another address":            {cluster: parts{a, user("old", "10.0.0.1", "")}, pod: user("new", "10.0.0.2", ""), want: "a"},
		"all addresses include each": {cluster: parts{a, user("old", "0.0.0.0", "")}, pod: user("new", "10.0.0.2", ""), want: taken},
	})
}

func TestResourceFilter(t *testing.T) {
	cpu := func(amount string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
	}
	starting := func(policy *corev1.ContainerRestartPolicy) ct.PodBuilder {
		return ct.Pod("web").Requests("2", "").Edit(func(p *corev1.Pod) {
			p.Spec.InitContainers = []corev1.Container{{RestartPolicy: policy, Resources: corev1.ResourceRequirements{Requests: cpu("3")}}}
		})
	}
	const noCPU = "NoRoom: 1 Insufficient cpu"
	a := ct.Node("a")
	checkLandings(t, map[string]landing{
		"an exact fit":                       {cluster: parts{a, load("a", 50)}, pod: ct.Pod("web").Requests("2", ""), want: "a"},
		"priority is never counted on":       {cluster: parts{a, load("a", 50)}, pod: ct.Pod("web").Requests("2001m", "").Priority(1000), want: noCPU},
		"every shortage is named":            {cluster: parts{a}, pod: ct.Pod("web").Requests("5", "9Gi"), want: noCPU + ", 1 Insufficient memory"},
		"asking for none of what is overrun": {cluster: parts{a, load("a", 120)}, pod: ghost("web"), want: "a"},
		"pod slots":                          {cluster: parts{ct.Node("a").Has(corev1.ResourcePods, "1"), ghost("old").On("a")}, pod: ghost("web"), want: "NoRoom: Too many pods"},
		"a terminating pod keeps its room":   {cluster: parts{a, ct.Pod("old").Requests("4", "").On("a").Terminating()}, pod: ct.Pod("web"), want: noCPU},
		"an init container runs alone":       {cluster: parts{a}, pod: starting(nil), want: "a"},
		"a sidecar stays":                    {cluster: parts{a}, pod: starting(ptr.To(corev1.ContainerRestartPolicyAlways)), want: noCPU},
		"overhead":                           {cluster: parts{a}, pod: ct.Pod("web").Edit(func(p *corev1.Pod) { p.Spec.Overhead = cpu("4") }), want: noCPU},
		"a pod-level request": {cluster: parts{a}, want: noCPU, pod: ct.Pod("web").Edit(func(p *corev1.Pod) {
			p.Spec.Resources = &corev1.ResourceRequirements{Requests: cpu("5")}
		})},
		"an extended resource": {cluster: parts{a}, pod: ct.Pod("web").Request("example.com/gpu", "1"), want: "NoRoom: Insufficient example.com/gpu"},
		"one that the profile ignores": {
			cluster: parts{a}, pod: ct.Pod("web").Request("example.com/gpu", "1"), want: "a",
			config: argsOf("NodeResourcesFit", "ignoredResourceGroups: [example.com]"),
		},
	})
}

// zoned is a1 and a2 in zone a, and b1 in zone b.
var zoned = ct.Objects{ct.Node("a1").Zone("a").Shrunk(), ct.Node("a2").Zone("a").Shrunk(), ct.Node("b1").Zone("b").Shrunk()}

func TestSpreadFilter(t *testing.T) {
	type constraint = corev1.TopologySpreadConstraint
	web := func(edit func(*constraint)) ct.PodBuilder {
		return ghost("web").Spreads(zone, corev1.DoNotSchedule).Edit(func(p *corev1.Pod) { edit(&p.Spec.TopologySpreadConstraints[0]) })
	}
	plain, even := web(func(*constraint) {}), ghost("web").Replicas("a1", "b1")
	tainted := ct.Node("c1").Zone("c").Taint("x:NoSchedule")
	inA := func(pod ct.PodBuilder) ct.PodBuilder { return pod.Selects(zone, "a") }
	const skewed = "NoRoom: didn't match pod topology spread constraints"
	checkLandings(t, map[string]landing{
		"the emptier zone":                  {cluster: parts{zoned, ghost("web").On("a1")}, pod: plain, want: "b1"},
		"a terminating pod is not counted":  {cluster: parts{zoned, ghost("web").On("a1").Terminating()}, pod: plain, want: "a1 a2 b1"},
		"nor is one in another namespace":   {cluster: parts{zoned, ghost("web").On("a1").In("other")}, pod: plain, want: "a1 a2 b1"},
		"nor one whose node is gone":        {cluster: parts{zoned, ghost("web").On("gone")}, pod: plain, want: "a1 a2 b1"},
		"a node without the key":            {cluster: parts{ct.Node("a")}, pod: plain, want: skewed + " (missing required label)"},
		"a tainted zone holds the minimum":  {cluster: parts{zoned, tainted, even}, pod: plain, want: skewed},
		"unless taints are honoured":        {cluster: parts{zoned, tainted, even}, pod: web(func(c *constraint) { c.NodeTaintsPolicy = ptr.To(corev1.NodeInclusionPolicyHonor) }), want: "a1 a2 b1"},
		"unselected zones are left out":     {cluster: parts{zoned, ghost("web").On("a1")}, pod: inA(web(func(*constraint) {})), want: "a1 a2"},
		"unless affinity is ignored":        {cluster: parts{zoned, ghost("web").On("a1")}, pod: inA(web(func(c *constraint) { c.NodeAffinityPolicy = ptr.To(corev1.NodeInclusionPolicyIgnore) })), want: skewed},
		"too few domains":                   {cluster: parts{zoned, even}, pod: web(func(c *constraint) { c.MinDomains = ptr.To[int32](3) }), want: skewed},
		"an empty selector counts none":     {cluster: parts{zoned, ghost("web").On("a1")}, pod: web(func(c *constraint) { c.LabelSelector = &metav1.LabelSelector{} }), want: "a1 a2 b1"},
		"a pod outside its own selector":    {cluster: parts{zoned, ghost("db").On("a1")}, pod: web(func(c *constraint) { c.LabelSelector = ct.App("db") }), want: "a1 a2 b1"},
		"matchLabelKeys parts the rollouts": {cluster: parts{zoned, ghost("web").Revision("r0").On("a1")}, pod: web(func(c *constraint) { c.MatchLabelKeys = []string{"pod-template-hash"} }), want: "a1 a2 b1"},
	})
}

func TestPodAffinityFilter(t *testing.T) {
	db := func() ct.PodBuilder { return ghost("db").On("a1") }
	everywhere := ghost("web").Needs("db", hostname).Edit(func(p *corev1.Pod) {
		p.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].NamespaceSelector = &metav1.LabelSelector{}
	})
	const lonely = "NoRoom: didn't match pod affinity rules"
	checkLandings(t, map[string]landing{
		"the zone of the pod it needs":       {cluster: parts{zoned, db()}, pod: ghost("web").Needs("db", zone), want: "a1 a2"},
		"that pod is missing":                {cluster: parts{zoned}, pod: ghost("web").Needs("db", zone), want: lonely},
		"or in another namespace":            {cluster: parts{zoned, db().In("other")}, pod: ghost("web").Needs("db", zone), want: lonely},
		"which a namespace selector covers":  {cluster: parts{zoned, db().In("other")}, pod: everywhere, want: "a1"},
		"one pod must match every term":      {cluster: parts{zoned, db(), ghost("cache").On("a1")}, pod: ghost("web").Needs("db", zone).Needs("cache", zone), want: lonely},
		"the first of its kind needs no one": {cluster: parts{zoned, ct.Node("zoneless")}, pod: ghost("web").Needs("web", zone), want: "a1 a2 b1"},
		"a terminating pod pulls it back":    {cluster: parts{zoned, db().Terminating()}, pod: ghost("db").Needs("db", hostname), want: "a1"},
		"a terminating pod bars its zone":    {cluster: parts{zoned, db().Terminating(), ct.Node("zoneless")}, pod: ghost("db").Avoids("db", zone), want: "b1 zoneless"},
		"it avoids every node":               {cluster: parts{ct.Node("a1"), db()}, pod: ghost("web").Avoids("db", hostname), want: "NoRoom: didn't match pod anti-affinity"},
		"a resident avoids it":               {cluster: parts{ct.Node("a1"), db().Avoids("web", hostname)}, pod: ghost("web"), want: "NoRoom: existing pods anti-affinity"},
	})
}
