package planner

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/internal/policy/policytest"
	"reseat.dev/reseat/strategies"
)

// ruleCases map a sentence to a policy, a cluster and a text in what is decided.
// With no policy the default applies. Each move reads "web to b", each hold
// "web: Reason: detail; fix", and no decision at all "nothing".
type ruleCases map[string]struct {
	policy  []string
	cluster *cluster.Cluster
	want    string
}

func (cases ruleCases) check(t *testing.T) {
	t.Helper()
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			p := policy.Default(strategies.Catalog)
			if tc.policy != nil {
				p = policytest.Enabling(t, strategies.Catalog, tc.policy...)
			}
			if got := decided(New(tc.cluster, p, DefaultConfig(), nil)); !strings.Contains(got, tc.want) {
				t.Errorf("decided:\n%s\nwant: %s", got, tc.want)
			}
		})
	}
}

func decided(p *Planner) string {
	session := p.Begin(Now)
	defer session.End()
	decision := session.Exhaust()
	var lines []string
	for _, m := range slices.Concat(decision.Moves, decision.Rehearsed) {
		lines = append(lines, m.Pod.Name+" to "+m.To)
	}
	for _, held := range decision.Held {
		lines = append(lines, fmt.Sprintf("%s: %s: %s; %s", held.Pod.Name, held.Reason, held.Detail, held.Fix))
	}
	if len(lines) == 0 {
		return "nothing"
	}
	return strings.Join(lines, "\n")
}

// taintsWith is the taints strategy, with more of a policy.
func taintsWith(more ...string) []string { return append(more, "RemovePodsViolatingNodeTaints") }

// retiring is a cluster whose node a has a taint, and whose node b is free.
func retiring(parts ...Part) *cluster.Cluster {
	return Cluster(append([]Part{Node("a").Taint("retired:NoSchedule"), Node("b")}, parts...)...)
}

func webPod() PodBuilder { return Pod("web").On("a") }

func TestOnlyPodsThatOptedInAreConsidered(t *testing.T) {
	ruleCases{
		"opted in":              {nil, retiring(webPod()), "web to b"},
		"not annotated":         {nil, retiring(webPod(), NamespaceWith(Namespace)), "nothing"},
		"a value that is not":   {nil, retiring(webPod(), NamespaceWith(Namespace, cluster.MarkEnabled, "yes")), "nothing"},
		"a namespace not seen":  {nil, retiring(webPod().In("new")), "nothing"},
		"outside nodeSelector":  {taintsWith("nodeSelector: pool=x"), retiring(webPod()), "nothing"},
		"outside labelSelector": {taintsWith("DefaultEvictor: {labelSelector: {matchLabels: {app: db}}}"), retiring(webPod()), "nothing"},
	}.check(t)
}

func TestOptOutTakesEveryNamespaceThatDoesNotObject(t *testing.T) {
	config := DefaultConfig()
	config.NamespaceMode = OptOut
	c := retiring(NamespaceWith("plain"), NamespaceWith("no", cluster.MarkEnabled, "false"), Pod("x").On("a").In("plain"), Pod("y").On("a").In("no"))
	if got := decided(New(c, policy.Default(strategies.Catalog), config, nil)); got != "x to b" {
		t.Errorf("decided %q", got)
	}
}

