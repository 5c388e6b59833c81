package planner

import (
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/internal/policy/policytest"
	"reseat.dev/reseat/strategies"
)

// patient is what someone who reads a fix can change.
type patient struct {
	policy *policy.Policy
	pod    PodBuilder
	parts  []Part
}

// remedies follow a fix to the letter: they know nothing but its words.
var remedies = map[string]func(*testing.T, *patient, []string){
	`use the policy (\{.*\})$`:      func(t *testing.T, p *patient, words []string) { p.policy = loadCleanly(t, words[1]) },
	`set (\w+: true) in the policy`: func(t *testing.T, p *patient, words []string) { p.policy = loadCleanly(t, words[1]) },
	`add (\{.*\}) to DefaultEvictor's args`: func(t *testing.T, p *patient, words []string) {
		p.policy = policytest.Enabling(t, strategies.Catalog, taintsWith("DefaultEvictor: "+words[1])...)
	},
	`annotate the pod.* with (\S+): "(\w+)"`: func(_ *testing.T, p *patient, words []string) { p.pod.Annotate(words[1], words[2]) },
	`remove the annotation (\S+) from`:       func(_ *testing.T, p *patient, words []string) { delete(p.pod.API.Annotations, words[1]) },
	`kubectl annotate --overwrite namespace (\S+) (\S+)=(\S+)`: func(_ *testing.T, p *patient, words []string) {
		p.parts = append(p.parts, NamespaceWith(words[1], cluster.MarkEnabled, "true", words[2], words[3]))
	},
}

func loadCleanly(t *testing.T, text string) *policy.Policy {
	t.Helper()
	p, problems := policy.Load("the fix", []byte(text), strategies.Catalog)
	if len(problems) > 0 {
		t.Fatalf("%s: %v", text, problems)
	}
	return p
}

func hostPath(pod PodBuilder, path string, readOnly bool) PodBuilder {
	return pod.Volume(corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path}}).Edit(func(pod *corev1.Pod) {
		name := pod.Spec.Volumes[len(pod.Spec.Volumes)-1].Name
		pod.Spec.Containers[0].VolumeMounts = append(pod.Spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: name, ReadOnly: readOnly})
	})
}

func TestAFixFreesItsPodAndNoDataIsLeftBehind(t *testing.T) {
	usual, homelab := policy.Default(strategies.Catalog), policy.Homelab.Policy(strategies.Catalog)
	upstream := policytest.Enabling(t, strategies.Catalog, taintsWith()...)
	tainted := []Part{Node("a").Taint("retired:NoSchedule"), Node("b")}
	crowded := []Part{Nodes("a", "b"), Pod("ballast").Bare().Requests("2", "1Gi").On("a")}
	with := func(parts []Part, more ...Part) []Part { return append(append([]Part{}, parts...), more...) }
	large := func() PodBuilder { return webPod().Requests("1", "1Gi") }
	for name, p := range map[string]*patient{
		"an emptyDir":             {upstream, webPod().Volume(corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}), tainted},
		"the node's time zone":    {usual, hostPath(webPod(), "/etc/localtime", true), tainted},
		"another file of a node":  {homelab, hostPath(webPod(), "/etc/machine-id", true), tainted},
		"a critical pod":          {usual, webPod().Priority(2_000_000_000), tainted},
		"a storage engine":        {homelab, webPod().Label("longhorn.io/component", "share-manager"), tainted},
		"a bare pod":              {usual, webPod().Bare(), tainted},
		"a veto":                  {usual, webPod().Annotate(cluster.MarkSafeToEvict, "false"), tainted},
		"a surge that is not had": {usual, webPod().Annotate(cluster.MarkSurge, "true").OwnedBy(cluster.KindStatefulSet, "web"), tainted},
		"no room":                 {usual, webPod().Requests("3", "1Gi"), with(tainted, Node("b").Size("2", "8Gi"))},
		"a claim":                 {usual, large().Claim("data"), with(crowded, NetworkVolume("data"))},
		"an unknown owner":        {usual, large().OwnedBy("Database", "web").Edit(func(pod *corev1.Pod) { pod.Labels = nil }), crowded},
		"another architecture":    {usual, large(), with(crowded, Node("b").Label(corev1.LabelArchStable, "arm64"))},
	} {
		t.Run(name, func(t *testing.T) {
			decide := func() string {
				return decided(New(Cluster(with(p.parts, p.pod, hostPath(Pod("data"), "/srv", false).On("a"))...), p.policy, DefaultConfig(), nil))
			}
			fix := fixOf(t, p)
			for pattern, follow := range remedies {
				if words := regexp.MustCompile(pattern).FindStringSubmatch(fix); words != nil {
					follow(t, p, words)
				}
			}
			if got := decide(); !strings.Contains(got, "web to ") || strings.Contains(got, "data to ") {
				t.Errorf("after the fix %q it decided:\n%s", fix, got)
			}
		})
	}
}

func fixOf(t *testing.T, p *patient) string {
	t.Helper()
	config := DefaultConfig()
	config.DryRun = true
	plan := New(Cluster(append(append([]Part{}, p.parts...), p.pod)...), p.policy, config, nil).Plan(nil, Now)
	defer plan.End()
	for _, held := range plan.Held {
		if held.Pod.Name == "web" {
			return held.Fix
		}
	}
	t.Fatalf("the pod is not held: %s", stepsOf(plan.Steps))
	return ""
}

func TestNoFixIsPrintedThatWouldNotWork(t *testing.T) {
	budget := func(edit func(*cluster.Budget)) Objects {
		b := Budget("web", "web", policyv1.PodDisruptionBudgetStatus{CurrentHealthy: 1, DesiredHealthy: 1})
		edit(b[0].(*cluster.Budget))
		return b
	}
	recreated := webPod().Annotate(cluster.MarkSurge, "true").Claim("data").Replicas("a")
	for _, object := range recreated {
		if owner, ok := object.(*cluster.Owner); ok {
			owner.CanSurge = false
		}
	}
	ruleCases{
		"a claim that can't be shared": {nil, retiring(recreated, NetworkVolume("data")), "its claim data is ReadWriteOnce; to allow a plain eviction"},
		"maxUnavailable: 0":            {nil, retiring(webPod(), budget(func(b *cluster.Budget) { b.FollowsReplicas = true })), "; set maxUnavailable: 1"},
		"a budget that can't count":    {nil, retiring(webPod(), budget(func(b *cluster.Budget) { b.Failure = "no scale subresource" })), "no scale subresource; give"},
	}.check(t)
}
