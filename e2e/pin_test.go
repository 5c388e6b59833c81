package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/e2e/bed"
	"reseat.dev/reseat/e2e/kubelet"
)

const (
	pinsWork  = "Pinning, since"
	pinsFail  = "landings are only predicted"
	moveTo    = "reseat.dev/move-to="
	noMovesOf = "RemoveFailedPods"
)

// startPinning starts one replica, and waits until it counts on pins.
func startPinning(c *bed.Cluster, flags ...string) *bed.Reseat {
	r := c.Start(c.Pinning().Flags(quickly(flags...)...)...)
	r.Await(pinsWork)
	return r
}

// withAFullNode has the workloads on n1, which the scheduler likes as it does n2, and a node n3 that it would never choose.
func withAFullNode(t *testing.T, workloads ...*bed.Workload) *bed.Cluster {
	t.Helper()
	c := bed.New(t)
	c.Nodes("n1", "n2", "n3")
	for _, w := range workloads {
		w.On("n1")
	}
	c.Deploy(append(workloads, ballast("n3", "3", "6Gi"))...)
	return c
}

func expectNothingGated(c *bed.Cluster) {
	c.Await("every gate and placeholder to go", func() bool { return len(c.Gated(bed.PinGate))+len(c.Gated(bed.PlaceholderGate)) == 0 })
}

func TestMoveToTheFullestNode(t *testing.T) {
	t.Parallel()
	c := withAFullNode(t, bed.Deployment("web", 1), bed.StatefulSet("db", 1), bed.Deployment("wiki", 1).Annotate(surgeAnnotation),
		bed.Deployment("large", 1).Requests("2", "1Gi"))
	move := func(workload string, flags ...string) *bed.Reseat {
		return c.Command(append([]string{"move", "pod", "-n", c.Namespace, c.Pods(workload)[0].Name}, flags...)...)
	}
	unpinned := c.Start(quickly(c.Policy(noMovesOf))...)
	expectRefusal(t, move("web", "--to=n3"), "WouldNotHelp", "outscores n3 for its share of free resources", "use --pin")
	move("web", "--withdraw").Succeeds()
	unpinned.Stop()
	startPinning(c, "--surge", c.Policy(noMovesOf))

	for _, workload := range []string{"web", "db", "wiki"} {
		expectText(t, move(workload, "--to=n3").Succeeds(), "is Ready on n3")
	}
	expectRefusal(t, move("large", "--to=n3"), "NoRoom", "NodeResourcesFit", "Insufficient cpu")
	expectRefusal(t, move("large", "--to=n9"), `"n9" not found`)
	expectRefusal(t, move("large", "--to=n1"), "on node n1 already")

	expectLayout(t, c, bed.Layout{"n1": 1, "n3": 4})
	expectFloor(t, c, 1, "wiki")
	expectNothingGated(c)
	var state struct{ Recent []struct{ AskedBy string } }
	c.Must(json.Unmarshal([]byte(c.StateData(metav1.NamespaceSystem)["state.json"]), &state))
	if len(state.Recent) != 3 || state.Recent[0].AskedBy == "" {
		t.Fatalf("the records are %+v, want three that say who asked", state.Recent)
	}
	expectText(t, kubectl(t, c, "get", "events", "-n", c.Namespace).Succeeds(), "asked for by "+state.Recent[0].AskedBy, "pinned to node n3")
	expectText(t, c.Command("__complete", "move", "pod", "web", "--to", "n").Succeeds(), "n1\nn2\nn3\n")
	expectText(t, c.Command("__complete", "move", "pod", "-n", c.Namespace, "d").Succeeds(), "db-0\n")
}

