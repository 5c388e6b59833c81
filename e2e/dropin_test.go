package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/e2e/bed"
	"reseat.dev/reseat/e2e/controlplane"
)

// dropIn starts the binary under upstream's name, with exactly the permissions that upstream's chart grants.
func dropIn(t *testing.T, c *bed.Cluster, flags ...string) *bed.Reseat {
	return dropInRunner(t, c)(flags...)
}

// dropInRunner grants those permissions, and returns a function that starts the binary.
func dropInRunner(t *testing.T, c *bed.Cluster) func(flags ...string) *bed.Reseat {
	rule := func(group, resources, verbs string, names ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: strings.Fields(resources), Verbs: strings.Fields(verbs), ResourceNames: names}
	}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "descheduler"}}
	role := metav1.ObjectMeta{Name: "descheduler"}
	c.Create(account, &rbacv1.ClusterRole{ObjectMeta: role, Rules: []rbacv1.PolicyRule{
		rule("", "nodes namespaces pods persistentvolumeclaims", "get list watch"),
		rule("scheduling.k8s.io", "priorityclasses", "get list watch"),
		rule("policy", "poddisruptionbudgets", "get list watch"),
		rule("", "pods/eviction", "create"),
		rule("events.k8s.io", "events", "create update"),
		rule("coordination.k8s.io", "leases", "create update"),
		rule("coordination.k8s.io", "leases", "get patch delete", "descheduler"),
	}}, &rbacv1.ClusterRoleBinding{
		ObjectMeta: role,
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}},
	})
	kubeconfig, err := c.Plane.ServiceAccountKubeconfig(t.Context(), account.Namespace, account.Name)
	c.Must(err)
	program := filepath.Join(t.TempDir(), "descheduler")
	c.Must(os.Symlink(bed.Binary(t), program))
	return func(flags ...string) *bed.Reseat {
		return bed.Exec(t, program, nil, append([]string{"--client-connection-kubeconfig", kubeconfig, "--bind-address=127.0.0.1", "--v=3"}, flags...)...)
	}
}

// chartPolicy has the strategies that upstream's chart enables.
func chartPolicy(c *bed.Cluster) string {
	return c.Policy("DefaultEvictor: {evictLocalStoragePods: true}", "RemoveDuplicates", "RemovePodsViolatingTopologySpreadConstraint", lnu, restarts, taints,
		"RemovePodsViolatingNodeAffinity: {nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]}", "RemovePodsViolatingInterPodAntiAffinity")
}

func TestDropInAsAJob(t *testing.T) {
	t.Parallel()
	c := bed.NewPrivate(t, controlplane.Options{})
	c.Nodes("n1", "n2")
	c.AddNamespace("unannotated")
	c.Volume("data", "kubernetes.io/hostname=n1")
	c.Deploy(bed.Deployment("web", 3).In("unannotated").On("n1"), bed.Deployment("db", 1).Claims("data"))
	c.Taint("n1", retired)

	r := dropIn(t, c, chartPolicy(c), "--secure-port=0", "--feature-gates=EvictionsInBackground=true")

	r.Succeeds()
	expectLayout(t, c, bed.Layout{"n2": 3}, "unannotated/web")
	expectFloor(t, c, 2, "unannotated/web")
	c.ExpectMoves(3)
	r.Await("Holding pod", "db-")
	if lines := r.Lines("persistentvolumes", "pods with bound claims are held"); len(lines) != 1 {
		t.Errorf("it said %d times that it can't read volumes, want once", len(lines))
	}
	events, err := c.Client.EventsV1().Events("unannotated").List(t.Context(), metav1.ListOptions{})
	c.Must(err)
	evictions := slices.DeleteFunc(events.Items, func(e eventsv1.Event) bool {
		return e.ReportingController != "sigs.k8s.io.descheduler" || e.Reason != taints || e.Note != "pod eviction from n1 node by sigs.k8s.io/descheduler"
	})
	if len(evictions) != 3 {
		t.Errorf("found %d of upstream's Events, want 3", len(evictions))
	}
}

func TestOneApplyRestoresWhatUpstreamsRightsLack(t *testing.T) {
	t.Parallel()
	c := bed.NewPrivate(t, controlplane.Options{})
	c.Nodes("n1", "n2")
	c.Volume("data", "")
	c.Deploy(bed.Deployment("db", 1).Claims("data").On("n1"))
	c.Taint("n1", retired)
	start := dropInRunner(t, c)

	kubectl(t, c, "apply", "-f", filepath.Join(chartPath(t), "..", "descheduler-rbac.yaml")).Succeeds()
	r := start(chartPolicy(c), "--secure-port=0")

	r.Succeeds()
	expectLayout(t, c, bed.Layout{"n2": 1}, "db")
	if lacks := r.Lines("forbidden"); len(lacks) > 0 || c.StateData(metav1.NamespaceSystem) == nil {
		t.Errorf("it keeps no state, or still lacks rights: %v", lacks)
	}
}

func TestDropInAsADeployment(t *testing.T) {
	t.Parallel()
	c := bed.NewPrivate(t, controlplane.Options{})
	c.Nodes("n1")
	c.Deploy(bed.Singles("app", 6, on("n1", "500m", "100Mi"))...)
	port := bed.NewPort(t)
	r := dropIn(t, c, chartPolicy(c), "--descheduling-interval", "5m", "--leader-elect=true", port.Flag, "--settle-time=300ms")
	r.Await("Watching the cluster")

	c.Nodes("n2") // the interval is longer than any wait, so only the event can move a pod

	c.AwaitLayout(bed.Layout{"n1": 4, "n2": 2})
	port.AwaitStatus("/healthz", http.StatusOK)
	port.AwaitMetric(2, "descheduler_pods_evicted_total", `node="n1"`, `result="success"`, `strategy="LowNodeUtilization"`)
	lease, err := c.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(t.Context(), "descheduler", metav1.GetOptions{})
	c.Must(err)
	if *lease.Spec.LeaseDurationSeconds != 137 {
		t.Errorf("the Lease lasts %d s, want upstream's 137", *lease.Spec.LeaseDurationSeconds)
	}
	r.Stop()
}
