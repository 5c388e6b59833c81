package e2e

import (
	"net/http"
	"sync/atomic"
	"testing"

	"reseat.dev/reseat/e2e/bed"
)

func TestBrokenWatchResumesWithoutAList(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 3).On("n1"))
	link, port := c.Link(), bed.NewPort(t)
	c.Start(c.Policy(taints), link.Flag, port.Flag)
	port.AwaitMetric(1, "reseat_watches_healthy")

	link.Fail(bed.Answers(http.StatusTooManyRequests))
	link.Cut()
	port.AwaitMetric(0, "reseat_watches_healthy")
	c.Taint("n1", retired)

	var lists atomic.Int32
	link.Fail(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		isList := !r.URL.Query().Has("watch") || r.URL.Query().Has("sendInitialEvents")
		if isList && (r.URL.Path == "/api/v1/pods" || r.URL.Path == "/api/v1/nodes") {
			lists.Add(1)
		}
		pass.ServeHTTP(w, r)
	})
	c.AwaitLayout(bed.Layout{"n2": 3})
	if lists.Load() > 0 {
		t.Errorf("pods and nodes were listed %d times after the outage", lists.Load())
	}
}
