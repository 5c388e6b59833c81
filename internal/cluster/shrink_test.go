package cluster_test

import (
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"reseat.dev/reseat/internal/cluster"
	ct "reseat.dev/reseat/internal/cluster/clustertest"
)

func cpu(amount string) corev1.ResourceRequirements {
	return corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}}
}

func tokenVolume(name string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.Volumes = []corev1.Volume{{Name: name, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{}}}}
	}
}

func daemonOn(node string) ct.PodBuilder {
	return ct.Pod("agent").OwnedBy(cluster.KindDaemonSet, "agent").Edit(func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: "In", Values: []string{node}}},
			}}},
		}}
	})
}

func TestWhichPodsShareAClass(t *testing.T) {
	web := func() ct.PodBuilder { return ct.Pod("web").On("n1") }
	for name, tc := range map[string]struct {
		a, b   ct.PodBuilder
		shared bool
	}{
		"replicas on two nodes":     {web(), web().Copy("other").On("n2"), true},
		"in any state":              {web(), web().Unready().Restarts(3).Terminating(), true},
		"each with its own token":   {web().Edit(tokenVolume("a")), web().Edit(tokenVolume("b")), true},
		"with unread annotations":   {web(), web().Annotate("cni.example.com/ip", "10.0.0.1"), true},
		"a DaemonSet's pods":        {daemonOn("n1"), daemonOn("n2"), true},
		"not with a mark":           {web(), web().Annotate(cluster.MarkEnabled, "false"), false},
		"not with another label":    {web(), web().Label("canary", "true"), false},
		"not when text only shifts": {web().Label("ab", "c"), web().Label("a", "bc"), false},
		"with a status that repeats the spec": {web(), web().Edit(func(p *corev1.Pod) {
			p.Status.ContainerStatuses[0].Resources = &p.Spec.Containers[0].Resources
		}), true},
	} {
		if got := tc.a.Shrunk().PodClass == tc.b.Shrunk().PodClass; got != tc.shared {
			t.Errorf("%s: shared = %t", name, got)
		}
	}
}

func TestDemand(t *testing.T) {
	sidecar := corev1.Container{Name: "proxy", Resources: cpu("50m"), RestartPolicy: ptr.To(corev1.ContainerRestartPolicyAlways)}
	for name, tc := range map[string]struct {
		edit                func(*corev1.Pod)
		now, nonZero, fresh int64
	}{
		"no request":     {func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Requests = nil }, 0, 100, 0},
		"a sidecar adds": {func(p *corev1.Pod) { p.Spec.InitContainers = []corev1.Container{sidecar} }, 150, 150, 150},
		"a large init":   {func(p *corev1.Pod) { p.Spec.InitContainers = []corev1.Container{{Resources: cpu("1")}} }, 1000, 1000, 1000},
		"overhead adds":  {func(p *corev1.Pod) { p.Spec.Overhead = cpu("10m").Requests }, 110, 110, 110},
		"pod-level wins": {func(p *corev1.Pod) { p.Spec.Resources = ptr.To(cpu("2")) }, 2000, 2000, 2000},
		"pod-level requests leave a container no stand-in": {func(p *corev1.Pod) {
			p.Spec.Containers = append(p.Spec.Containers, corev1.Container{Name: "logger"})
			p.Spec.Resources = &corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")}}
		}, 100, 100, 100},
		"a pending shrink": {func(p *corev1.Pod) { p.Status.ContainerStatuses[0].Resources = ptr.To(cpu("300m")) }, 300, 300, 100},
	} {
		pod := ct.Pod("web").On("n1").Edit(tc.edit).Shrunk()
		got := []int64{pod.Requests.MilliCPU, pod.NonZero.MilliCPU, pod.Fresh.Requests.MilliCPU}
		if diff := cmp.Diff([]int64{tc.now, tc.nonZero, tc.fresh}, got); diff != "" {
			t.Errorf("%s: millicores now, for scoring, and afresh (-want +got):\n%s", name, diff)
		}
	}
}

