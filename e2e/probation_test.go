package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/e2e/bed"
	"reseat.dev/reseat/e2e/controlplane"
	"reseat.dev/reseat/e2e/kubelet"
)

func refuseNewPods(c *bed.Cluster) (lift func()) {
	return c.Admit(func(a *bed.Admission) {
		if a.Pod != nil {
			a.Deny(http.StatusForbidden, "not now")
		}
	})
}

func TestReplacementThatCrashesBeforeItIsAvailableIsTheOnlyMove(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 4).On("n1"))
	c.PatchDeployment("web", `{"spec":{"minReadySeconds":4}}`)
	c.Budget("web", "web", 3)
	c.DoomOn("n2", kubelet.CrashesAndBacksOff(time.Second, 200*time.Millisecond))
	r := c.Start(quickly(c.Policy(taints), "--backoff=100ms")...)

	c.Taint("n1", retired)

	r.Await("Move ended", "outcome=Crashed")
	c.Sleep(3 * time.Second) // the replacement is Ready again, several times
	c.ExpectMoves(1)
	expectFloor(t, c, 3, "web")
}

func TestPodsThatCrashOnANewNodeAreTakenBack(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1")
	c.Deploy(bed.Singles("app", 12, on("n1", "250m", "100Mi"))...)
	c.DoomOn("n2", kubelet.CrashesAfter(time.Second))
	r := c.Start(quickly("--steer")...)

	c.Nodes("n2")

	r.Await("Warning", "stalled", "node=n2")
	r.Await("Moving pod", "strategy=TakeBack")
	c.AwaitLayout(bed.Layout{"n1": 12})
	c.ExpectMoves(len(c.AwaitRest()))
	expectLayout(t, c, bed.Layout{"n1": 12})
}

func TestReplacementThatCannotRunIsOverdueAtOnceWithItsCause(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("local-image", 1).On("n1"), bed.Deployment("no-command", 1).On("n1"))
	c.Doom(kubelet.LacksImage, "local-image")
	c.Doom(kubelet.CannotRun, "no-command")
	c.Taint("n1", retired)

	r := c.Start(quickly(c.Policy(taints), "--move-timeout=10h")...)

	r.Await("overdue", "ErrImageNeverPull")
	r.Await("overdue", "RunContainerError")
}

func TestSlowPodsTripNoBreaker(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	for _, name := range bed.Names("probed", 3) {
		c.Deploy(bed.Deployment(name, 1).Probe(30 * time.Second).On("n1"))
		c.Doom(kubelet.ReadyAfter(8*time.Second), name)
	}
	c.Deploy(bed.StatefulSet("db", 1).Grace(time.Minute).On("n1"))
	c.SlowStop(8*time.Second, "db")
	c.Taint("n1", retired)

	r := c.Start(quickly(c.Policy(taints), "--move-timeout=30s")...)

	r.AwaitLines(4, "Move ended", "outcome=Helped")
	if overdue := r.Lines("overdue"); len(overdue) > 0 {
		t.Error(overdue[0].Text)
	}
}

func TestBreakerStaysOpenThroughAKill(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Singles("app", 8, on("n1", "100m", "100Mi"))...)
	refuseNewPods(c)
	flags := quickly(c.Policy(taints), "--move-timeout=1m")
	first := c.Start(flags...)
	c.Taint("n1", retired)
	first.Await("Breaker tripped")
	c.Await("plan to show the breaker", func() bool { return strings.Contains(c.Command("plan").Succeeds(), "BreakerOpen") })

	first.Kill()

	awaitHold(t, c.Start(flags...), "BreakerOpen")
	c.ExpectMoves(5)
}

func TestRunsWithNowhereToSaveTakeNoSecondPod(t *testing.T) {
	t.Parallel()
	c := bed.NewPrivate(t, controlplane.Options{})
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 3).On("n1"))
	lift := refuseNewPods(c)
	c.Taint("n1", retired)
	run := dropInRunner(t, c)
	flags := []string{c.Policy(taints), "--secure-port=0", "--move-timeout=2s"}

	var last *bed.Reseat
	for range 3 {
		last = run(flags...)
		last.Succeeds()
	}

	c.ExpectMoves(1)
	expectFloor(t, c, 2, "web")

	// After a scale-down no replacement is due, and the printed fix lets the moves go on.
	c.Scale("web", 2)
	lift()
	_, command, _ := strings.Cut(awaitHold(t, last, "Scaling", "an earlier run").Get("fix"), "run: kubectl ")
	bed.Exec(t, bed.Tool(t, "kubectl"), []string{"KUBECONFIG=" + c.Plane.Kubeconfig}, strings.Fields(command)...).Succeeds()
	run(c.Policy(taints), "--secure-port=0").Succeeds()
	expectLayout(t, c, bed.Layout{"n2": 2})
}