func TestProtectedPodsStay(t *testing.T) {
	emptyDir := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	hostPath := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}}
	onDelete := webPod().OwnedBy(cluster.KindStatefulSet, "web").Label("controller-revision-hash", "old").Replicas("a")
	onDelete[0].(*cluster.Owner).OnDelete, onDelete[0].(*cluster.Owner).UpdateRevision = true, "new"
	evictor := func(args string) []string { return taintsWith("DefaultEvictor: {" + args + "}") }
	ruleCases{
		"by its own annotation":      {nil, retiring(webPod().Annotate(cluster.MarkEnabled, "False")), "Protected: it is annotated reseat.dev/enabled"},
		"by Karpenter's":             {nil, retiring(webPod().Annotate(cluster.MarkDoNotDisrupt, "true")), "Protected"},
		"by Karpenter's, for a time": {nil, retiring(webPod().Annotate(cluster.MarkDoNotDisrupt, "2h")), "Protected"},
		"which runs out":             {nil, retiring(webPod().Annotate(cluster.MarkDoNotDisrupt, "1h")), "web to b"},
		"by the autoscaler's":        {nil, retiring(webPod().Annotate(cluster.MarkSafeToEvict, "false")), "Protected"},
		"by evict: false":            {nil, retiring(webPod().Annotate(cluster.MarkEvict, "false")), "Protected"},
		"by the top eviction cost":   {nil, retiring(webPod().Annotate(cluster.MarkEvictionCost, "2147483647")), "Protected"},
		"a static pod, even forced":  {nil, retiring(webPod().Annotate(corev1.MirrorPodAnnotationKey, "x").Annotate(cluster.MarkEvict, "")), "static pod"},
		"an out-of-date OnDelete":    {nil, retiring(onDelete), "would upgrade it"},
		"a bare pod":                 {nil, retiring(webPod().Bare()), "no owner"},
		"a DaemonSet's pod":          {nil, retiring(webPod().OwnedBy(cluster.KindDaemonSet, "web")), "DaemonSet"},
		"a critical pod":             {nil, retiring(webPod().Priority(2_000_000_000)), "system-critical"},
		"unless it is forced":        {nil, retiring(webPod().Priority(2_000_000_000).Annotate(cluster.MarkEvict, "true")), "web to b"},
		"a hostPath":                 {nil, retiring(webPod().Volume(hostPath)), "hostPath volume /data"},
		"also with that lifted":      {evictor("evictLocalStoragePods: true"), retiring(webPod().Volume(hostPath)), "VolumeBound"},
		"by default no emptyDir":     {nil, retiring(webPod().Volume(emptyDir)), "web to b"},
		"but upstream's does":        {taintsWith(), retiring(webPod().Volume(emptyDir)), "emptyDir"},
		"a claim, if asked":          {evictor("ignorePvcPods: true"), retiring(webPod().Claim("data")), "Protected: it has the volume claim data"},
		"no budget, if asked":        {evictor("ignorePodsWithoutPDB: true"), retiring(webPod()), "no PodDisruptionBudget"},
		"at the priority threshold":  {evictor("priorityThreshold: {value: 5}"), retiring(webPod().Priority(5)), "threshold of 5"},
		"a class that is missing":    {evictor("priorityThreshold: {name: gold}"), retiring(webPod()), "PriorityClass gold"},
		"too few replicas":           {evictor("minReplicas: 2"), retiring(webPod()), "minReplicas is 2"},
		"too young":                  {evictor("minPodAge: 2h"), retiring(webPod()), "minPodAge"},
		"a mandatory preference":     {evictor("noEvictionPolicy: Mandatory"), retiring(webPod().Annotate(cluster.MarkPreferNoEviction, "")), "Protected"},
	}.check(t)
}

func TestOptionalMovesLeaveWhatIsNotSteady(t *testing.T) {
	web, two := func() PodBuilder { return Pod("web") }, Nodes("a", "b")
	drained := Objects{Node("c").Cordoned().Shrunk()}
	shared := Budget("tier", "web", policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: 1})
	ruleCases{
		"a steady workload moves": {nil, Cluster(two, web().Replicas("a", "a")), "web-0 to b"},
		"a Job's pod":             {nil, Cluster(two, web().OwnedBy(cluster.KindJob, "j").Replicas("a", "a")[2:]), "RunningJob"},
		"an unready pod":          {nil, Cluster(two, web().Unready().Replicas("a", "a")), "NotReady"},
		"an unknown owner":        {nil, Cluster(two, web().OwnedBy("Spark", "s").Replicas("a", "a")[2:]), "UnknownOwner"},
		"with a revision label":   {nil, Cluster(two, web().OwnedBy("CloneSet", "s").Label("controller-revision-hash", "1").Replicas("a", "a")[2:]), "web-0 to b"},
		"scaling down":            {nil, Cluster(two, web().Replicas("a", "a"), web().Owners(1)), "Scaling"},
		"shedding a pod":          {nil, Cluster(two, web().Replicas("a", "a"), web().Copy("web-old").On("a").Terminating(), web().Owners(2)), "Scaling"},
		"rolling out":             {nil, Cluster(two, web().Replicas("a", "a"), web().Copy("old").Revision("r0").On("b").Terminating()), "RollingOut"},
		"being drained":           {nil, Cluster(two, drained, web().Replicas("a", "a", "c")), "Draining"},
		"sharing a drain's PDB":   {nil, Cluster(two, drained, shared, web().Replicas("a", "a"), Pod("kin").Label("app", "web").On("c")), "needs the disruption budget tier"},
		"a claim, by default":     {nil, Cluster(two, web().Claim("data").Replicas("a", "a")), "the move is optional"},
		"leaned on": {[]string{"Rebalance"}, Cluster(two, Pod("cache").Requests("1", "").Replicas("a"), Pod("app").Requests("1", "").Needs("cache", corev1.LabelHostname).Replicas("a")),
			"LeanedOn: it is the only pod that meets the required affinity of apps/app-0"},
	}.check(t)
}