func TestAPodsWorkload(t *testing.T) {
	for want, pod := range map[string]ct.PodBuilder{
		"Deployment apps/web":   ct.Pod("web").Revision("abc"),
		"ReplicaSet apps/plain": ct.Pod("web").OwnedBy(cluster.KindReplicaSet, "plain"),
		"Rollout apps/web":      ct.Pod("web").OwnedBy(cluster.KindReplicaSet, "web-abc").Label("rollouts-pod-template-hash", "abc"),
		"StatefulSet apps/db":   ct.Pod("db-0").OwnedBy(cluster.KindStatefulSet, "db"),
		"Pod apps/web":          ct.Pod("web").Bare(),
	} {
		if got := pod.Shrunk().Workload().String(); got != want {
			t.Errorf("workload = %s, want %s", got, want)
		}
	}
}

func TestOnlyATroubledPodHasDetail(t *testing.T) {
	if pod := ct.Pod("web").On("n1").Shrunk(); pod.Detail != nil || !pod.Ready || !pod.Live() {
		t.Errorf("a running pod shrinks to %+v", pod)
	}
	pod := ct.Pod("web").On("n1").Restarts(4).Waiting("CrashLoopBackOff").Shrunk()
	if diff := cmp.Diff([]cluster.StoppedContainer{{Reason: "CrashLoopBackOff"}}, pod.Stopped()); diff != "" || pod.Restarts != 4 {
		t.Errorf("%d restarts, and stopped containers (-want +got):\n%s", pod.Restarts, diff)
	}
}

func TestAPendingDaemonIsHeadedForItsNode(t *testing.T) {
	if got := daemonOn("n2").On("").Shrunk().Nominated; got != "n2" {
		t.Errorf("nominated for %q", got)
	}
}

func TestAHeartbeatLeavesNoTrace(t *testing.T) {
	beaten := ct.Node("n1")
	beaten.API.ResourceVersion, beaten.API.Status.Conditions[0].LastHeartbeatTime = "2", metav1.NewTime(ct.Now)
	if !reflect.DeepEqual(beaten.Shrunk(), ct.Node("n1").Shrunk()) {
		t.Error("a heartbeat changed the shrunk node")
	}
}

func TestWhichDeploymentsCanSurge(t *testing.T) {
	rolling := func(surge intstr.IntOrString) appsv1.DeploymentStrategy {
		return appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: &surge}}
	}
	for name, tc := range map[string]struct {
		strategy appsv1.DeploymentStrategy
		want     bool
	}{
		"a percentage rounds up": {rolling(intstr.FromString("1%")), true},
		"no surge":               {rolling(intstr.FromInt32(0)), false},
		"nonsense":               {rolling(intstr.FromString("lots")), false},
		"Recreate":               {appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}, false},
	} {
		if got := cluster.ShrinkDeployment(&appsv1.Deployment{Spec: appsv1.DeploymentSpec{Strategy: tc.strategy}}).CanSurge; got != tc.want {
			t.Errorf("%s: CanSurge = %t", name, got)
		}
	}
}

func TestReplicasCountPodsThatServe(t *testing.T) {
	web := ct.Pod("web")
	c := ct.Cluster(ct.Nodes("n1", "silent"), ct.Objects{&cluster.ExpiredLease{Node: "silent"}},
		web.Copy("ready").On("n1"), web.Copy("unready").On("n1").Unready(), web.Copy("leaving").On("n1").Terminating(),
		web.Copy("cut-off").On("silent"), web.Copy("orphaned").On("deleted"))
	key := web.Shrunk().Workload()
	if got, want := c.Replicas(key), (cluster.Replicas{Desired: 4, Live: 4, Serving: 1}); got != want {
		t.Errorf("with no owner to read: %+v, want %+v", got, want)
	}
	ct.Put(c, web.Owners(6))
	if got, want := c.Replicas(key), (cluster.Replicas{Desired: 6, Live: 4, Serving: 1, Known: true}); got != want {
		t.Errorf("with its owner: %+v, want %+v", got, want)
	}
}

func TestAReplacementAsksForWhatItsOwnerDoes(t *testing.T) {
	pod := ct.Pod("web").On("n1").Shrunk()
	c := ct.Cluster(ct.Pod("web").Owners(1))
	if c.Replacement(pod) != pod.PodClass {
		t.Error("an unchanged pod's replacement has a template of its own")
	}
	ct.Put(c, ct.Pod("web").Requests("1", "200Mi").Owners(1))
	if got := c.Replacement(pod).Requests.MilliCPU; got != 1000 {
		t.Errorf("the replacement of a pod that was resized down asks for %dm", got)
	}
}
