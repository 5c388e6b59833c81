package planner

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/internal/policy/policytest"
	"reseat.dev/reseat/strategies"
)

var lowUtilization = []string{"LowNodeUtilization: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}"}

// crowded has four pods that overfill node a, each with an owner of its own, and an empty node b.
func crowded(pod PodBuilder, kind cluster.Kind) *cluster.Cluster {
	c := Cluster(Nodes("a", "b"))
	for i := range 4 {
		name := fmt.Sprint(pod.API.Name, "-", i)
		own := pod.Copy(name).Requests("900m", "").OwnedBy(kind, name).On("a")
		if kind == "" {
			own.Bare()
		}
		Put(c, own)
	}
	return c
}

// withUpstreamsRights hides the kinds that upstream's chart does not grant.
func withUpstreamsRights(c *cluster.Cluster) *cluster.Cluster {
	for _, kind := range []cluster.Kind{
		cluster.KindDeployment, cluster.KindReplicaSet, cluster.KindStatefulSet, cluster.KindService,
		cluster.KindPersistentVolume, cluster.KindStorageClass, cluster.KindCSINode,
	} {
		c.SetReadable(kind, false)
	}
	return c
}

func restarting(restartPolicy corev1.RestartPolicy) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Spec.RestartPolicy = restartPolicy }
}

// managed adds an entry to the pod's managedFields.
func managed(subresource, fields string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		entry := metav1.ManagedFieldsEntry{Subresource: subresource, FieldsV1: metav1.NewFieldsV1(fields)}
		pod.ManagedFields = append(pod.ManagedFields, entry)
	}
}

func TestAPodThatRunsToCompletionKeepsItsWork(t *testing.T) {
	runner := func(restartPolicy corev1.RestartPolicy) PodBuilder {
		return Pod("runner").Label(appsv1.ControllerRevisionHashLabelKey, "1").Edit(restarting(restartPolicy))
	}
	untilDone := func() PodBuilder { return webPod().Annotate(cluster.MarkSafeToEvict, "on-completion") }
	ruleCases{
		"Never":                      {lowUtilization, crowded(runner(corev1.RestartPolicyNever), "Runner"), "RunningJob: its restartPolicy is Never"},
		"OnFailure":                  {lowUtilization, crowded(runner(corev1.RestartPolicyOnFailure), "Runner"), "RunningJob"},
		"Always":                     {lowUtilization, crowded(runner(corev1.RestartPolicyAlways), "Runner"), "runner-0 to b"},
		"the fix lets it go":         {lowUtilization, crowded(runner(corev1.RestartPolicyNever).Annotate(cluster.MarkEnabled, "true"), "Runner"), "runner-0 to b"},
		"a Job's pod stays, even so": {lowUtilization, crowded(runner(corev1.RestartPolicyNever).Annotate(cluster.MarkEvict, ""), cluster.KindJob), "RunningJob"},
		"a required move goes ahead": {nil, retiring(runner(corev1.RestartPolicyNever).On("a")), "runner to b"},
		"on-completion protects":     {nil, retiring(untilDone()), `Protected: it is annotated cluster-autoscaler.kubernetes.io/safe-to-evict: "on-completion"`},
		"until the pod has finished": {[]string{"RemoveFailedPods"}, retiring(untilDone().Phase(corev1.PodFailed)), "web to "},
	}.check(t)
}

func TestAVirtualMachineIsAskedToMigrate(t *testing.T) {
	vm := func() PodBuilder {
		return Pod("vm").Edit(restarting(corev1.RestartPolicyNever)).Annotate(cluster.MarkRequestEvictOnly, "")
	}
	guard := Budget("guard", "vm", policyv1.PodDisruptionBudgetStatus{CurrentHealthy: 1, DesiredHealthy: 1})
	ruleCases{
		"evict opts it in":              {lowUtilization, crowded(vm().Annotate(cluster.MarkEvict, "true"), "VirtualMachineInstance"), "vm-0 to b"},
		"without that it stays":         {lowUtilization, crowded(vm(), "VirtualMachineInstance"), "UnknownOwner"},
		"so does a pod with no owner":   {lowUtilization, crowded(Pod("bare").Annotate(cluster.MarkEvict, "true"), ""), "UnknownOwner: it has no owner"},
		"the webhook precedes a budget": {nil, retiring(vm().On("a"), guard), "vm to b"},
		"a soft eviction meets none":    {nil, retiring(vm().On("a").Label("koordinator.sh/evict-policy", "SoftEviction"), guard), "DisruptionBudget"},
	}.check(t)
}