func TestAMoveMustBePredictedToHelp(t *testing.T) {
	huge := func(name string) PodBuilder { return Pod(name).Requests("3", "") }
	arm := Node("b").Label(corev1.LabelArchStable, "arm64")
	fans := Pod("fan").Requests("450m", "").Prefers(corev1.LabelHostname, "a", 100).Singles(6, "a")
	pinned := webPod().Replicas("a")
	pinned[1].(*cluster.Owner).PinnedTo = "a"
	oversizedDaemon := Pod("agent").OwnedBy(cluster.KindDaemonSet, "agent").Requests("9", "").On("").Shrunk()
	oversizedDaemon.Nominated = "b"
	silent := Objects{&cluster.ExpiredLease{Node: "b"}}
	ruleCases{
		"no room":                            {nil, retiring(huge("web").On("a"), huge("other").On("b")), "NoRoom: 0/2 nodes are available: 1 Insufficient cpu"},
		"names the waiver":                   {nil, retiring(huge("web").On("a"), huge("other").On("b")), "evictWithoutRoom"},
		"which lets one pod go":              {taintsWith("evictWithoutRoom: true"), retiring(huge("web").Replicas("a", "a"), huge("other").On("b")), "web-0 to \nweb-1: WorkloadBusy"},
		"room for one of two":                {nil, retiring(huge("x").On("a"), huge("y").On("a")), "x to b\ny: NoRoom"},
		"room that a Pending pod needs":      {nil, retiring(huge("web").On("a"), huge("new").On("")), "RoomReserved"},
		"but not one that fits nowhere":      {nil, retiring(huge("web").On("a"), Pod("giant").Requests("9", "").On("")), "web to b"},
		"nor a DaemonSet's that doesn't fit": {nil, retiring(webPod(), Objects{oversizedDaemon}), "web to b"},
		"a node that is being cleared":       {nil, Cluster(Node("a").Taint("retired:NoSchedule"), Node("b").Annotate(cluster.MarkMove, "true"), webPod()), "web: Conflict"},
		"only the old pod is in the way":     {nil, Cluster(Node("a"), huge("web").On("a").Restarts(100)), "web to a"},
		"the scheduler would send it back":   {nil, Cluster(Nodes("a", "b"), fans), "WouldNotHelp: the scheduler could send it back to a"},
		"its template names the node":        {nil, retiring(pinned), "web-0: WouldNotHelp: its owner's template names the node a"},
		"a node that only reads Ready":       {nil, retiring(webPod(), silent), "UnsafeNode"},
		"an untried architecture":            {nil, Cluster(Node("a"), arm, Pod("solo").Singles(30, "a")), "OtherArchitecture"},
		"unless the policy allows it":        {[]string{"Rebalance", "allowOtherArchitectures: true"}, Cluster(Node("a"), arm, Pod("solo").Singles(30, "a")), "solo-0 to b"},
		"or the move is required":            {nil, retiring(webPod(), arm), "web to b"},
		"a finished pod needs no room":       {[]string{"RemoveFailedPods"}, Cluster(Node("a").Cordoned(), webPod().Phase(corev1.PodFailed)), "web to "},
		"nor one that never started, on a dead node": {[]string{"PodLifeTime: {maxPodLifeTimeSeconds: 1, states: [Pending]}"},
			Cluster(Node("a").DownSince(Now.Add(-time.Hour)), webPod().Phase(corev1.PodPending)), "web to "},
		"two spreads that conflict": {nil, Cluster(Node("a").Zone("1"), Node("b").Zone("2"), Node("c").Zone("2"), Node("d").Zone("2"),
			Pod("web").Spreads(corev1.LabelTopologyZone, corev1.ScheduleAnyway).Spreads(corev1.LabelHostname, corev1.ScheduleAnyway).Replicas("a", "b", "c", "d")),
			"Conflict: a move to a would help, but its spread over kubernetes.io/hostname"},
	}.check(t)
}

