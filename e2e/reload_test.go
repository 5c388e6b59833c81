package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/e2e/bed"
)

// policyText is the file that c.Policy would name.
func policyText(c *bed.Cluster, parts ...string) string {
	_, path, _ := strings.Cut(c.Policy(parts...), "=")
	text, err := os.ReadFile(path)
	c.Must(err)
	return string(text)
}

// A policyHome keeps a policy, and returns the flag that names it and a way to edit it.
type policyHome func(t *testing.T, c *bed.Cluster, text string) (flag string, edit func(text string))

// inVolume lays the file out as the kubelet does for a ConfigMap volume.
func inVolume(t *testing.T, c *bed.Cluster, text string) (string, func(string)) {
	dir, version := t.TempDir(), 0
	edit := func(text string) {
		version++
		folder := ".." + strconv.Itoa(version)
		c.Must(os.Mkdir(filepath.Join(dir, folder), 0o700))
		c.Must(os.WriteFile(filepath.Join(dir, folder, "policy.yaml"), []byte(text), 0o600))
		c.Must(os.Symlink(folder, filepath.Join(dir, "..data_tmp")))
		c.Must(os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
		c.Must(os.RemoveAll(filepath.Join(dir, ".."+strconv.Itoa(version-1))))
	}
	edit(text)
	c.Must(os.Symlink("..data/policy.yaml", filepath.Join(dir, "policy.yaml")))
	return "--policy-config-file=" + filepath.Join(dir, "policy.yaml"), edit
}

func inConfigMap(t *testing.T, c *bed.Cluster, text string) (string, func(string)) {
	object := &corev1.ConfigMap{ObjectMeta: c.Meta("policy"), Data: map[string]string{"policy.yaml": text}}
	c.Create(object.DeepCopy())
	return "--policy-configmap=" + object.Namespace + "/policy", func(text string) {
		object.Data["policy.yaml"] = text
		_, err := c.Client.CoreV1().ConfigMaps(object.Namespace).Update(t.Context(), object, metav1.UpdateOptions{})
		c.Must(err)
	}
}

func TestD8PolicyIsEditedWhileRunning(t *testing.T) {
	t.Parallel()
	for name, home := range map[string]policyHome{"volume": inVolume, "configmap": inConfigMap} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := bed.New(t)
			c.Nodes("n1", "n2", "n3")
			c.Deploy(bed.Deployment("first", 1).On("n1"), bed.Deployment("second", 2).On("n2"))
			flag, edit := home(t, c, policyText(c, taints+": {includedTaints: [retired]}"))
			r := c.Start(quickly(flag)...)

			edit(policyText(c, taints+": {namespaces: {exlude: [a]}}"))
			r.Await("policy.yaml:8: error", "did you mean exclude?")
			r.Await("the last good one stays")
			c.Taint("n2", "later:NoSchedule")
			c.Taint("n1", retired)
			c.ExpectMoves(1)

			// The limit counts the eviction that was made under the old policy.
			edited := time.Now()
			edit(policyText(c, taints, "maxNoOfPodsToEvictTotal: 2", "limitWindow: 1h"))
			logLatency(t, c, "the good edit", edited)
			awaitHold(t, r, "PolicyLimit", "maxNoOfPodsToEvictTotal")
			c.ExpectMoves(2)
		})
	}
}

func TestEditingDryRunTakesAndReleasesTheLease(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2", "n3")
	c.Deploy(bed.Deployment("web", 1).On("n1"), bed.Deployment("api", 1).On("n2"))
	c.Taint("n1", retired)
	holder := func() string {
		lease, err := c.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(t.Context(), "reseat", metav1.GetOptions{})
		if err != nil || lease.Spec.HolderIdentity == nil {
			return ""
		}
		return *lease.Spec.HolderIdentity
	}
	flag, edit := inConfigMap(t, c, policyText(c, taints, "dryRun: true"))
	r := c.Start(quickly(flag, "--leader-elect")...)
	r.Await("Would move pod", "web")
	expectNoWrites(t, c)

	edit(policyText(c, taints))
	c.AwaitMoves(1)
	if holder() == "" {
		t.Error("a pod was evicted without the Lease")
	}

	edit(policyText(c, taints, "dryRun: true"))
	c.Await("the Lease to be released", func() bool { return holder() == "" })
	c.Taint("n2", retired)
	r.Await("Would move pod", "api")
	c.ExpectMoves(1)
}

func TestAMissingPolicyConfigMapIsAnError(t *testing.T) {
	t.Parallel()
	r := bed.New(t).Launch("--policy-configmap=kube-system/absent")
	if code := r.Wait(); code != 1 {
		t.Errorf("exit code %d, want 1", code)
	}
	expectText(t, r.String(), "kube-system/absent", "no such ConfigMap")
}

func TestD9PolicyIsComparedWithTheCluster(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1")
	c.AddNamespace("shop")
	r := c.Start(c.Policy("nodeSelector: pool=gpu", taints+": {namespaces: {include: [shop]}}"))
	r.Await("policy.yaml:3: warning", "matches no node")
	r.Await("policy.yaml:8: warning", "shop is included but has not opted in")
}
