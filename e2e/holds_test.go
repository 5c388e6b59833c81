package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/e2e/bed"
)

func TestVolumesThatCannotFollowHoldTheirPods(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Volume("on-n1", bed.Hostname+"=n1")
	c.Volume("bare-path", "", func(v *corev1.PersistentVolume) {
		v.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}}
	})
	c.Volume("shared", "")
	c.Volume("portable", "")
	c.Deploy(
		bed.Deployment("local", 1).Claims("on-n1").On("n1"),
		bed.Deployment("hostpath", 1).Claims("bare-path").On("n1"),
		bed.Deployment("sharer", 1).Claims("shared").On("n1"),
		bed.Deployment("neighbour", 1).Claims("shared").On("n1").Tolerates("retired"),
		bed.Deployment("free", 1).Claims("portable").On("n1"))
	r := c.Start(quickly()...)

	c.Taint("n1", retired)

	awaitHold(t, r, "NoRoom", "/local-", "claim on-n1")
	awaitHold(t, r, "VolumeBound", "/hostpath-", "claim bare-path")
	awaitHold(t, r, "VolumeBound", "/sharer-", "claim shared")
	c.AwaitLayout(bed.Layout{"n2": 1}, "free")
	c.ExpectMoves(1)
}

func TestZonalVolumeMovesWhenItsZoneGainsRoom(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.AddNodes(bed.Node("a1").Zone("a"), bed.Node("a2").Zone("a"), bed.Node("b1").Zone("b"))
	c.Volume("zonal", bed.Zone+"=a")
	c.Deploy(bed.StatefulSet("db", 1).Claims("zonal").On("a1"), ballast("a2", "4", "1Gi"))
	r := c.Start(quickly()...)

	c.Taint("a1", retired)
	r.Await("Holding pod", "db-0", "zonal")
	c.ExpectMoves(0)

	c.Delete(c.Pods("ballast-a2")[0])
	c.AwaitLayout(bed.Layout{"a2": 1})
}

func TestHostPortInUseHoldsAPod(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("ingress", 2).HostPort(443).On("n1", "n2"))
	r := c.Start(quickly()...)

	c.Taint("n1", retired)

	expectText(t, awaitHold(t, r, "NoRoom").Get("detail"), "443")
	c.ExpectMoves(0)
}

func TestRequestsDecideWhetherThereIsRoom(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Create(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "important"}, Value: 1000})
	important := func(pod *corev1.PodTemplateSpec) { pod.Spec.PriorityClassName = "important" }
	c.Deploy(bed.Deployment("filler", 1).Requests("3", "1Gi").On("n2"), bed.Deployment("large", 1).Requests("1500m", "1Gi").On("n1"))
	c.Await("the API server to know the class", func() bool {
		_, err := c.Client.CoreV1().Pods(c.Namespace).Create(t.Context(), &corev1.Pod{ObjectMeta: c.Meta("probe"), Spec: corev1.PodSpec{
			PriorityClassName: "important", Containers: c.Pods("large")[0].Spec.Containers,
		}}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err == nil
	})
	c.Deploy(bed.Deployment("preemptor", 1).Requests("1500m", "1Gi").With(important).On("n1"))
	r := c.Start(quickly()...)

	c.Taint("n1", retired)

	awaitHold(t, r, "NoRoom", "/large-", "Insufficient cpu")
	awaitHold(t, r, "NoRoom", "/preemptor-", "Insufficient cpu")
	c.ExpectMoves(0)
}

func TestOnlyNodeIsTainted(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1")
	c.Deploy(bed.Deployment("web", 1))
	r := c.Start(quickly()...)

	c.Taint("n1", retired)

	awaitHold(t, r, "NoRoom", "0/1 nodes are available", "untolerated taint")
	c.ExpectMoves(0)
}

func TestPodsThatFitNowhereBlockNoMove(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 2).On("n1"),
		bed.Deployment("huge", 3).Requests("64", "1Gi").Unready(),
		bed.Deployment("picky", 3).Requests("4", "1Gi").Selects("disktype=tape").Unready())
	c.Start(quickly(c.Policy(taints))...)

	c.Taint("n1", retired)

	c.AwaitLayout(bed.Layout{"n2": 2}, "web")
	c.ExpectMoves(2)
}

func TestLastLiveReplicaStaysAfterATotalPowerCut(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2", "n3", "n4")
	c.Deploy(bed.Deployment("web", 3).On("n1", "n2", "n3"), bed.Deployment("single", 1).On("n1"))
	c.Taint("n1", retired)
	c.Must(c.Kubelets.Silence(t.Context(), "n2"))
	c.Must(c.Kubelets.Silence(t.Context(), "n3"))
	// The scheduler would still send pods to the dead nodes, so keep them from being a reason to hold.
	c.Cordon("n2")
	c.Cordon("n3")

	c.Start(quickly("--calm-time=1s")...)

	c.AwaitLayout(bed.Layout{"n4": 1}, "single")
	c.ExpectMoves(1)
}
