package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/e2e/bed"
	"reseat.dev/reseat/e2e/kubelet"
)

// expectRefusal expects exit code 1 and one message, with no usage text or stack, that has all the parts.
func expectRefusal(t *testing.T, r *bed.Reseat, parts ...string) {
	t.Helper()
	if code := r.Wait(); code != 1 {
		t.Errorf("exit code %d, want 1", code)
	}
	text := r.String()
	expectText(t, text, parts...)
	if strings.Count(text, parts[0]) > 1 || strings.Contains(text, "Usage:") || strings.Contains(text, "goroutine") {
		t.Errorf("want one plain message, got:\n%s", text)
	}
}

func kubeconfigFor(t *testing.T, server string) string {
	t.Helper()
	return "--kubeconfig=" + bed.File(t, "kubeconfig", fmt.Sprintf(`
current-context: test
contexts: [{name: test, context: {cluster: test}}]
clusters: [{name: test, cluster: {server: %q}}]`, server))
}

func TestStartUpFailuresNameTheFix(t *testing.T) {
	t.Parallel()
	old := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"major": "1", "minor": "19", "gitVersion": "v1.19.16"}`)
	}))
	defer old.Close()
	nobody := bed.FreeAddress(t)
	for name, tc := range map[string]struct{ flags, want []string }{
		"no kubeconfig":         {nil, []string{"no kubeconfig", "--kubeconfig", "KUBECONFIG"}},
		"a missing kubeconfig":  {[]string{"--kubeconfig=gone.yaml"}, []string{"gone.yaml", "does not exist"}},
		"an unreachable server": {[]string{"--once", kubeconfigFor(t, "https://"+nobody)}, []string{"can't reach", nobody, "--kubeconfig"}},
		"a server too old":      {[]string{kubeconfigFor(t, old.URL)}, []string{"1.19.16", "upgrade"}},
	} {
		t.Run(name, func(t *testing.T) {
			expectRefusal(t, bed.Exec(t, bed.Binary(t), nil, append(bed.LoopbackFlags(), tc.flags...)...), tc.want...)
		})
	}
}

func TestBadPolicyStopsItAtTheStart(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 1).On("n1"))
	c.Taint("n1", retired)

	expectRefusal(t, c.Launch(c.Policy(taints, "maxNoOfPodsToEvictPerNod: 1")), "policy.yaml:3", "maxNoOfPodsToEvictPerNode")
	expectRefusal(t, c.Launch("--policy-config-file=gone.yaml"), "gone.yaml")
	expectNoWrites(t, c)
}

func TestMissingPermissionsAreListed(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Create(&corev1.ServiceAccount{ObjectMeta: c.Meta("powerless")})
	kubeconfig, err := c.Plane.ServiceAccountKubeconfig(t.Context(), c.Namespace, "powerless")
	c.Must(err)

	expectRefusal(t, c.Launch("--kubeconfig="+kubeconfig), "lacks permissions", "list, watch on pods", "create on pods/eviction", "Grant")
}

func TestWithNoNamespaceOptedInItPrintsTheCommand(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.AnnotateNamespace(c.Namespace, bed.EnabledAnnotation+"-")
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 1).On("n1"))
	c.Taint("n1", retired)

	r := c.Start(quickly()...)

	r.Await("kubectl annotate namespace", bed.EnabledAnnotation+"=true")
	c.ExpectMoves(0)
}

func TestOptOutModeTakesEveryOtherNamespace(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.AnnotateNamespace(c.Namespace, bed.EnabledAnnotation+"=false")
	c.AddNamespace("silent")
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 1).On("n1"), bed.Deployment("web", 1).In("silent").On("n1"))
	c.Taint("n1", retired)

	c.Start(quickly("--namespace-mode=opt-out")...)

	c.AwaitLayout(bed.Layout{"n2": 1}, "silent/web")
	c.ExpectMoves(1)
}

func TestSIGTERMEndsItInMidMove(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 3).On("n1"))
	r := c.Start()
	start := c.Doom(kubelet.NeverStarts, "web")
	c.Taint("n1", retired)
	c.AwaitMoves(1)

	signalled := time.Now()
	r.Stop()
	t.Logf("ended after %v", time.Since(signalled).Round(time.Millisecond))

	// The next run finds the move from the cluster, and carries on only when it is done.
	c.Start()
	c.ExpectMoves(1)
	start()
	c.AwaitLayout(bed.Layout{"n2": 3})
	expectFloor(t, c, 2, "web")
}

func TestOnceMovesEverythingThenExits(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 3).On("n1"), bed.Deployment("pinned", 1).Selects(bed.Hostname+"=n1"))
	c.Taint("n1", retired)

	r := c.Launch("--once")
	r.Succeeds()

	pods, err := c.Client.CoreV1().Pods(c.Namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName=n2,status.phase=Running"})
	c.Must(err)
	if len(pods.Items) != 3 {
		t.Errorf("it exited with %d replacements running, want 3", len(pods.Items))
	}
	expectText(t, r.Stdout(), "Moved 3 pods", "Held 1 pod")
	expectFloor(t, c, 2, "web")

	c.Launch("--once").Succeeds()
	c.ExpectMoves(3)
}

func TestDryRunDecidesAsARealRunWould(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.AddNodes(bed.Node("n1").Size("16", "32Gi"), bed.Node("n2"))
	c.Deploy(append(bed.Singles("large", 4, on("n1", "3", "1Gi")), bed.Deployment("guarded", 1).On("n1"))...)
	c.Budget("keep", "guarded", 1)
	c.Taint("n1", retired)

	dry := c.Start(quickly(c.Policy(taints), "--dry-run", "--leader-elect")...)
	dry.AwaitLines(3, "Holding pod", "/large")
	awaitHold(t, dry, "DisruptionBudget", "/guarded")
	c.ExpectMoves(0)
	dry.Stop()
	would := dry.Lines("Would move pod")
	if holds := dry.Lines("Holding pod"); len(would) != 1 || len(holds) != 4 {
		t.Fatalf("logged %d moves and %d holds, want 1 and 4", len(would), len(holds))
	}
	expectNoWrites(t, c)

	c.Start(quickly(c.Policy(taints))...)
	if move := c.ExpectMoves(1)[0]; c.Namespace+"/"+move.Pod != would[0].Get("pod") {
		t.Errorf("the real run evicted %s, and the dry run said: %s", move.Pod, would[0].Text)
	}
}

func TestDryRunNamespaceIsOnlyReported(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.AnnotateNamespace(c.Namespace, bed.EnabledAnnotation+"=dry-run")
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 1).On("n1"))
	r := c.Start(quickly()...)

	c.Taint("n1", retired)
	r.Await("Would move pod", "from=n1", "to=n2")
	c.ExpectMoves(0)

	c.OptIn(c.Namespace)
	c.AwaitLayout(bed.Layout{"n2": 1})
}