func TestLimitsHoldAcrossRuns(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 3).On("n1"))
	c.Taint("n1", retired)
	policy := c.Policy(taints, "DefaultEvictor: {migrationLimits: {objectLimiters: {workload: {duration: 1h, maxMigrating: 1}}}}")

	for range 3 {
		c.Launch(quickly(policy, "--once")...).Succeeds()
	}

	c.ExpectMoves(1)
}

func TestLosingTheRightToReadTheStateIsToldAndStopsTheMoves(t *testing.T) {
	t.Parallel()
	c := surgeable(t, "surging")
	c.Deploy(bed.Deployment("plain", 1).On("n2").Annotate("reseat.dev/surge=false"))
	c.Nodes("n3")
	start := c.Doom(kubelet.NeverReady, "surging")
	link := c.Link()
	r := c.Start(quickly("--surge", c.Policy(taints), link.Flag, "--move-timeout=1h")...)
	c.Taint("n1", retired)
	r.Await("Released pod")

	link.Fail(bed.Only("/configmaps", bed.Answers(http.StatusForbidden)))
	link.Cut()

	r.Await("Warning", "can't read whether it is paused")
	r.Await("Put pod back")
	start()
	c.Taint("n2", retired)
	awaitHold(t, r, "StateForbidden", "plain-", "grant it")
	expectText(t, c.Command("pause").Succeeds(), "No running reseat has confirmed it")
	c.Command("resume").Succeeds()
	c.ExpectMoves(0)

	link.Mend()
	c.AwaitLayout(bed.Layout{"n3": 2})
}

func TestPuttingAPodBackCostsOnlyItsReplacement(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*bed.Cluster, *bed.Reseat){
		"paused": func(c *bed.Cluster, _ *bed.Reseat) { c.Command("pause").Succeeds() },
		"killed, then cleanup": func(c *bed.Cluster, r *bed.Reseat) {
			r.Kill()
			c.Command("cleanup").Succeeds()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := surgeable(t)
			c.Deploy(bed.Deployment("web", 2).On("n1"))
			c.Admit(func(a *bed.Admission) {
				if a.Evicts != "" {
					a.Deny(http.StatusForbidden, "not now")
				}
			})
			namesOf := func() (names []string) {
				for _, pod := range c.Pods() {
					names = append(names, pod.Name)
				}
				return names
			}
			before := namesOf()
			r := c.Start(quickly("--surge", c.Policy(taints))...)
			c.Taint("n1", retired)
			c.AwaitLayout(bed.Layout{"n1": 2, "n2": 1})

			end(c, r)

			c.Await("the ReplicaSet to drop a pod", func() bool { return len(c.Pods()) == 2 })
			if after := namesOf(); !slices.Equal(after, before) {
				t.Errorf("the pods were %v, and are %v", before, after)
			}
		})
	}
}

func TestDrainGoesOnDuringASurge(t *testing.T) {
	t.Parallel()
	c := surgeable(t, "web")
	c.Budget("web", "web", 1)
	start := c.Doom(kubelet.NeverReady, "web")
	r := c.Start(quickly("--surge", c.Policy(taints))...)
	c.Taint("n1", retired)
	r.Await("Released pod")
	c.Await("the replacement", func() bool { return c.Layout()["n2"] == 1 })
	// Argo CD prunes only what has no owner.
	if orphan := slices.IndexFunc(storedPods(t, c), func(pod corev1.Pod) bool { return metav1.GetControllerOf(&pod) == nil }); orphan >= 0 {
		t.Error("a pod has no controller")
	}

	drain := runAsAdmin(t, c, "kubectl", "drain", "n1", fmt.Sprint("--timeout=", time.Minute))
	drain.Await("disruption budget")
	start()

	drain.Succeeds()
	c.AwaitLayout(bed.Layout{"n2": 1})
	expectFloor(t, c, 1, "web")
}
