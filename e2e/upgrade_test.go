package e2e

import (
	"encoding/json"
	"flag"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"reseat.dev/reseat/e2e/bed"
	"reseat.dev/reseat/e2e/kubelet"
)

const leftoversFile = "testdata/left-by-release.json"

var recordRelease = flag.Bool("record-release", false, "rewrite "+leftoversFile+" with what the binary under test leaves behind")

// leftovers are what a release had written to a cluster when it was killed.
type leftovers struct {
	At time.Time `json:"at"`
	// Names are the names and UIDs that differ in each cluster, in the order of upgradeCluster's.
	Names       []string          `json:"names"`
	State       metav1.ObjectMeta `json:"state"`
	StateData   map[string]string `json:"stateData"`
	ReleasedPod metav1.ObjectMeta `json:"releasedPod"`
	SteeredNode metav1.ObjectMeta `json:"steeredNode"`
	Taints      []corev1.Taint    `json:"taints"`
}

// upgradeCluster has three pools of two nodes, each with a workload whose name says what the release did to it.
func upgradeCluster(t *testing.T) (c *bed.Cluster, names []string) {
	t.Helper()
	c = bed.New(t)
	c.AddNodes(bed.Node("n1").Label("pool=a"), bed.Node("n2").Label("pool=a"), bed.Node("n3").Label("pool=b"),
		bed.Node("n4").Label("pool=b"), bed.Node("n5").Label("pool=c"), bed.Node("n6").Label("pool=c"))
	c.Deploy(
		bed.Deployment("released", 1).Selects("pool=a").Annotate(surgeAnnotation).On("n1"),
		bed.Deployment("steered", 1).Selects("pool=b").On("n3"), ballast("n4", "2", "4Gi"),
		bed.Deployment("failed", 1).Selects("pool=c").Annotate(surgeAnnotation).On("n5"))
	for _, pod := range c.Pods("released", "steered", "failed") {
		names = append(names, pod.Name, string(pod.UID), string(metav1.GetControllerOf(pod).UID), pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	}
	return c, append(names, c.Namespace)
}

func upgradeFlags(c *bed.Cluster, moveTimeout string) []string {
	return quickly("--surge", "--steer", "--backoff=1h", "--move-timeout="+moveTimeout, c.Policy(taints))
}

// stallReplacements keeps the surge's replacement from turning Ready, and the steered pod's from being created.
func stallReplacements(c *bed.Cluster) (lift func()) {
	start := c.Doom(kubelet.NeverReady, "released")
	admit := c.Admit(func(a *bed.Admission) {
		if a.Pod != nil && a.Pod.Labels["app"] == "steered" {
			a.Deny(403, "not now")
		}
	})
	return func() { admit(); start() }
}

// savedMoves is the part of the state that tells of moves.
type savedMoves struct {
	InFlight, Recent []savedMove
}

type savedMove struct{ Pod, Outcome string }

func savedMovesOf(c *bed.Cluster) (saved savedMoves) {
	if text := c.StateData(metav1.NamespaceSystem)["state.json"]; text != "" {
		c.Must(json.Unmarshal([]byte(text), &saved))
	}
	return saved
}

// recordLeftovers has the binary fail one move, kills it in the middle of two more, and pauses it.
func recordLeftovers(t *testing.T) {
	c, names := upgradeCluster(t)
	released := c.Pods("released")[0]
	c.Doom(kubelet.NeverReady, "failed")
	r := c.Start(upgradeFlags(c, "3s")...)
	c.Taint("n5", retired)
	awaitHold(t, r, "BackingOff")
	r.Await("Put pod back")
	r.Stop()

	stallReplacements(c)
	r = c.Start(upgradeFlags(c, "1h")...)
	c.Taint("n1", retired)
	c.AnnotatePod(c.Pods("steered")[0], "reseat.dev/move=true")
	c.Await("both moves to be under way", func() bool {
		return len(c.Pods("released")) == 2 && len(c.Moves("steered")) == 1 && strings.Contains(c.StateData(metav1.NamespaceSystem)["state.json"], `"steer":["n3"]`)
	})
	r.Kill()
	c.Command("pause", "--reason=upgrading").Succeeds()

	core := c.Client.CoreV1()
	state, err := core.ConfigMaps(metav1.NamespaceSystem).Get(t.Context(), bed.StateName, metav1.GetOptions{})
	c.Must(err)
	released, err = core.Pods(c.Namespace).Get(t.Context(), released.Name, metav1.GetOptions{})
	c.Must(err)
	node, err := core.Nodes().Get(t.Context(), "n3", metav1.GetOptions{})
	c.Must(err)
	written := func(meta *metav1.ObjectMeta) metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: meta.Name, Labels: meta.Labels, Annotations: meta.Annotations}
	}
	text, err := json.MarshalIndent(leftovers{
		At: time.Now().UTC(), Names: names, State: written(&state.ObjectMeta), StateData: state.Data,
		ReleasedPod: written(&released.ObjectMeta), SteeredNode: written(&node.ObjectMeta), Taints: node.Spec.Taints,
	}, "", "  ")
	c.Must(err)
	c.Must(os.WriteFile(leftoversFile, append(text, '\n'), 0o644))
}

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)`)

// readLeftovers returns them as if they had just been written, in the cluster with these names.
func readLeftovers(c *bed.Cluster, names []string) (left leftovers) {
	data, err := os.ReadFile(leftoversFile)
	c.Must(err)
	c.Must(json.Unmarshal(data, &left))
	var pairs []string
	for i, recorded := range left.Names {
		pairs = append(pairs, recorded, names[i])
	}
	age := time.Since(left.At).Truncate(time.Second)
	text := timestamp.ReplaceAllStringFunc(strings.NewReplacer(pairs...).Replace(string(data)), func(text string) string {
		at, err := time.Parse(time.RFC3339Nano, text)
		c.Must(err)
		return at.Add(age).Format(time.RFC3339Nano)
	})
	c.Must(json.Unmarshal([]byte(text), &left))
	return left
}

// leftByRelease returns a cluster as the release left it, and the released pod as it was before its surge.
func leftByRelease(t *testing.T) (c *bed.Cluster, before *corev1.Pod, lift func()) {
	t.Helper()
	c, names := upgradeCluster(t)
	left, core := readLeftovers(c, names), c.Client.CoreV1()
	before, lift = c.Pods("released")[0], stallReplacements(c)
	c.Taint("n1", retired)
	c.Taint("n5", retired)
	left.State.Namespace = metav1.NamespaceSystem
	c.Create(&corev1.ConfigMap{ObjectMeta: left.State, Data: left.StateData})
	c.Must(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		pod, err := core.Pods(c.Namespace).Get(t.Context(), left.ReleasedPod.Name, metav1.GetOptions{})
		c.Must(err)
		pod.Labels, pod.Annotations = left.ReleasedPod.Labels, left.ReleasedPod.Annotations
		_, err = core.Pods(c.Namespace).Update(t.Context(), pod, metav1.UpdateOptions{})
		return err
	}))
	c.Must(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node, err := core.Nodes().Get(t.Context(), left.SteeredNode.Name, metav1.GetOptions{})
		c.Must(err)
		node.Annotations, node.Spec.Taints = left.SteeredNode.Annotations, left.Taints
		_, err = core.Nodes().Update(t.Context(), node, metav1.UpdateOptions{})
		return err
	}))
	c.Delete(c.Pods("steered")[0])
	c.Await("the surge's replacement", func() bool { return len(c.Pods("released")) == 2 && len(c.Pods("steered")) == 0 })
	if pods, nodes := strays(t, c), steered(t, c); !slices.Contains(pods, before.Name) || !slices.Equal(nodes, []string{"n3"}) {
		t.Fatalf("the released pods are %v and the steered nodes %v, want %s and n3", pods, nodes, before.Name)
	}
	return c, before, lift
}

func awaitUndone(t *testing.T, c *bed.Cluster, before *corev1.Pod) {
	t.Helper()
	c.Await("the taint to be lifted", func() bool { return len(steered(t, c)) == 0 })
	c.Await("the released pod to be as it was, and alone", func() bool {
		pods := c.Pods("released")
		return len(pods) == 1 && pods[0].UID == before.UID && metav1.GetControllerOf(pods[0]) != nil &&
			maps.Equal(pods[0].Labels, before.Labels) && maps.Equal(pods[0].Annotations, before.Annotations)
	})
}

func TestUpgradeTakesOverWhatTheReleaseLeft(t *testing.T) {
	if *recordRelease {
		t.Run("recording", recordLeftovers)
	}
	t.Parallel()

	t.Run("the controller", func(t *testing.T) {
		t.Parallel()
		c, before, lift := leftByRelease(t)
		failed, inFlight := c.Pods("failed")[0].Name, savedMovesOf(c).InFlight
		evicted := inFlight[slices.IndexFunc(inFlight, func(m savedMove) bool { return strings.HasPrefix(m.Pod, "steered-") })].Pod
		expectText(t, c.Command("plan", "-o", "json").Succeeds(), `"policy": "Published"`, `"backoff": "1h0m0s"`, "upgrading")

		r := c.Start(upgradeFlags(c, "1h")...)

		r.Await("Paused", "reason=upgrading")
		awaitUndone(t, c, before)
		lift()
		r.Await("Move ended", evicted)
		c.Await("the release's failed move and its move in flight to be saved as ended", func() bool {
			outcomes := map[string]string{}
			for _, move := range savedMovesOf(c).Recent {
				outcomes[move.Pod] = move.Outcome
			}
			return outcomes[failed] == "NeverReady" && outcomes[evicted] != ""
		})
		if requests := evictionRequests(c); len(requests) > 0 {
			t.Errorf("reseat asked for %d evictions while it was paused", len(requests))
		}

		c.Command("resume").Succeeds()

		c.AwaitLayout(bed.Layout{"n2": 1}, "released")
		awaitHold(t, r, "BackingOff", failed)
		expectLayout(t, c, bed.Layout{"n5": 1}, "failed")
		expectFloor(t, c, 1, "released", "failed")
	})

	t.Run("cleanup", func(t *testing.T) {
		t.Parallel()
		c, before, _ := leftByRelease(t)

		c.Command("cleanup").Succeeds()

		awaitUndone(t, c, before)
		if data := c.StateData(metav1.NamespaceSystem); data != nil {
			t.Errorf("the state is still there: %v", data)
		}
	})
}