func TestAVirtualMachinesPodIsNeverDeleted(t *testing.T) {
	deleting := policytest.Enabling(t, strategies.Catalog, taintsWith("DefaultEvictor: {evictionPolicy: Delete}")...)
	session := New(retiring(webPod(), Pod("vm").On("a").Annotate(cluster.MarkRequestEvictOnly, "")), deleting, DefaultConfig(), nil).Begin(Now)
	defer session.End()
	methods := map[string]move.Method{}
	for _, m := range session.Exhaust().Moves {
		methods[m.Pod.Name] = m.Method
	}
	if methods["web"] != move.Delete || methods["vm"] != move.Evict {
		t.Errorf("the methods are %v", methods)
	}
}

func TestAReplacementLacksTheLabelsThatBindingAdds(t *testing.T) {
	// Node a is the fuller one, but it has fewer of the replicas, so the scheduler's default spreading sends one back.
	zoned := func(key string) *cluster.Cluster {
		c := Cluster(Node("a").Label(key, "1"), Node("b").Label(key, "2"), Pod("agent").OwnedBy(cluster.KindDaemonSet, "agent").Requests("2", "").On("a"))
		for i, node := range []string{"a", "b", "b", "b", "b"} {
			Put(c, Pod("web").Copy(fmt.Sprint("web-", i)).On(node).Label(key, c.Node(node).Labels[key]))
		}
		return withUpstreamsRights(c)
	}
	ruleCases{
		"the zone":   {lowUtilization, zoned(corev1.LabelTopologyZone), "web-0: WouldNotHelp"},
		"the region": {lowUtilization, zoned(corev1.LabelTopologyRegion), "web-0: WouldNotHelp"},
	}.check(t)
}

func TestAReplacementHasItsTemplatesSize(t *testing.T) {
	grown := func() PodBuilder { return webPod().Requests("3", "200Mi") }
	created, resized := managed("", `{"f:spec":{}}`), managed("resize", `{"f:spec":{}}`)
	small := func(parts ...Part) *cluster.Cluster { return retiring(append(parts, Node("b").Size("2", "8Gi"))...) }
	owners := Pod("web").Owners(1)
	injected := func(pod *corev1.Pod) {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "proxy", Resources: Pod("").Requests("2", "").API.Spec.Containers[0].Resources})
	}
	ruleCases{
		"after a resize":                 {nil, small(owners, grown().Edit(created).Edit(resized)), "web to b"},
		"in a dump, by its generation":   {nil, small(owners, grown().Edit(func(p *corev1.Pod) { p.Generation = 2 })), "web to b"},
		"or with nothing to go by":       {nil, small(owners, grown().Edit(func(p *corev1.Pod) { p.Status.ContainerStatuses = nil })), "web to b"},
		"but a webhook's change recurs":  {nil, small(owners, grown().Edit(created).Edit(func(p *corev1.Pod) { p.Generation = 2 })), "NoRoom"},
		"also in a dump":                 {nil, small(owners, grown().Edit(func(p *corev1.Pod) { p.Generation = 1 })), "NoRoom"},
		"or where no kubelet can resize": {nil, small(owners, grown()), "NoRoom"},
		"so does an autoscaler's":        {nil, small(owners, grown().Edit(resized).Annotate("vpaUpdates", "x")), "NoRoom"},
		"and an injected container":      {nil, small(owners, grown().Edit(resized).Edit(injected)), "NoRoom"},
		"and a default request":          {nil, small(Pod("web").Requests("", "").Owners(1), grown().Edit(resized)), "NoRoom"},
		"a hidden template is no guess":  {nil, withUpstreamsRights(small(webPod().Edit(resized))), "Unpredictable: the pod was resized"},
		"unless a replica shows it":      {nil, withUpstreamsRights(small(grown().Edit(resized), Pod("web").Copy("web-1").On("b"))), "web to b"},
	}.check(t)
}

