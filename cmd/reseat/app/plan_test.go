package app

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"

	"reseat.dev/reseat/cmd/reseat/report"
	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
)

var rewriteGolden = flag.Bool("golden", false, "rewrite the files in testdata/plan")

// dumped is what kubectl get would list.
type dumped []runtime.Object

func (d *dumped) deploy(pod clustertest.PodBuilder, nodes ...string) {
	app, replicas := pod.API.Labels["app"], ptr.To(int32(len(nodes))) //nolint:gosec // cases are small
	*d = append(*d,
		&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: pod.API.Namespace, Name: app}, Spec: appsv1.DeploymentSpec{Replicas: replicas}},
		&appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.API.Namespace, Name: pod.API.OwnerReferences[0].Name},
			Spec:       appsv1.ReplicaSetSpec{Replicas: replicas, Selector: &metav1.LabelSelector{MatchLabels: pod.API.Labels}},
		})
	for i, node := range nodes {
		*d = append(*d, pod.Copy(fmt.Sprintf("%s-%d", app, i)).On(node).API)
	}
}

func (d dumped) json(t *testing.T) string {
	t.Helper()
	for _, object := range d {
		kinds, _, err := scheme.Scheme.ObjectKinds(object)
		if err != nil {
			t.Fatal(err)
		}
		object.GetObjectKind().SetGroupVersionKind(kinds[0])
	}
	items, err := json.Marshal(d)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "List", "items": %s}`, items)
}

func namespaceObject(name, enabled string) *corev1.Namespace {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if enabled != "" {
		namespace.Annotations = map[string]string{cluster.MarkEnabled: enabled}
	}
	return namespace
}

// shop has a node that is being retired, one that is empty, and one that is cordoned.
func shop() dumped {
	node := func(name string) clustertest.NodeBuilder {
		n := clustertest.Node(name)
		n.API.Status.Capacity = clustertest.Node(name).Size("4", "9Gi").API.Status.Allocatable
		return n
	}
	d := dumped{
		node("n1").Zone("a").API, node("n2").Zone("a").Taint("retired:NoSchedule").API, node("n3").Zone("b").API, node("n4").Zone("b").Cordoned().API,
		namespaceObject("apps", "true"), namespaceObject("batch", ""), namespaceObject("tools", ""),
		&policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: "apps", Name: "db"}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: clustertest.App("db")},
			Status: policyv1.PodDisruptionBudgetStatus{CurrentHealthy: 1, DesiredHealthy: 1},
		},
		&corev1.ServiceList{}, &schedulingv1.PriorityClassList{},
		clustertest.Pod("debug").Bare().On("n2").API,
	}
	d.deploy(clustertest.Pod("web").Requests("600m", "512Mi"), "n1", "n1", "n1", "n1")
	d.deploy(clustertest.Pod("cart").Requests("300m", "256Mi"), "n2")
	d.deploy(clustertest.Pod("db").Requests("1", "2Gi"), "n2")
	d.deploy(clustertest.Pod("huge").Requests("6", "1Gi"), "")
	d.deploy(clustertest.Pod("report").In("batch").Requests("200m", "1Gi"), "n2")
	d.deploy(clustertest.Pod("shell").In("tools"), "n1")
	return d
}

const taintsPolicy = `
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
- name: taints
  plugins: {deschedule: {enabled: [RemovePodsViolatingNodeTaints]}}
