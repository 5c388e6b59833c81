package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"reseat.dev/reseat/e2e/bed"
)

func TestKubectlsFlagsConnectAndKeepTheTokenSecret(t *testing.T) {
	t.Parallel()
	c, receiver := bed.New(t), &otlpReceiver{}
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 1).On("n1"))
	config, err := clientcmd.BuildConfigFromFlags("", c.Plane.ReseatKubeconfig)
	c.Must(err)
	// There is no kubeconfig to fall back on.
	command := func(args ...string) *bed.Reseat {
		return bed.Exec(t, bed.Binary(t), nil, append(args, "--server="+config.Host, "--token="+config.BearerToken,
			"--certificate-authority="+bed.File(t, "ca.crt", string(config.CAData)))...)
	}
	const requestTimeout = 3 * time.Second
	r := command(slices.Concat(bed.LoopbackFlags(), quickly(c.Policy(taints), "-v=10", "--leader-elect",
		"--request-timeout="+requestTimeout.String(), "--otel-collector-endpoint="+receiver.overGRPC(t)))...)
	r.Await("Leading")
	podWatches := func() (count int) {
		for _, request := range c.Requests() {
			if request.Verb == "watch" && request.Resource == "pods" {
				count++
			}
		}
		return count
	}
	r.Await("Watching the cluster")
	c.Quiet()
	before := podWatches()
	c.Sleep(requestTimeout + time.Second)

	c.Taint("n1", retired)

	c.AwaitLayout(bed.Layout{"n2": 1})
	if after := podWatches(); before == 0 || after != before {
		t.Errorf("the audit log had %d entries for watches of pods, and after the timeout has %d", before, after)
	}
	expectRefusal(t, command("plan", "--as=nobody"), "nobody")
	command("pause", "--as=ann", "--as-group=system:masters").Succeeds()
	r.Await("Paused", "by=ann")
	plan := command("plan", "-o", "json")
	request := command("move", "node", "n1", "--wait=false")
	texts := map[string]string{"plan": plan.Succeeds() + plan.String(), "move": request.Succeeds() + request.String()}
	r.Stop()
	c.Await("the span of a strategy", func() bool { return receiver.named("strategy") != nil })
	receiver.mu.Lock()
	defer receiver.mu.Unlock()
	texts["the log"], texts["the spans"], texts["the state"] = r.String(), fmt.Sprint(receiver.spans), fmt.Sprint(c.StateData(metav1.NamespaceSystem))
	for name, text := range texts {
		if strings.Contains(text, config.BearerToken) {
			t.Errorf("the token is in %s", name)
		}
	}
}