func TestAnOperatorsPodIsPinned(t *testing.T) {
	t.Parallel()
	c := withAFullNode(t)
	owner := &corev1.ConfigMap{ObjectMeta: c.Meta("operator")}
	owner, err := c.Client.CoreV1().ConfigMaps(c.Namespace).Create(t.Context(), owner, metav1.CreateOptions{})
	c.Must(err)
	create := func(name string) {
		meta := c.Meta(name)
		meta.Labels, meta.OwnerReferences = map[string]string{"app": "db"}, []metav1.OwnerReference{*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap"))}
		c.Create(&corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: bed.Image}}}})
	}
	create("first")
	c.Await("the pod to be Ready", func() bool { return c.Ready("db") == 1 })
	startPinning(c, c.Policy(noMovesOf))

	c.AnnotatePod(c.Pods("db")[0], moveTo+"n3")
	c.AwaitMoves(1)
	create("second")

	c.AwaitLayout(bed.Layout{"n3": 1}, "db")
	expectNothingGated(c)
}

func TestPodsGoRoundANodeThatMustBeAvoided(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"--pin", "--steer"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			c := bed.New(t)
			c.AddNodes(bed.Node("n1"), bed.Node("n2"), bed.Node("arm").Label(corev1.LabelArchStable+"=arm64"))
			c.Deploy(append(bed.Singles("app", 8, on("n1", "400m", "800Mi")), ballast("n2", "800m", "1600Mi"))...)
			flags := []string{way}
			if way == "--pin" {
				flags = c.Pinning().Flags()
			}

			c.Start(quickly(append(flags, c.Policy("Rebalance"))...)...)

			c.AwaitLayout(bed.Layout{"n1": 5, "n2": 4})
			c.ExpectMoves(3)
			expectWasted(t, c, 0)
		})
	}
}

func TestACrashLoopTriesAnotherNodeAndThenBacksOff(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 1).On("n1"), ballast("n2", "2", "4Gi"))
	r := startPinning(c, c.Policy(restarts), "--backoff=1h")

	c.Doom(crashing, "web")
	c.Befall(crashing, c.Pods("web")...)

	awaitHold(t, r, "BackingOff")
	if moves := c.ExpectMoves(1); moves[0].To != "n2" {
		t.Errorf("moved %v, want it to try n2", moves[0])
	}
}

func TestAMoveThatHurtIsTakenBackByAPin(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "bad")
	c.Deploy(bed.Deployment("web", 1).On("n1"), ballast("n1", "2", "4Gi"))
	c.DoomOn("bad", kubelet.CrashesAfter(time.Second))
	r := startPinning(c, c.Policy(noMovesOf))

	c.AnnotatePod(c.Pods("web")[0], "reseat.dev/move=true")

	r.Await("Moving pod", "strategy=TakeBack", "pinned=true")
	c.AwaitLayout(bed.Layout{"n1": 1}, "web")
	c.ExpectMoves(2)
}

// slowToMove has a StatefulSet whose pod fills the only other node, and stops only when told to.
func slowToMove(t *testing.T) (c *bed.Cluster, finishStopping func()) {
	t.Helper()
	c = bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.StatefulSet("db", 1).Requests("3", "1Gi").On("n1"))
	return c, c.SlowStop(time.Hour, "db")
}

func TestTheRoomIsReservedWhileAPodStops(t *testing.T) {
	t.Parallel()
	c, finishStopping := slowToMove(t)
	addRestrictedNamespace(c)
	r := startPinning(c, c.Policy(taints), "--state-namespace="+installNamespace)

	c.Taint("n1", retired)
	c.AwaitMoves(1)
	c.Deploy(bed.Deployment("rival", 1).Requests("3", "1Gi").Unready())
	c.Await("the scheduler to turn the rival down", func() bool {
		return slices.ContainsFunc(c.Pods("rival")[0].Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable })
	})
	// An autoscaler adds nodes for the pods that the scheduler has turned down.
	if placeholder := c.Gated(bed.PlaceholderGate)[0]; placeholder.Status.Conditions[0].Reason != corev1.PodReasonSchedulingGated {
		t.Errorf("the placeholder shows %v, want it to be gated and not unschedulable", placeholder.Status.Conditions)
	}
	finishStopping()

	c.AwaitLayout(bed.Layout{"n2": 1}, "db")
	r.Await("Move ended", "outcome=Helped")
	expectNothingGated(c)
	expectLayout(t, c, bed.Layout{"": 1}, "rival")
}

