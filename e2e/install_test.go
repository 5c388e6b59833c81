package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/e2e/bed"
	"reseat.dev/reseat/e2e/kubelet"
)

const installNamespace = "reseat"

func runAsAdmin(t *testing.T, c *bed.Cluster, program string, args ...string) *bed.Reseat {
	t.Helper()
	return bed.Exec(t, bed.Tool(t, program), []string{"KUBECONFIG=" + c.Plane.Kubeconfig}, append(args, "-n", installNamespace)...)
}

func applyKustomization(t *testing.T, c *bed.Cluster, name string) {
	t.Helper()
	path := filepath.Join(bed.Root(t), "deploy", "kustomize", name)
	bed.Exec(t, bed.Tool(t, "kubectl"), []string{"KUBECONFIG=" + c.Plane.Kubeconfig}, "apply", "-k", path).Succeeds()
}

// addRestrictedNamespace makes the API server refuse any pod there that breaks the restricted Pod Security level.
func addRestrictedNamespace(c *bed.Cluster) {
	c.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: installNamespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}})
}

// installedPods waits until the real controllers have made n pods whose container has this argument.
func installedPods(t *testing.T, c *bed.Cluster, n int, arg string) (pods []*corev1.Pod) {
	t.Helper()
	c.Await("the pods with "+arg, func() bool {
		pods = slices.DeleteFunc(c.Pods(), func(pod *corev1.Pod) bool {
			return pod.Namespace != installNamespace || !kubelet.IsReady(pod) || !slices.Contains(pod.Spec.Containers[0].Args, arg)
		})
		return len(pods) == n
	})
	return pods
}

// expectNothingForbidden reads the API server's audit log.
func expectNothingForbidden(t *testing.T, c *bed.Cluster) {
	t.Helper()
	evicted := false
	for _, request := range c.Requests() {
		if !strings.HasPrefix(request.User, "system:serviceaccount:"+installNamespace+":") {
			continue
		}
		evicted = evicted || request.Resource == "pods/eviction"
		if request.Code == http.StatusForbidden {
			t.Errorf("%s may not %s %s", request.User, request.Verb, request.URI)
		}
	}
	if !evicted {
		t.Error("no eviction was made with the ServiceAccount's token")
	}
}

