package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"reseat.dev/reseat/e2e/bed"
)

func chartPath(t *testing.T) string {
	t.Helper()
	return filepath.Join(bed.Root(t), "deploy", "chart")
}

func helmTemplate(t *testing.T, args ...string) *bed.Reseat {
	t.Helper()
	return bed.Exec(t, bed.Tool(t, "helm"), nil, append([]string{"template", "reseat", chartPath(t), "-n", "reseat", "--kube-version=1.30.0"}, args...)...)
}

func kustomizeBuild(t *testing.T, kind string) string {
	t.Helper()
	return bed.Exec(t, bed.Tool(t, "kustomize"), nil, "build", filepath.Join(bed.Root(t), "deploy", "kustomize", strings.ToLower(kind))).Succeeds()
}

func parseManifests(t *testing.T, text string) (objects []*unstructured.Unstructured) {
	t.Helper()
	for document := range strings.SplitSeq(text, "\n---\n") {
		var fields map[string]any
		if err := yaml.UnmarshalStrict([]byte(document), &fields); err != nil {
			t.Fatalf("%v in:\n%s", err, document)
		}
		if fields != nil {
			objects = append(objects, &unstructured.Unstructured{Object: fields})
		}
	}
	return objects
}

func TestKustomizeMatchesTheChart(t *testing.T) {
	t.Parallel()
	// What is left out is Helm's own, or the namespace, which Helm creates by itself.
	essence := func(text string) map[string]map[string]any {
		objects := map[string]map[string]any{}
		for _, object := range parseManifests(t, text) {
			for _, label := range []string{"app.kubernetes.io/version", "app.kubernetes.io/managed-by"} {
				unstructured.RemoveNestedField(object.Object, "metadata", "labels", label)
			}
			unstructured.RemoveNestedField(object.Object, "spec", "jobTemplate", "metadata")
			object.SetName(strings.TrimSuffix(object.GetName(), "-1"))
			if object.GetKind() != "Namespace" {
				objects[object.GetKind()+" "+object.GetNamespace()+"/"+object.GetName()] = object.Object
			}
		}
		return objects
	}
	for _, kind := range []string{"Deployment", "CronJob", "Job"} {
		chart := essence(helmTemplate(t, "--no-hooks", "--set=kind="+kind).Succeeds())
		if diff := cmp.Diff(chart, essence(kustomizeBuild(t, kind))); diff != "" || chart[kind+" reseat/reseat"] == nil {
			t.Errorf("%s (-chart +kustomize):\n%s", kind, diff)
		}
	}

	overlay := filepath.Dir(bed.File(t, "kustomization.yaml", "resources: [kustomize/deployment]\ncomponents: [kustomize/pin]"))
	if err := os.CopyFS(filepath.Join(overlay, "kustomize"), os.DirFS(filepath.Join(bed.Root(t), "deploy", "kustomize"))); err != nil {
		t.Fatal(err)
	}
	chart := essence(helmTemplate(t, "--no-hooks", "--set=pin=true,pinCertificate.certManager=true").Succeeds())
	if diff := cmp.Diff(chart, essence(bed.Exec(t, bed.Tool(t, "kustomize"), nil, "build", overlay).Succeeds())); diff != "" {
		t.Errorf("with pins (-chart +kustomize):\n%s", diff)
	}
}

func TestChartGrantsARightOnlyWithItsFeature(t *testing.T) {
	t.Parallel()
	rights := func(values string) (granted []string) {
		for _, object := range parseManifests(t, helmTemplate(t, "--no-hooks", "--set="+values).Succeeds()) {
			var role rbacv1.Role
			if !strings.HasSuffix(object.GetKind(), "Role") {
				continue
			}
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &role); err != nil {
				t.Fatal(err)
			}
			for _, rule := range role.Rules {
				for _, resource := range rule.Resources {
					for _, verb := range rule.Verbs {
						if verb != "watch" && (verb != "list" || rule.APIGroups[0] == "metrics.k8s.io") && (verb != "get" || resource == "secrets") {
							granted = append(granted, strings.TrimSpace(fmt.Sprintf("%s %s %s", verb, resource, strings.Join(rule.ResourceNames, ","))))
						}
					}
				}
			}
		}
		slices.Sort(granted)
		return granted
	}
	once := []string{"create configmaps", "create events", "create pods/eviction", "update configmaps reseat-state"}
	usual := slices.Concat(once, []string{"create leases", "update leases reseat"})
	for values, want := range map[string][]string{
		"kind=Deployment":                 usual,
		"kind=CronJob":                    once,
		"dryRun=true,surge=true":          nil,
		"surge=true":                      slices.Concat(usual, []string{"patch pods"}),
		"dryRun=true,pin=true":            nil,
		"pin=true":                        slices.Concat(usual, []string{"patch pods", "patch pods/status", "create pods", "delete pods", "update configmaps reseat-pins"}),
		"steer=true":                      slices.Concat(usual, []string{"patch nodes"}),
		"rbac.deletePods=true":            slices.Concat(usual, []string{"delete pods"}),
		"rbac.annotatePods=true":          slices.Concat(usual, []string{"patch pods"}),
		"rbac.readMetrics=true":           slices.Concat(usual, []string{"list nodes", "list pods"}),
		"rbac.prometheusSecret.name=prom": slices.Concat(usual, []string{"get secrets prom"}),
	} {
		if diff := cmp.Diff(slices.Sorted(slices.Values(want)), rights(values)); diff != "" {
			t.Errorf("with %s (-want +got):\n%s", values, diff)
		}
	}
}

func TestChartRefusesBadValues(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"dryrun=true":                  "dryrun",
		"kind=DaemonSet":               "kind",
		"settleTime=soon":              "settleTime",
		"throttle.qps=0":               "qps",
		"leaderElection.enabled=false": "several replicas would each evict",
		"serviceAccount.create=false":  "needs serviceAccount.name",
		"policy.kind=DeschedulerPolicy,existingPolicy.configMap=mine": "not both",
		"kind=Job,monitoring.serviceMonitor.enabled=true":             "need kind=Deployment",
	} {
		if helm := helmTemplate(t, "--set="+values); helm.Wait() == 0 || len(helm.Lines(want)) == 0 {
			t.Errorf("with %s, want a failure that says %q, got: %s", values, want, helm.Log)
		}
	}
}

func TestChartShipsTheDashboardAndTheAlerts(t *testing.T) {
	t.Parallel()
	text := helmTemplate(t, "--set=monitoring.serviceMonitor.enabled=true,monitoring.serviceMonitor.labels.release=stack",
		"--set=monitoring.prometheusRule.enabled=true,monitoring.dashboard.enabled=true").Succeeds()
	found := map[string]*unstructured.Unstructured{}
	for _, object := range parseManifests(t, text) {
		found[object.GetKind()] = object
	}
	selector, _, _ := unstructured.NestedStringMap(found["ServiceMonitor"].Object, "spec", "selector", "matchLabels")
	for key, value := range selector {
		if found["Service"].GetLabels()[key] != value {
			t.Errorf("the ServiceMonitor selects %s=%s, which the Service lacks", key, value)
		}
	}
	groups, _, _ := unstructured.NestedSlice(found["PrometheusRule"].Object, "spec", "groups")
	dashboard, _, _ := unstructured.NestedString(found["ConfigMap"].Object, "data", "reseat.json")
	if len(selector) == 0 || found["ServiceMonitor"].GetLabels()["release"] != "stack" || len(groups) == 0 || !strings.Contains(dashboard, "reseat_leader") {
		t.Errorf("something is missing from:\n%s", text)
	}
}