func TestAWorkloadGivesUpOnlyWhatItCanSpare(t *testing.T) {
	db := Pod("db").OwnedBy(cluster.KindStatefulSet, "db")
	ruleCases{
		"one of three":              {nil, retiring(Pod("web").Replicas("a", "a", "a")), "web-0 to b\nweb-1: WorkloadBusy"},
		"two of twenty":             {nil, retiring(Pod("web").Replicas(slices.Repeat([]string{"a"}, 20)...)), "web-1 to b\nweb-10: WorkloadBusy"},
		"none while one is unready": {nil, retiring(Pod("web").Replicas("a", "b"), Pod("web").Copy("web-1").On("b").Unready()), "web-0: WorkloadBusy"},
		"or on a silent node":       {nil, retiring(Node("c"), Objects{&cluster.ExpiredLease{Node: "c"}}, Pod("web").Replicas("a", "c")), "web-0: WorkloadBusy"},
		"or missing":                {nil, retiring(Pod("web").Replicas("a"), Pod("web").Owners(2)), "web-0: WorkloadBusy"},
		"an unready pod may go":     {nil, retiring(Pod("web").Unready().Replicas("a", "a")), "web-0 to b\nweb-1: WorkloadBusy"},
		"unless it would stay gone": {nil, retiring(db.Unready().Replicas("b", "a")), "until db-0 is Ready"},
	}.check(t)
}

func TestABudgetIsWeighedBeforeTheAPIIsAsked(t *testing.T) {
	type status = policyv1.PodDisruptionBudgetStatus
	kin := Pod("kin").Label("app", "web").On("a")
	ruleCases{
		"it allows none":         {nil, retiring(webPod(), Budget("pdb", "web", status{})), "DisruptionBudget: the PodDisruptionBudget pdb allows no"},
		"it allows one of two":   {nil, retiring(webPod(), kin, Budget("pdb", "web", status{DisruptionsAllowed: 1})), "kin to b\nweb: DisruptionBudget"},
		"two select the pod":     {nil, retiring(webPod(), Budget("x", "web", status{DisruptionsAllowed: 1}), Budget("y", "web", status{})), "x and y"},
		"it shields a crash":     {nil, retiring(webPod().Unready(), Budget("pdb", "web", status{DesiredHealthy: 1})), "unhealthyPodEvictionPolicy"},
		"unless it is satisfied": {nil, retiring(webPod().Unready(), Budget("pdb", "web", status{CurrentHealthy: 1, DesiredHealthy: 1})), "web to b"},
		"a Pending pod is free":  {nil, retiring(webPod().Phase(corev1.PodPending), Budget("pdb", "web", status{})), "web to b"},
	}.check(t)
}

func TestAPolicysLimitsApply(t *testing.T) {
	three := Pod("p").Singles(3, "a")
	ruleCases{
		"per node":      {taintsWith("maxNoOfPodsToEvictPerNode: 2"), retiring(three), "p-1 to b\np-2: PolicyLimit: maxNoOfPodsToEvictPerNode"},
		"per namespace": {taintsWith("maxNoOfPodsToEvictPerNamespace: 1"), retiring(three), "p-0 to b\np-1: PolicyLimit"},
		"zero is none":  {taintsWith("maxNoOfPodsToEvictTotal: 0"), retiring(three), "p-0: PolicyLimit"},
		"reseat's too":  {taintsWith("maxNoOfPodsToEvictTotal: 99"), retiring(Pod("p").Singles(6, "a")), "p-4 to b\np-5: Throttled"},
	}.check(t)
}

func TestARealMoveNeverCountsOnADryRunsMove(t *testing.T) {
	huge := func(name string) PodBuilder { return Pod(name).Requests("3", "") }
	c := retiring(NamespaceWith("trial", cluster.MarkEnabled, "dry-run"), huge("real").On("a"), Node("c").Size("3", "8Gi").Taint("own:NoSchedule"))
	Put(c, huge("blocker").On("b").In("trial").Selects(corev1.LabelHostname, "c").Tolerates("own"))
	got := decided(New(c, policy.Default(strategies.Catalog), DefaultConfig(), nil))
	if !strings.Contains(got, "blocker to c") || !strings.Contains(got, "real: NoRoom") {
		t.Errorf("decided:\n%s", got)
	}
}