func TestAPlaceholderThatAQuotaRefuses(t *testing.T) {
	t.Parallel()
	c, finishStopping := slowToMove(t)
	addRestrictedNamespace(c)
	none := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")}
	quota, err := c.Client.CoreV1().ResourceQuotas(installNamespace).Create(t.Context(),
		&corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "none"}, Spec: corev1.ResourceQuotaSpec{Hard: none}}, metav1.CreateOptions{})
	c.Must(err)
	quota.Status = corev1.ResourceQuotaStatus{Hard: none, Used: none}
	_, _ = c.Client.CoreV1().ResourceQuotas(installNamespace).UpdateStatus(t.Context(), quota, metav1.UpdateOptions{}) // its controller may have been first
	pinning := c.Pinning()
	flags := quickly("--state-namespace=" + installNamespace)
	strict := c.Start(pinning.Flags(append(flags, c.Policy(taints, "DefaultEvictor: {migrationLimits: {reservationFirst: true}}"))...)...)

	c.Taint("n1", retired)
	awaitHold(t, strict, "CannotPin", "could not be reserved", "quota")
	c.ExpectMoves(0)
	strict.Stop()

	c.Start(pinning.Flags(append(flags, c.Policy(taints))...)...).Await("goes on without its room reserved")
	finishStopping()
	c.AwaitLayout(bed.Layout{"n2": 1}, "db")
}

func TestOnePodIsGatedWhateverElseIsCreated(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*bed.Cluster){
		"a scale-up": func(c *bed.Cluster) { c.Scale("web", 20) },
		"a rollout":  func(c *bed.Cluster) { c.RollOut("web") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := withAFullNode(t, bed.Deployment("web", 3).Requests("10m", "10Mi"))
			link, changed := c.Link(), make(chan struct{})
			link.Fail(bed.Only("/eviction", holdUntil(changed)))
			r := startPinning(c, c.Policy(noMovesOf), link.Flag, "-v=1")

			c.AnnotatePod(c.Pods("web")[0], moveTo+"n3")
			r.Await("Set a pin")
			change(c)
			close(changed)

			r.Await("Ended a pin")
			c.Await("every pod to be Ready", func() bool { return c.Ready("web") == len(c.Pods("web")) })
			c.Quiet()
			gated := c.EverGated()
			if len(gated) > 1 || name == "a scale-up" && (len(gated) == 0 || gated[0].Node != "n3") {
				t.Errorf("the gated pods were %+v, want one for the one move", gated)
			}
			for _, pod := range gated {
				t.Logf("gated for %v", pod.Lifted.Sub(pod.Seen).Round(time.Millisecond))
			}
			expectNothingGated(c)
		})
	}
}

func TestAPinNeverOverrulesWhatAPodPrefers(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.AddNodes(bed.Node("n1").Label("disk=ssd"), bed.Node("n2"))
	c.Deploy(bed.Singles("app", 6, func(w *bed.Workload) *bed.Workload { return on("n1", "450m", "200Mi")(w).Prefers("disk=ssd") })...)

	hold := awaitHold(t, startPinning(c, c.Policy(lnu)), "WouldNotHelp")

	c.ExpectMoves(0)
	if strings.Contains(hold.Text, "--pin") {
		t.Errorf("the hold advises what would not help: %s", hold.Text)
	}
}

func TestCachedImagesDoNotKeepPodsPiledUp(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Kubelets.SetImageSize(bed.Image, 1<<31)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Singles("app", 8, on("n1", "200m", "400Mi"))...)
	c.Await("n1 to list the image", func() bool {
		node, err := c.Client.CoreV1().Nodes().Get(t.Context(), "n1", metav1.GetOptions{})
		return err == nil && len(node.Status.Images) > 0
	})
	expectText(t, c.Command("plan", "-o", "wide").Succeeds(), "ImageLocality", "--pin", "--steer")
	expectText(t, c.Command("plan", "--pin").Succeeds(), "pinned")

	startPinning(c)

	c.AwaitLayout(bed.Layout{"n1": 4, "n2": 4})
	c.ExpectMoves(4)
}
