package e2e

import (
	"net"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"reseat.dev/reseat/e2e/bed"
)

// runPinning runs an installed pod, and points the chart's Service at it, since simulated pods have no address.
func runPinning(t *testing.T, c *bed.Cluster, pod *corev1.Pod) *bed.Reseat {
	t.Helper()
	address := bed.FreeAddress(t)
	_, port, err := net.SplitHostPort(address)
	c.Must(err)
	runAsAdmin(t, c, "kubectl", "patch", "service", "reseat-pin", "--type=merge",
		`--patch={"spec":{"type":"ExternalName","externalName":"localhost","clusterIP":"","clusterIPs":null}}`).Succeeds()
	runAsAdmin(t, c, "kubectl", "patch", "mutatingwebhookconfiguration", "reseat-pin", "--type=json",
		`--patch=[{"op":"replace","path":"/webhooks/0/clientConfig/service/port","value":`+port+`}]`).Succeeds()
	r := c.RunContainer(pod, append(bed.LoopbackFlags(), "--pin-address="+address)...)
	r.Await(pinsWork)
	return r
}

func TestTheChartSetsUpPins(t *testing.T) {
	t.Parallel()
	values := "--set=pin=true,surge=true,replicas=1"
	for way, install := range map[string]func(*testing.T, *bed.Cluster){
		"helm, and an upgrade": func(t *testing.T, c *bed.Cluster) {
			certificate := func() string {
				return runAsAdmin(t, c, "kubectl", "get", "secret", "reseat-pin", "-o=jsonpath={.data}").Succeeds()
			}
			runAsAdmin(t, c, "helm", "install", "reseat", chartPath(t), values).Succeeds()
			before := certificate()
			if runAsAdmin(t, c, "helm", "upgrade", "reseat", chartPath(t), values).Succeeds(); certificate() != before {
				t.Error("the upgrade changed the certificate")
			}
		},
		"helm template twice": func(t *testing.T, c *bed.Cluster) {
			for range 2 {
				kubectl(t, c, "apply", "-f", bed.File(t, "all.yaml", helmTemplate(t, "--no-hooks", values).Succeeds())).Succeeds()
			}
		},
	} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			c := withAFullNode(t, bed.StatefulSet("db", 1), bed.Deployment("wiki", 1).Annotate(surgeAnnotation))
			addRestrictedNamespace(c)
			install(t, c)
			r := runPinning(t, c, installedPods(t, c, 1, "--pin")[0])

			for _, pod := range c.Pods("db", "wiki") {
				c.AnnotatePod(pod, moveTo+"n3")
			}

			r.AwaitLines(2, "Move ended", "outcome=Helped")
			c.AwaitLayout(bed.Layout{"n3": 2}, "db", "wiki")
			expectNothingGated(c)
			expectNothingForbidden(t, c)
			for _, line := range r.Lines("err=") {
				t.Errorf("reseat logged: %s", line.Text)
			}
		})
	}
}

func kubectl(t *testing.T, c *bed.Cluster, args ...string) *bed.Reseat {
	t.Helper()
	return bed.Exec(t, bed.Tool(t, "kubectl"), []string{"KUBECONFIG=" + c.Plane.Kubeconfig}, args...)
}

func TestTheAdmissionPolicyLeavesReseatOnlyItsOwnFields(t *testing.T) {
	t.Parallel()
	c := withAFullNode(t, bed.StatefulSet("db", 1))
	addRestrictedNamespace(c)
	runAsAdmin(t, c, "helm", "install", "reseat", chartPath(t), "--set=pin=true,surge=true,replicas=1").Succeeds()
	own := installedPods(t, c, 1, "--pin")[0]
	gated := &corev1.Pod{ObjectMeta: c.Meta("gated"), Spec: corev1.PodSpec{
		Containers: []corev1.Container{{Name: "main", Image: bed.Image}}, SchedulingGates: []corev1.PodSchedulingGate{{Name: "example.com/queue"}},
	}}
	c.Create(gated)
	config := rest.CopyConfig(c.Plane.Config)
	config.Impersonate.UserName = "system:serviceaccount:reseat:reseat"
	asReseat, dryRun := kubernetes.NewForConfigOrDie(config).CoreV1(), []string{metav1.DryRunAll}
	patch := func(pod, patch string, subresource ...string) error {
		_, err := asReseat.Pods(c.Namespace).Patch(t.Context(), pod, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{DryRun: dryRun}, subresource...)
		return err
	}
	const relabel = `{"metadata":{"labels":{"app":"other"}}}`
	c.Await("the policy to take effect", func() bool { return patch("db-0", relabel) != nil })

	_, creation := asReseat.Pods(installNamespace).Create(t.Context(),
		&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "runs"}, Spec: own.Spec}, metav1.CreateOptions{DryRun: dryRun})
	for what, err := range map[string]error{
		"change a label":       patch("db-0", relabel),
		"remove a label":       patch("db-0", `{"metadata":{"labels":{"app":null}}}`),
		"add an annotation":    patch("db-0", `{"metadata":{"annotations":{"a":"b"}}}`),
		"add a finalizer":      patch("db-0", `{"metadata":{"finalizers":["example.com/keep"]}}`),
		"drop the owner":       patch("db-0", `{"metadata":{"ownerReferences":null}}`),
		"set a deadline":       patch("db-0", `{"spec":{"activeDeadlineSeconds":1}}`),
		"change an image":      patch("gated", `{"spec":{"containers":[{"name":"main","image":"other"}]}}`),
		"lift another's gate":  patch("gated", `{"spec":{"schedulingGates":null}}`),
		"nominate another pod": patch("gated", `{"status":{"nominatedNodeName":"n1"}}`, "status"),
		"fail a pod":           patch("db-0", `{"status":{"phase":"Failed"}}`, "status"),
		"create a pod":         creation,
		"delete a pod":         asReseat.Pods(installNamespace).Delete(t.Context(), own.Name, metav1.DeleteOptions{DryRun: dryRun}),
	} {
		if err == nil || !strings.Contains(err.Error(), "reseat may") {
			t.Errorf("asked to %s, the API server answered %v, want the policy's refusal", what, err)
		}
	}
	// A surge's patch is still allowed.
	c.Must(patch("db-0", `{"metadata":{"labels":{"reseat.dev/released":"true"},"annotations":{"reseat.dev/released":"{}"},"ownerReferences":null}}`))
}

func TestTheWebhookIsAskedOnlyAboutPodsThatCouldBePinned(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1")
	pinning := c.Pinning()
	pinning.RouteTo("")

	c.Deploy(bed.DaemonSet("agent", 1), bed.Pod("bare"), bed.Deployment("own", 1).Annotate(bed.EnabledAnnotation+"=false"),
		bed.Deployment("bound", 1).With(func(pod *corev1.PodTemplateSpec) { pod.Spec.NodeName = "n1" }))
	if pinning.Called() {
		t.Error("the webhook was asked about a pod that could never be pinned")
	}
	if c.Deploy(bed.Deployment("web", 1)); !pinning.Called() {
		t.Error("the webhook was not asked about a Deployment's pod")
	}
}
