//go:build real && linux

package real

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"reseat.dev/reseat/e2e/bed"
)

// asPrinted starts the first command on a page of the manual that begins with the prefix, in a shell at the top of the checkout.
func asPrinted(t *testing.T, c *bed.Cluster, page, prefix string) *bed.Reseat {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(bed.Root(t), "docs", page))
	c.Must(err)
	command := regexp.MustCompile(regexp.QuoteMeta(prefix) + "(?:\\\\\n|[^`\n])*").Find(text)
	if command == nil {
		t.Fatalf("%s has no command that begins with %q", page, prefix)
	}
	var path []string
	for _, program := range []string{bed.Tool(t, "helm"), bed.Tool(t, "kubectl"), bed.Binary(t)} {
		path = append(path, filepath.Dir(program))
	}
	env := []string{"KUBECONFIG=" + c.Plane.Kubeconfig, "PATH=" + strings.Join(path, ":")}
	return bed.Exec(t, "/bin/bash", env, "-o", "pipefail", "-c", `cd "$0" && exec `+string(command), bed.Root(t))
}

func kubectl(t *testing.T, c *bed.Cluster, args ...string) string {
	t.Helper()
	return bed.Exec(t, bed.Tool(t, "kubectl"), []string{"KUBECONFIG=" + c.Plane.Kubeconfig}, args...).Succeeds()
}

// defineKinds stands in for an operator's CRDs. They take any fields.
func defineKinds(t *testing.T, c *bed.Cluster, group string, kinds ...string) {
	t.Helper()
	for _, kind := range kinds {
		file := bed.File(t, "crd.yaml", fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]ss.%[3]s}
spec:
  group: %[3]s
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]ss}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, kind, strings.ToLower(kind), group))
		kubectl(t, c, "apply", "-f", file)
		kubectl(t, c, "wait", "--for=jsonpath={.status.conditions[?(@.type==\"Established\")].status}=True", "-f", file)
	}
}

func TestTheManualsCommandsThatNeedAKubelet(t *testing.T) {
	t.Parallel()
	c := New(t)
	c.AddNodes(small("n1", "n2")...)
	c.Taint("n2", "reserved:NoSchedule")
	c.Deploy(bed.Singles("app", 1, app())...)
	c.Untaint("n2", "reserved")
	asPrinted(t, c, "teams.md", "helm install reseat").Succeeds()
	kubectl(t, c, "rollout", "status", "deploy/reseat", "--namespace="+Namespace)
	c.Taint("n1", "retired:NoSchedule")

	c.Await("the report to count the move that the dry run would make", func() bool {
		var report struct{ Moves int }
		c.Must(json.Unmarshal([]byte(asPrinted(t, c, "teams.md", "kubectl logs -n reseat -l").Succeeds()), &report))
		return report.Moves == 1
	})
	for page, want := range map[string]string{"teams.md": c.Namespace, "operating.md": "Would move pod"} {
		if got := asPrinted(t, c, page, "kubectl logs").Succeeds(); !strings.Contains(got, want) {
			t.Errorf("kubectl logs, as %s has it, says nothing of %q:\n%s", page, want, got)
		}
	}

	forward := asPrinted(t, c, "status-page.md", "kubectl -n reseat port-forward")
	c.Await("the port to be forwarded", func() bool { return strings.Contains(forward.Stdout(), "Forwarding from") })
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost:10259", http.NoBody)
	c.Must(err)
	response, err := http.DefaultClient.Do(request)
	c.Must(err)
	defer response.Body.Close()
	if page, err := io.ReadAll(response.Body); err != nil || !strings.Contains(string(page), "<title>reseat") {
		t.Errorf("the forwarded port answers %s (%v):\n%s", response.Status, err, page)
	}

	defineKinds(t, c, "monitoring.coreos.com", "ServiceMonitor", "PrometheusRule")
	asPrinted(t, c, "observability.md", "helm upgrade").Succeeds()
	kubectl(t, c, "get", "--namespace="+Namespace, "servicemonitor/reseat", "prometheusrule/reseat", "configmap/reseat-dashboard")
}
