package offline

import (
	"fmt"
	"strings"
	"testing"

	"reseat.dev/reseat/internal/cluster"
)

const (
	node = `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1"}, "status": {"nodeInfo": {"kubeletVersion": "v1.31.2-eks-1"}}}`
	pod  = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "shop", "name": "web"}, "spec": {"nodeName": "n1"}}`
	db   = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "shop", "name": "db-0", "ownerReferences": [{"kind": "StatefulSet", "name": "db"}]},
		"spec": {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}}`
	csiNode = `{"apiVersion": "storage.k8s.io/v1", "kind": "CSINode", "metadata": {"name": "n1"}}`
)

func read(files ...string) (d *Dump, missing string, err error) {
	d = New()
	for _, file := range files {
		if err := d.Read(strings.NewReader(file)); err != nil {
			return nil, "", err
		}
	}
	kinds, err := d.Finish()
	return d, Command(kinds), err
}

func TestEveryFormThatKubectlPrints(t *testing.T) {
	for name, files := range map[string][]string{
		"a JSON list":        {fmt.Sprintf(`{"apiVersion": "v1", "kind": "List", "items": [%s, %s]}`, node, pod)},
		"JSON, concatenated": {node + "\n" + pod},
		"a YAML list":        {fmt.Sprintf("apiVersion: v1\nitems:\n- %s\n- %s\nkind: List\n", node, pod)},
		"YAML documents":     {"---\n# nothing\n---\n" + node + "\n---\n" + pod + "\n---\n"},
		"files that overlap": {node, pod, pod, ""},
		"the API's own list": {node, `{"apiVersion": "v1", "kind": "PodList", "items": [{"metadata": {"namespace": "shop", "name": "web"}, "spec": {"nodeName": "n1"}}]}`},
		"with aliases":       {"kind: List\nitems:\n- &n " + node + "\n- *n\n- " + pod},
		"lists in a list":    {fmt.Sprintf(`{"kind": "List", "items": [{"kind": "List", "items": [%s, %s]}]}`, node, pod)},
		"among other kinds":  {node, pod, `{"apiVersion": "example.com/v1", "kind": "Node", "metadata": {"name": "n2"}, "spec": 7}`},
	} {
		d, _, err := read(files...)
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		if nodes := d.Cluster.Nodes(); len(nodes) != 1 || len(nodes[0].Pods) != 1 || nodes[0].Pods[0].UID == "" || d.ServerMinor != 31 {
			t.Errorf("%s: got nodes %v at 1.%d, want n1 with one pod, at 1.31", name, nodes, d.ServerMinor)
		}
	}
}

func TestBadInputSaysWhereAndWhy(t *testing.T) {
	for input, want := range map[string]string{
		"":                            "the input has no nodes and no pods. This prints all that reseat reads:\n  kubectl get pods,nodes,namespaces,",
		node:                          "the input has no pods",
		"NAME  STATUS\nn1    Ready\n": "document 1: it is no Kubernetes object: use kubectl get with -o yaml",
		"a: &a " + strings.Repeat("x", 200_000) + "\nb: [" + strings.Repeat("*a, ", 8000) + "]": "its aliases stand for over 8 MiB",
		"a: &a [*a]": "its aliases stand for",
		strings.Repeat(`{"kind": "List", "items": [`, 4000) + strings.Repeat("]}", 4000): "nested more than 4 deep",
		"a: b\n":                                            "no Kubernetes object",
		node + "\n" + pod[:40]:                              "document 2: ",
		"kind: List\nitems: 3":                              "its items are not a list",
		"kind: List\nitems: [3]":                            "item 1: it is no Kubernetes object",
		"apiVersion: v1\nkind: Node":                        "it has no name",
		strings.Replace(pod, `"n1"`, "7", 1):                "Pod shop/web: json: cannot unmarshal number",
		strings.Replace(pod, `"namespace": "shop",`, "", 1): "it is a manifest",
		fmt.Sprintf("apiVersion: v1\nitems:\n- %s\nkind: List\napiVersion: v1\nitems:\n- %s\nkind: List\n", node, pod): "a line with ---",
	} {
		if _, _, err := read(input); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("for %.200q: got %v, want %q", input, err, want)
		}
	}
}

func TestOnlyKindsThatMayMatterAreMissed(t *testing.T) {
	const always = "namespaces,poddisruptionbudgets,"
	for want, files := range map[string][]string{
		always + "services,priorityclasses":                                                       {node, pod},
		"namespaces,services,priorityclasses":                                                     {node, pod, `{"apiVersion": "policy/v1", "kind": "PodDisruptionBudgetList", "items": []}`},
		always + "statefulsets,services,priorityclasses,persistentvolumeclaims,persistentvolumes": {node, db, csiNode},
		always + "statefulsets,services,priorityclasses,persistentvolumeclaims,persistentvolumes,storageclasses,csinodes,csidrivers,csistoragecapacities,volumeattachments": {node, db},
	} {
		d, missing, err := read(files...)
		if err != nil {
			t.Fatal(err)
		}
		if missing != "kubectl get "+want+" -A -o yaml" {
			t.Errorf("got %s\nwant %s", missing, want)
		}
		if d.Cluster.Readable(cluster.KindClaim) == strings.Contains(want, "claims") {
			t.Errorf("without %s, claims should be unknown only if a pod has one", want)
		}
	}
}