func TestWhatTheSchedulerAloneCanJudgeIsHeld(t *testing.T) {
	const gpu = "example.com/gpu"
	fromDevice := func(pod *corev1.Pod) {
		pod.Status.ExtendedResourceClaimStatus = &corev1.PodExtendedResourceClaimStatus{
			RequestMappings: []corev1.ContainerExtendedResourceRequest{{ContainerName: "main", ResourceName: gpu}},
		}
	}
	gang := func(pod *corev1.Pod) {
		pod.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: new("gang")}
	}
	volcano := func(group string) PodBuilder {
		return webPod().Annotate("scheduling.k8s.io/group-name", group).Edit(func(p *corev1.Pod) { p.Spec.SchedulerName = "volcano" })
	}
	ruleCases{
		"a resource from a device":    {nil, retiring(webPod().Request(gpu, "1").Edit(fromDevice)), "Unpredictable: devices supply example.com/gpu"},
		"as another pod shows":        {nil, retiring(webPod().Request(gpu, "1"), Pod("other").On("b").Request(gpu, "1").Edit(fromDevice)), "Unpredictable"},
		"a device class by name":      {nil, retiring(webPod().Request("deviceclass.resource.kubernetes.io/gpu", "1")), "Unpredictable"},
		"but not a device plugin's":   {nil, retiring(webPod().Request(gpu, "1"), Node("b").Has(gpu, "1")), "web to b"},
		"a pod group":                 {nil, retiring(webPod().Edit(gang)), "Unpredictable: the pod is scheduled together with its group gang"},
		"another scheduler's gang":    {nil, retiring(volcano("training")), "Unpredictable"},
		"but not a group of one":      {nil, retiring(volcano("podgroup-8f2c")), "web to b"},
		"nor a label that none reads": {nil, retiring(webPod().Label("scheduling.x-k8s.io/pod-group", "gang")), "web to b"},
	}.check(t)
}

func TestAPodGoesOnlyWhereItsFeaturesAreDeclared(t *testing.T) {
	own := Node("a").Taint("retired:NoSchedule").Declares("RestartAllContainersOnContainerExits", "VolumeBindMountOptions")
	restartsAll := webPod().Edit(func(p *corev1.Pod) {
		p.Spec.Containers[0].RestartPolicyRules = []corev1.ContainerRestartRule{{Action: corev1.ContainerRestartRuleActionRestartAllContainers}}
	})
	noExec := []corev1.VolumeMount{{BindMountOptions: []string{"noexec"}}}
	debugged := webPod().Edit(func(p *corev1.Pod) {
		p.Spec.EphemeralContainers = []corev1.EphemeralContainer{{EphemeralContainerCommon: corev1.EphemeralContainerCommon{VolumeMounts: noExec}}}
	})
	ruleCases{
		"a restart rule":          {nil, retiring(own, restartsAll), "1 node(s) didn't match Pod's required features"},
		"a mount option":          {nil, retiring(own, webPod().Edit(func(p *corev1.Pod) { p.Spec.Containers[0].VolumeMounts = noExec })), "NoRoom"},
		"a node that declares it": {nil, retiring(own, Node("c").Declares("RestartAllContainersOnContainerExits"), restartsAll), "web to c"},
		"a debugger stays behind": {nil, retiring(own, debugged), "web to b"},
	}.check(t)
}

func TestAnOldPodOfAStatefulSetIsNotUpgradedByAMove(t *testing.T) {
	member := func(ordinal int, revision string) PodBuilder {
		return Pod("db").OwnedBy(cluster.KindStatefulSet, "db").Label(appsv1.ControllerRevisionHashLabelKey, revision).Copy(fmt.Sprint("db-", ordinal))
	}
	set := func(update string, partition int32) Objects {
		return Objects{cluster.ShrinkStatefulSet(&appsv1.StatefulSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: "db"},
			Spec: appsv1.StatefulSetSpec{
				Replicas: new(int32(2)), Selector: App("db"), PodManagementPolicy: appsv1.ParallelPodManagement,
				UpdateStrategy: appsv1.StatefulSetUpdateStrategy{RollingUpdate: &appsv1.RollingUpdateStatefulSetStrategy{Partition: &partition}},
			},
			Status: appsv1.StatefulSetStatus{UpdateRevision: update},
		})}
	}
	old := func() PodBuilder { return member(0, "old").On("a") }
	fresh := func() PodBuilder { return member(1, "new").On("b").Created(Now.Add(-time.Minute)) }
	stuck := fresh().Waiting("ImagePullBackOff")
	ruleCases{
		"the rollout is stuck":           {nil, retiring(set("new", 0), old(), stuck), "db-0: RollingOut"},
		"even if the pod is unready":     {nil, retiring(set("new", 0), old().Unready(), stuck), "db-0: RollingOut"},
		"or the owner unreadable":        {nil, withUpstreamsRights(retiring(old().Unready(), stuck)), "db-0: RollingOut"},
		"its turn has yet to come":       {nil, retiring(set("new", 0), old(), fresh()), "db-0: RollingOut"},
		"a partition keeps it as it is":  {nil, retiring(set("new", 1), old(), fresh()), "db-0 to b"},
		"a broken pod may be rolled out": {nil, retiring(set("new", 0), old().Unready(), fresh()), "db-0 to b"},
		"a new pod may move":             {nil, retiring(set("new", 0), old().On("b"), fresh().On("a").Unready()), "db-1 to b"},
		"also with the owner unreadable": {nil, withUpstreamsRights(retiring(old().On("b").Unready(), fresh().On("a").Unready())), "db-1 to b"},
	}.check(t)
}

