//go:build real && linux

package real

import (
	"testing"

	"reseat.dev/reseat/e2e/bed"
)

func TestSurgeUnderTraffic(t *testing.T) {
	t.Parallel()
	c := New(t)
	c.AddNodes(small("n1", "n2", "n3")...)
	// A plain eviction beside it shows that the traffic can see an outage.
	c.Deploy(
		app()(bed.Deployment("web", 1)).Probe(0).On("n1").Annotate("reseat.dev/surge=true"),
		app()(bed.Deployment("plain", 1)).Probe(0).On("n1"),
	)
	r := Install(t, c, "surge: true")
	web, plain := Serve(t, c, "web"), Serve(t, c, "plain")

	// Two moves, because a request is lost only in a short window that one may miss.
	for moves := 1; moves <= 2; moves++ {
		from := c.Pods("web")[0].Spec.NodeName
		c.Taint(from, retired)
		c.Await("web's old pod to be evicted", func() bool { return len(c.Moves("web")) == moves && len(c.Pods("web")) == 1 })
		to := c.Pods("web")[0].Spec.NodeName
		answered := web.Answers(to)
		c.Await("300 more answers from "+to, func() bool { return web.Answers(to) >= answered+300 })
	}

	failed, failedPlainly := web.Stop(), plain.Stop()
	t.Logf("with a surge %d requests failed and %d were answered; with a plain eviction %d failed",
		len(failed), web.Answers("n1")+web.Answers("n2")+web.Answers("n3"), len(failedPlainly))
	if len(failed) > 0 {
		t.Errorf("%d requests failed, the first %v", len(failed), failed[0])
	}
	if len(failedPlainly) == 0 {
		t.Error("no request failed during a plain eviction, so the traffic shows nothing")
	}
	r.Await("Move ended", "outcome=Helped", "/web-")
}

func TestADrainUnderTraffic(t *testing.T) {
	t.Parallel()
	c := New(t)
	c.AddNodes(small("n1", "n2", "n3")...)
	// The drain may evict the old pod the moment that the new one is Ready, so the app must outlast kube-proxy's next sync.
	c.Deploy(app("--linger=3s")(bed.Deployment("web", 1)).Probe(0).On("n1").Annotate("reseat.dev/surge=true"))
	c.Budget("web", "web", 1)
	Install(t, c, "surge: true\npreset: homelab")
	web := Serve(t, c, "web")

	bed.Exec(t, bed.Tool(t, "kubectl"), []string{"KUBECONFIG=" + c.Plane.Kubeconfig}, "drain", "n1", "--pod-selector=app=web", "--timeout=80s").Succeeds()

	to := c.Pods("web")[0].Spec.NodeName
	answered := web.Answers(to)
	c.Await("300 more answers from "+to, func() bool { return web.Answers(to) >= answered+300 })
	if failed := web.Stop(); len(failed) > 0 {
		t.Errorf("%d requests failed, the first %v", len(failed), failed[0])
	}
}
