package status

import (
	"slices"
	"strings"
	"testing"

	"reseat.dev/reseat/internal/cluster"
)

func TestSearch(t *testing.T) {
	of := func(kind cluster.Kind, name string) cluster.Key { return cluster.Key{Kind: kind, Name: name} }
	pods := []Match{
		{Namespace: "shop", Name: "web-1", Workload: of(cluster.KindDeployment, "web")},
		{Namespace: "blog", Name: "web-10", Workload: of(cluster.KindDeployment, "web")},
		{Namespace: "blog", Name: "web-0", Workload: of(cluster.KindDeployment, "web"), Gone: true},
		{Namespace: "shop", Name: "pg-0", Workload: of(cluster.KindStatefulSet, "orders")},
	}
	for text, want := range map[string]string{
		"web-1": "web-1 web-10", "WEB": "web-10 web-1 web-0", "b-0": "web-0", "orders": "pg-0", "shop/web": "web-1", "shop/": "pg-0 web-1",
		"pod/pg-0": "pg-0", "pod/orders": "", "sts/orders": "pg-0", "deployment/orders": "", "deploy/web": "web-10 web-1 web-0", "node/web": "",
	} {
		var names []string
		found := Search(text, slices.Values(pods))
		for _, pod := range found.Pods {
			names = append(names, pod.Name)
		}
		if got := strings.Join(names, " "); got != want || found.Count != len(names) {
			t.Errorf("%q finds %d: %q, want %q", text, found.Count, got, want)
		}
	}
}