func TestNoPodIsSentToANodeWithAProblem(t *testing.T) {
	deadlocked := Node("b").Condition("KernelDeadlock", corev1.ConditionTrue)
	lifetime := []string{"PodLifeTime: {maxPodLifeTimeSeconds: 1}"}
	ruleCases{
		"a required move":            {nil, retiring(webPod(), deadlocked), "UnsafeNode: it could land on b, which reports KernelDeadlock=True"},
		"an optional one":            {nil, Cluster(Node("a"), Node("b").Condition("ReadonlyFilesystem", corev1.ConditionTrue), Pod("solo").Singles(30, "a")), "UnsafeNode"},
		"a clean-up":                 {lifetime, retiring(webPod(), deadlocked), "UnsafeNode"},
		"back on its own node":       {lifetime, Cluster(deadlocked, webPod().On("b")), "UnsafeNode"},
		"unless it is broken anyway": {lifetime, Cluster(deadlocked, webPod().On("b").Unready()), "web to b"},
		"a part that is not ready":   {nil, retiring(webPod(), Node("b").Condition("StorageReady", corev1.ConditionFalse)), "StorageReady=False"},
		"a problem that is absent":   {nil, retiring(webPod(), Node("b").Condition("KernelDeadlock", corev1.ConditionFalse)), "web to b"},
		"a harmless condition":       {nil, retiring(webPod(), Node("b").Condition("EtcdIsVoter", corev1.ConditionTrue)), "web to b"},
		"pods still leave it":        {nil, Cluster(Node("a"), deadlocked, Pod("solo").Singles(30, "b")), "solo-0 to a"},
	}.check(t)
}

func TestUpstreamsRightsAreEnough(t *testing.T) {
	claim := func(edit func(*corev1.PersistentVolumeClaim)) Objects {
		pvc := &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: "data", Annotations: map[string]string{"pv.kubernetes.io/bind-completed": "yes"}},
			Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: "disk"}, Status: corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound},
		}
		edit(pvc)
		return Objects{cluster.ShrinkClaim(pvc)}
	}
	bound, deleting := claim(func(*corev1.PersistentVolumeClaim) {}), claim(func(c *corev1.PersistentVolumeClaim) { c.DeletionTimestamp = &metav1.Time{Time: Now} })
	crashing := webPod().Claim("data").Restarts(100).Unready()
	pinned := webPod().Edit(managed("", `{"f:spec":{"f:containers":{},"f:nodeName":{}}}`))
	labelled := webPod().Edit(managed("", `{"f:metadata":{"f:labels":{"f:nodeName":{}}},"f:spec":{}}`))
	ruleCases{
		"a pin shows in managedFields":    {nil, withUpstreamsRights(retiring(pinned)), "WouldNotHelp: its owner's template names the node a"},
		"a label of that name is none":    {nil, withUpstreamsRights(retiring(labelled)), "web to b"},
		"a readable template has the say": {nil, retiring(pinned, Pod("web").Owners(1)), "web to b"},
		"a pod with a claim is cleaned":   {nil, withUpstreamsRights(Cluster(Nodes("a", "b"), bound, crashing)), "web to a"},
		"unless its node is closed to it": {nil, withUpstreamsRights(Cluster(Node("a").Cordoned(), Node("b"), bound, crashing)), "Unpredictable"},
		"or its claim is going":           {nil, withUpstreamsRights(Cluster(Nodes("a", "b"), deleting, crashing)), "is being deleted"},
		"no other move is made blind":     {nil, withUpstreamsRights(retiring(bound, webPod().Claim("data"))), "Unpredictable"},
	}.check(t)
}

func TestAPodWithNoOwnerIsOfferedNoFixThatWouldNotMoveIt(t *testing.T) {
	for _, pod := range []PodBuilder{Pod("bare"), Pod("bare").Annotate(cluster.MarkEvict, "true")} {
		got := decided(New(crowded(pod, ""), policy.Default(strategies.Catalog), DefaultConfig(), nil))
		if !strings.Contains(got, "it has no owner") || strings.Contains(got, "annotate") {
			t.Errorf("decided:\n%s", got)
		}
	}
}