`

// published is the ConfigMap of a controller that has made one move.
func published(t *testing.T, edit func(*state.State, map[string]string)) *corev1.ConfigMap {
	t.Helper()
	memory := state.State{
		Flags: map[string]string{"eviction-qps": "0.5", "namespace-mode": "opt-in"},
		Recent: []move.Record{{
			Namespace: "apps", Pod: "web-9", Workload: cluster.Key{Kind: cluster.KindDeployment, Namespace: "apps", Name: "web"},
			Strategy: "RemovePodsViolatingNodeTaints", Why: "it does not tolerate the taint retired:NoSchedule", Method: move.Evict,
			From: "n2", Predicted: "n1", Landed: "n1", Replacement: "web-3", Outcome: move.Helped, Trigger: "NodeTainted n2 retired:NoSchedule",
			TraceID: "4bf92f3577b34da6a3ce929d0e0e4736", Started: clustertest.Now.Add(-time.Hour), Ended: clustertest.Now.Add(-time.Hour),
		}},
	}
	data := map[string]string{"version": "1", "policy.yaml": taintsPolicy}
	if edit != nil {
		edit(&memory, data)
	}
	text, err := json.Marshal(&memory)
	if err != nil {
		t.Fatal(err)
	}
	data["state.json"] = string(text)
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "reseat", Name: state.Name}, Data: data}
}

// ask runs a command on a dump, at clustertest.Now.
func ask(t *testing.T, d dumped, line string) (out string, err error) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { out, err = executeOn(t, commandFor("reseat"), d.json(t), line+" --from -") })
	return out, err
}

func executeOn(t *testing.T, root *cobra.Command, stdin, line string) (string, error) {
	t.Helper()
	var out bytes.Buffer
	root.SetArgs(append([]string{}, strings.Fields(line)...))
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&out)
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

func askPlan(t *testing.T, d dumped, flags string) report.Plan {
	t.Helper()
	out, err := ask(t, d, "plan -o json "+flags)
	var plan report.Plan
	if err == nil {
		err = json.Unmarshal([]byte(out), &plan)
	}
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func TestPlanAndExplainOutput(t *testing.T) {
	controlled := append(shop(), published(t, nil))
	paused := append(shop(), published(t, func(_ *state.State, data map[string]string) { data["pause"] = `{"paused": true, "by": "admin"}` }))
	bare := dumped{clustertest.Node("n1").API, clustertest.Node("n2").API}
	for _, name := range []string{"web-0", "web-1"} {
		bare = append(bare, clustertest.Pod("web").Copy(name).On("n1").API)
	}
	for file, tc := range map[string]struct {
		dump dumped
		line string
	}{
		"plan.txt":             {shop(), "plan"},
		"plan-wide.txt":        {shop(), "plan -o wide"},
		"plan.json":            {controlled, "plan -o json --uncordon n4"},
		"plan-namespace.txt":   {shop(), "plan -n batch"},
		"plan-whatif.txt":      {shop(), "plan --remove-node n2 --add-node n3"},
		"plan-paused.txt":      {paused, "plan"},
		"plan-missing.txt":     {bare, "plan"},
		"pod-movable.txt":      {shop(), "explain pod cart-0"},
		"pod-held.txt":         {shop(), "explain pod apps/db-0"},
		"pod-held.yaml":        {controlled, "explain pod db-0 -n apps -o yaml"},
		"pod-not-opted-in.txt": {shop(), "explain pod report-0 -A"},
		"pod-stays.txt":        {controlled, "explain pod pod/web-3"},
		"pod-pending.txt":      {shop(), "explain pod huge-0"},
		"pod-gone.txt":         {controlled, "explain pod web-9"},
		"node.txt":             {controlled, "explain node n2"},
		"node.json":            {shop(), "explain node n4 -o json"},
	} {
		t.Run(file, func(t *testing.T) {
			got, err := ask(t, tc.dump, tc.line)
			if err != nil {
				t.Fatal(err)
			}
			path := filepath.Join("testdata", "plan", file)
			if *rewriteGolden {
				if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(string(want), got); diff != "" {
				t.Errorf("reseat %s (-want +got; -golden rewrites the file):\n%s", tc.line, diff)
			}
		})
	}
}

func TestPlanAndExplainMistakes(t *testing.T) {
	for line, want := range map[string]string{
		"plan -o table":                          "use json, yaml or wide",
		"plan -n bacth":                          `there is no namespace "bacth"; did you mean batch?`,
		"plan --cordon n33":                      `--cordon n33: there is no node "n33"; did you mean n3?`,
		"plan --eviction-qps 0":                  "--eviction-qps is 0",
		"plan --policy-config-file absent.yaml":  "the policy can't be used",
		"plan --from absent.yaml":                "--from absent.yaml: no such file",
		"explain pod":                            "name one pod",
		"explain pod crat-0":                     "did you mean apps/cart-0?",
		"explain pod cart":                       "did you mean apps/cart-0?",
		"explain pod report-0 -n apps":           `there is no pod "report-0" in the namespace "apps"; did you mean batch/report-0?`,
		"explain node n2 --remove-node n2":       `there is no node "n2"`,
		"explain deployment web":                 "use 'reseat explain pod NAME'",
		"explain pod db-0 --policy-configmap db": "none of the others can be",
	} {
		if _, err := ask(t, shop(), line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("reseat %s: got %v, want an error with %q", line, err, want)
		}
	}
}

func TestPlanFollowsTheController(t *testing.T) {
	with := func(edit func(*state.State, map[string]string)) dumped { return append(shop(), published(t, edit)) }
	optOut := with(func(s *state.State, _ map[string]string) { s.Flags["namespace-mode"] = "opt-out" })
	backingOff := with(func(s *state.State, _ map[string]string) {
		cart := cluster.Key{Kind: cluster.KindDeployment, Namespace: "apps", Name: "cart"}
		s.Backoffs = []move.Backoff{{Subject: cart, Failures: 1, Until: clustertest.Now.Add(time.Minute)}}
	})
	for name, tc := range map[string]struct {
		dump  dumped
		flags string
		want  string
	}{
		"its policy":                    {with(nil), "", "cart-0"},
		"its flags":                     {optOut, "", "cart-0 report-0"},
		"a flag that is given wins":     {optOut, "--namespace-mode opt-in", "cart-0"},
		"its back-off":                  {backingOff, "", ""},
		"a policy that is given wins":   {optOut, "--policy-config-file " + tempFile(t, strings.Replace(taintsPolicy, "RemovePodsViolatingNodeTaints", "RemoveFailedPods", 1)), ""},
		"a given policy gets its flags": {optOut, "--policy-config-file " + tempFile(t, taintsPolicy), "cart-0 report-0"},
	} {
		var moved []string
		for _, m := range askPlan(t, tc.dump, tc.flags).Moves {
			moved = append(moved, m.Pod)
		}
		if got := strings.Join(moved, " "); got != tc.want {
			t.Errorf("%s: the plan moves %q, want %q", name, got, tc.want)
		}
	}
	for want, edit := range map[string]func(*state.State, map[string]string){
		"too large":                          func(s *state.State, data map[string]string) { s.TooLarge, data["policy.yaml"] = true, "" },
		"can't read the controller's policy": func(_ *state.State, data map[string]string) { data["policy.yaml"] = "kind: Pod" },
		"the controller's --eviction-qps":    func(s *state.State, _ map[string]string) { s.Flags["eviction-qps"] = "fast" },
	} {
		if _, err := ask(t, with(edit), "plan"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q and never the default policy", err, want)
		}
	}
}

func tempFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "policy.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestClusterTextCannotSteerTheTerminal(t *testing.T) {
	const hostile = "\x1b[2J\x07\r\u009b31m\x7f"
	d := append(shop(), clustertest.Node("n5").Zone(hostile).Taint("evil"+hostile+":NoSchedule").API)
	d.deploy(clustertest.Pod("evil").Annotate(cluster.MarkEnabled, hostile), "n5")
	d.deploy(clustertest.Pod("evil"+hostile), "n5")
	for _, command := range []string{"plan", "explain pod evil-0", "explain node n5", "explain pod evil\x1b[2"} {
		for _, format := range []string{"", " -o wide", " -o json", " -o yaml"} {
			out, err := ask(t, d, command+format)
			if err != nil {
				out = err.Error()
			}
			if !strings.Contains(out, "[2J") || strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
				t.Errorf("reseat %q should show the text, but no control character:\n%q", command+format, out)
			}
		}
	}
}

func TestCompletion(t *testing.T) {
	file := tempFile(t, shop().json(t))
	for typed, want := range map[string]string{
		"explain pod -n batch r": "report-0",
		"explain node n":         "n1 n2 n3 n4",
		"plan --uncordon n4":     "n4",
		"plan -n t":              "tools",
	} {
		words := strings.Fields(typed)
		at := 1 + strings.Count(words[0], "explain")
		line := fmt.Sprintf("__complete %s --from %s %s", strings.Join(words[:at], " "), file, strings.Join(words[at:], " "))
		out, err := executeOn(t, commandFor("reseat"), "", line)
		if got, _, _ := strings.Cut(out, "\n:4"); err != nil || strings.ReplaceAll(got, "\n", " ") != want {
			t.Errorf("%s: got %q, %v, want %s", typed, out, err, want)
		}
	}
}

func TestAsAKubectlPlugin(t *testing.T) {
	for line, want := range map[string]string{"": "kubectl reseat [command]", "--context prod": "Usage:", "plan --help": "  kubectl reseat plan --uncordon"} {
		if out, err := executeOn(t, commandFor("/bin/kubectl-reseat"), "", line); err != nil || !strings.Contains(out, want) {
			t.Errorf("kubectl reseat %s: want help with %q, got %v:\n%s", line, want, err, out)
		}
	}
}