func TestHelmInstallUpgradeAndUninstall(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2", "n3")
	c.Deploy(bed.Deployment("web", 3).On("n1"))
	addRestrictedNamespace(c)
	values := bed.File(t, "values.yaml", `
leaderElection: {leaseDuration: 1h, renewDeadline: 50m, retryPeriod: 10m}
throttle: {qps: 2.5}
schedulerConfig: {apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration}
policy:
  apiVersion: descheduler/v1alpha2
  kind: DeschedulerPolicy
  profiles:
    - name: taints
      pluginConfig: [{name: RemovePodsViolatingNodeTaints}]
      plugins: {deschedule: {enabled: [RemovePodsViolatingNodeTaints]}}
`)
	if notes := runAsAdmin(t, c, "helm", "install", "reseat", chartPath(t), "-f", values).Succeeds(); !strings.Contains(notes, "reseat.dev/enabled=true") {
		t.Errorf("the notes don't say how to opt in:\n%s", notes)
	}
	pods := installedPods(t, c, 2, "--leader-elect")
	port := bed.NewPort(t)
	leader := c.RunContainer(pods[0], append(bed.LoopbackFlags(), port.Flag)...)
	leader.Await("Leading")
	for _, probe := range []*corev1.Probe{pods[0].Spec.Containers[0].LivenessProbe, pods[0].Spec.Containers[0].ReadinessProbe} {
		port.AwaitStatus(probe.HTTPGet.Path, http.StatusOK)
	}
	standby := c.RunContainer(pods[1], bed.LoopbackFlags()...)
	standby.Await("Standing by")
	c.Taint("n1", retired)
	leader.AwaitLines(3, "Move ended", "outcome=Helped")
	leader.Stop()
	standby.Await("Leading")

	c.Command("pause").Succeeds()
	runAsAdmin(t, c, "helm", "upgrade", "reseat", chartPath(t), "-f", values, "--set=logging.verbosity=1").Succeeds()
	upgraded := c.RunContainer(installedPods(t, c, 2, "--v=1")[0], bed.LoopbackFlags()...)
	upgraded.Await("Standing by")
	standby.Stop()
	c.Untaint("n1", "retired")
	c.Taint(c.Pods("web")[0].Spec.NodeName, retired)
	awaitHold(t, upgraded, "Paused")

	// The leader stops while it still has the right to release the Lease, which would otherwise last for an hour.
	finishStopping := c.SlowStop(time.Hour, installNamespace+"/")
	uninstall := runAsAdmin(t, c, "helm", "uninstall", "reseat")
	stopHook := installedPods(t, c, 1, "--stop-deployment=reseat")[0]
	stopping := c.RunContainer(stopHook)
	installedPods(t, c, 0, "run")
	upgraded.Stop()
	if c.Quiet(); !stopping.Running() {
		t.Error("the clean-up did not wait for the controller's pods to go")
	}
	finishStopping()
	stopping.Succeeds()
	c.Befall(kubelet.Succeeds, stopHook)
	installedPods(t, c, 0, "--stop-deployment=reseat")
	hook := installedPods(t, c, 1, "cleanup")[0]
	c.RunContainer(hook).Succeeds()
	c.Befall(kubelet.Succeeds, hook)
	uninstall.Succeeds()

	expectCleanedUp(t, c, installNamespace)
	c.Await("the roles to go", func() bool {
		roles, err := c.Client.RbacV1().ClusterRoles().List(t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=reseat"})
		c.Must(err)
		return len(roles.Items) == 0
	})
	expectNothingForbidden(t, c)
	expectFloor(t, c, 2, "web")
}

func TestReplicasWaitForASecondNode(t *testing.T) {
	t.Parallel()
	const own = installNamespace + "/"
	c := bed.New(t)
	c.AddNodes(bed.Node("n1"), bed.Node("n2").Off())
	addRestrictedNamespace(c)
	runAsAdmin(t, c, "helm", "install", "reseat", chartPath(t)).Succeeds()
	installedPods(t, c, 1, "--v=0")

	// The replica that waits does not hold up an upgrade.
	runAsAdmin(t, c, "helm", "upgrade", "reseat", chartPath(t), "--set=logging.verbosity=1").Succeeds()
	installedPods(t, c, 1, "--v=1")
	installedPods(t, c, 0, "--v=0")

	c.PowerOn("n2")
	c.AwaitLayout(bed.Layout{"n1": 1, "n2": 1}, own)
}

func TestReplicasShareANodeWhereTheyMust(t *testing.T) {
	t.Parallel()
	master := bed.Node("master").Taint("node-role.kubernetes.io/control-plane:NoSchedule")
	for name, tc := range map[string]struct {
		nodes    []*bed.NodeSpec
		values   string
		replicas int
	}{
		"the only node":               {[]*bed.NodeSpec{bed.Node("n1")}, "replicas=2", 2},
		"the only worker":             {[]*bed.NodeSpec{master, bed.Node("n1")}, "replicaSpread=ScheduleAnyway", 2},
		"more than there are workers": {[]*bed.NodeSpec{master, bed.Node("n1"), bed.Node("n2")}, "replicas=3", 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := bed.New(t)
			c.AddNodes(tc.nodes...)
			addRestrictedNamespace(c)
			runAsAdmin(t, c, "helm", "install", "reseat", chartPath(t), "--set="+tc.values).Succeeds()
			installedPods(t, c, tc.replicas, "run")
		})
	}
}

func TestHelmCronJobWithAPolicyOfYourOwn(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 1).On("n1"))
	c.Taint("n1", retired)
	addRestrictedNamespace(c)
	policy, err := os.ReadFile(strings.TrimPrefix(c.Policy(taints), "--policy-config-file="))
	c.Must(err)
	c.Create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: installNamespace, Name: "mine"}, Data: map[string]string{"rules": string(policy)}})
	runAsAdmin(t, c, "helm", "install", "nightly", chartPath(t), "--set=kind=CronJob,suspend=true,existingPolicy.configMap=mine,existingPolicy.key=rules").Succeeds()
	runAsAdmin(t, c, "kubectl", "create", "job", "now", "--from=cronjob/nightly-reseat").Succeeds()
	pod := installedPods(t, c, 1, "--once")[0]

	// It has never run, so only its ServiceAccount says where the pause belongs.
	c.Command("pause").Succeeds()
	paused := c.RunContainer(pod, bed.LoopbackFlags()...)
	paused.Succeeds()
	awaitHold(t, paused, "Paused")
	c.Command("resume").Succeeds()
	c.RunContainer(pod, bed.LoopbackFlags()...).Succeeds()

	c.AwaitLayout(bed.Layout{"n2": 1}, "web")
	expectNothingForbidden(t, c)
}

func TestKustomizeInstall(t *testing.T) {
	t.Parallel()
	for kind, replicas := range map[string]int{"deployment": 2, "job": 1} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			c := bed.New(t)
			c.Nodes("n1", "n2", "n3")
			c.Deploy(bed.Deployment("web", 1).On("n1"))
			c.Taint("n1", retired)
			applyKustomization(t, c, kind)

			r := c.RunContainer(installedPods(t, c, replicas, "run")[0], bed.LoopbackFlags()...)

			r.Await("Move ended", "outcome=Helped")
			c.Await("the move to be saved", func() bool { return strings.Contains(c.StateData(installNamespace)["state.json"], "Helped") })
			expectNothingForbidden(t, c)
		})
	}
}