func TestManyNodesThatWentDownBeforeTheStartHoldEverything(t *testing.T) {
	for since, want := range map[time.Duration]string{10 * time.Second: "ClusterUnsettled", 2 * time.Minute: "web to b"} {
		down := func(name string) NodeBuilder { return Node(name).DownSince(Now.Add(-since)) }
		p := New(retiring(webPod(), down("c"), down("d"), down("e")), policy.Default(strategies.Catalog), DefaultConfig(), nil)
		p.AdoptDownNodes(Now)
		if got := decided(p); !strings.Contains(got, want) {
			t.Errorf("%s after they went down, decided %q, want %q", since, got, want)
		}
	}
}

func TestTheManualListsEveryReason(t *testing.T) {
	page, err := os.ReadFile("../../docs/holds.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, reason := range move.Reasons() {
		if !strings.Contains(string(page), "| `"+string(reason)+"` |") {
			t.Errorf("docs/holds.md has no row for %s", reason)
		}
	}
}

func TestAPodFollowsAnotherOnlyOnceThatHasLanded(t *testing.T) {
	cache := Pod("cache").On("a").Annotate(cluster.MarkMove, "true")
	c := Cluster(Node("a").Taint("retired:NoSchedule"), Node("b"), cache, Pod("app").Needs("cache", corev1.LabelHostname).On("a"))
	ruleCases{"it waits": {[]string{"RemovePodsViolatingInterPodAffinity"}, c, "cache to b\napp: RoomReserved"}}.check(t)
}

func TestAPodThatADeadNodeNeverLetGoBlocksNothing(t *testing.T) {
	c := Cluster(Nodes("a", "b"), Node("c").DownSince(Now.Add(-time.Hour)).Cordoned(),
		Pod("web").Replicas("a", "a"), Pod("web").Copy("web-old").Revision("old").On("c").Terminating())
	ruleCases{"neither as a rollout nor as a drain": {[]string{"RemoveDuplicates"}, c, "web-0 to b"}}.check(t)
}

func TestALongRunGetsToItsEnd(t *testing.T) {
	c := Cluster(Node("new"))
	var nodes []string
	for i := range 500 {
		name := fmt.Sprintf("n%03d", i/2)
		nodes = append(nodes, name)
		Put(c, Node(name), Node(name+"-spare"))
	}
	Put(c, Pod("web").Replicas(nodes...))
	p := New(c, policytest.Enabling(t, strategies.Catalog, "RemoveDuplicates"), DefaultConfig(), func(*cluster.NodeState) string { return "its daemons" })
	session := p.Begin(Now)
	defer session.End()
	key, yields := p.env.Find("test", "RemoveDuplicates").Key(move.Scope{Workload: webPod().Shrunk().Workload()}), 0
	for yields < 20 && session.Run(key).Unfinished {
		yields++
	}
	if yields == 0 || yields == 20 {
		t.Errorf("the run yielded %d times, want a few", yields)
	}
}

func TestOnlyAHoldThatAPodCouldLiftWaitsForPods(t *testing.T) {
	for name, tc := range map[string]struct {
		other NodeBuilder
		want  move.Wake
	}{
		"every node is tainted": {Node("b").Taint("retired:NoSchedule"), 0},
		"one node is full":      {Node("b").Size("1m", "1Mi"), move.OnPods},
	} {
		c := Cluster(Node("a").Taint("retired:NoSchedule"), tc.other, Pod("web").Requests("1", "").Replicas("a", "a"))
		session := New(c, policy.Default(strategies.Catalog), DefaultConfig(), nil).Begin(Now)
		held := session.Exhaust().Held
		session.End()
		if len(held) < 2 || held[1].Reason != move.NoRoom || held[1].On&move.OnPods != tc.want || held[1].On&move.OnNodes == 0 {
			t.Errorf("%s: held %+v", name, held)
		}
	}
}

func TestOptionalMovesOfOnePoolWaitTogetherForANodeAtItsLimit(t *testing.T) {
	var parts []Part
	for i := range 200 {
		node := fmt.Sprint("n", i)
		parts = append(parts, Node(node))
		for j := 0; j < 10 && i < 30; j++ {
			name := fmt.Sprint(node, "-", j)
			pod := Pod(name).Of(name).Requests("250m", "256Mi").On(node)
			parts = append(parts, pod, pod.Owners(1))
		}
	}
	config := DefaultConfig()
	config.Burst = 100
	got := decided(New(Cluster(parts...), policytest.Enabling(t, strategies.Catalog, "Rebalance"), config, nil))
	if holds := strings.Count(got, "TooManyMoves"); strings.Count(got, "\n")+1-holds != 5 || holds != 1 {
		t.Errorf("decided:\n%s\nwant five moves, and one hold that stands for the thirty full nodes", got)
	}
}
