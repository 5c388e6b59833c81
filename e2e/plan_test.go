package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/e2e/bed"
)

// plannedMoves reads the output of plan -o json. A tie would leave the landing to chance, so it fails the scenario.
func plannedMoves(t *testing.T, output string) []string {
	t.Helper()
	var plan struct {
		Moves []struct {
			Pod, From, To string
			Alternatives  []string
		}
	}
	if err := json.Unmarshal([]byte(output), &plan); err != nil {
		t.Fatalf("%v in:\n%s", err, output)
	}
	var moves []string
	for _, m := range plan.Moves {
		if len(m.Alternatives) > 0 {
			t.Fatalf("the scenario has a tie:\n%s", output)
		}
		moves = append(moves, fmt.Sprintf("%s from %s to %s", m.Pod, m.From, m.To))
	}
	slices.Sort(moves)
	return moves
}

// lister returns the flag for a user who may list, and do nothing else.
func lister(t *testing.T, c *bed.Cluster) string {
	t.Helper()
	role := metav1.ObjectMeta{Name: c.Namespace + "-lister"}
	c.Create(
		&corev1.ServiceAccount{ObjectMeta: c.Meta("lister")},
		&rbacv1.ClusterRole{ObjectMeta: role, Rules: []rbacv1.PolicyRule{{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"list"}}}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: role, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: c.Namespace, Name: "lister"}},
		})
	path, err := c.Plane.ServiceAccountKubeconfig(t.Context(), c.Namespace, "lister")
	c.Must(err)
	c.Await("the role to take effect", func() bool { return c.Command("plan", "--kubeconfig="+path).Wait() == 0 })
	return "--kubeconfig=" + path
}

func TestThePlanIsWhatARunThenDoes(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.AddNodes(bed.Node("old"), bed.Node("full"), bed.Node("half"), bed.Node("back").Cordoned())
	c.Deploy(
		bed.Deployment("api", 1).Requests("1200m", "2400Mi").On("old"), bed.Deployment("cart", 1).Requests("200m", "400Mi").On("old"),
		bed.Deployment("mail", 1).Requests("700m", "1400Mi").On("full"), bed.Deployment("search", 1).Requests("500m", "1000Mi").On("full"),
		bed.Deployment("shop", 1).Requests("900m", "1800Mi").On("full"), bed.Deployment("db", 1).Requests("100m", "200Mi").On("old"),
		ballast("full", "1600m", "3200Mi"), ballast("half", "800m", "1600Mi"),
	)
	c.Budget("db", "db", 1)

	// One eviction at a time, so that the scheduler meets the replacements in the plan's order.
	pace := []string{"--eviction-burst=1", "--eviction-qps=2", "--settle-time=100ms"}
	plan := slices.Concat([]string{"plan", "-o=json", "--uncordon=back", "--taint=old:" + retired}, pace)
	planned := plannedMoves(t, c.Command(append(plan, lister(t, c))...).Succeeds())
	t.Logf("planned: %q", planned)
	if all := strings.Join(planned, "\n"); len(planned) < 4 || !strings.Contains(all, "from full") || !strings.Contains(all, "to half") {
		t.Fatalf("want a plan with two strategies and two landings, got:\n%s", all)
	}

	// The command that reseat suggests for an empty input gives the same plan, with no credentials.
	empty := bed.Exec(t, bed.Binary(t), nil, "plan", "--from", os.DevNull)
	empty.Wait()
	suggested := strings.Fields(regexp.MustCompile(`kubectl get .*`).FindString(empty.String()))
	if len(suggested) == 0 {
		t.Fatalf("no command was suggested:\n%s", empty)
	}
	kubectl, plugins := bed.Tool(t, "kubectl"), t.TempDir()
	env := []string{"KUBECONFIG=" + c.Plane.Kubeconfig, "PATH=" + plugins}
	dump := bed.File(t, "cluster.yaml", bed.Exec(t, kubectl, env, suggested[1:]...).Succeeds())
	if offline := plannedMoves(t, bed.Exec(t, bed.Binary(t), nil, append(plan, "--from", dump)...).Succeeds()); !slices.Equal(offline, planned) {
		t.Errorf("from a dump the plan is %q, and live it is %q", offline, planned)
	}
	expectNoWrites(t, c)

	c.Uncordon("back")
	c.Await("the cordon's taint to be lifted", func() bool {
		node, err := c.Client.CoreV1().Nodes().Get(t.Context(), "back", metav1.GetOptions{})
		return err == nil && len(node.Spec.Taints) == 0
	})
	c.Taint("old", retired)
	c.Launch(append(pace, "--once")...).Succeeds()
	var made []string
	moves := c.AwaitRest()
	for _, m := range moves {
		made = append(made, fmt.Sprintf("%s from %s to %s", m.Pod, m.From, m.To))
	}
	if slices.Sort(made); !slices.Equal(made, planned) {
		t.Fatalf("the run made %q\nthe plan was %q", made, planned)
	}

	// From here on it answers with what the controller has published, and as a plugin of kubectl.
	for _, name := range []string{"kubectl-reseat", "kubectl_complete-reseat"} {
		c.Must(os.Symlink(bed.Binary(t), filepath.Join(plugins, name)))
	}
	plugin := func(args ...string) string { return bed.Exec(t, kubectl, env, args...).Succeeds() }
	after := plugin("reseat", "plan")
	firstLine, _, _ := strings.Cut(after, "\n")
	expectText(t, firstLine, "ConfigMap kube-system/reseat-state", "--eviction-qps=2")
	expectText(t, after, "No moves", "DisruptionBudget: 1 pod is held")
	expectText(t, plugin("reseat", "explain", "pod", moves[0].Pod, "-n", c.Namespace), "It is gone", "Trigger:", moves[0].To, "Helped")
	expectText(t, plugin("reseat", "explain", "pod", c.Pods("db")[0].Name, "-A"), "It is held", "loosen the PodDisruptionBudget db")
	expectText(t, plugin("reseat", "explain", "node", "old"), retired, "Recent moves", moves[0].Pod)
	expectText(t, plugin("__complete", "reseat", "explain", "node", "ha"), "half\n")
}
