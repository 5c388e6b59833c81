package whatif

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/placement"
)

// suppose describes each node, and each pod that was scheduled, after the changes.
func suppose(line string) (string, error) {
	model := Cluster(
		Node("a").Label("disk", "ssd").Taint("team=x:PreferNoSchedule"), Node("b").Cordoned(),
		Pod("web").Requests("3", "1Gi").On("a"), Pod("debug").Bare().On("a").Tolerates("gone"), Pod("agent").OwnedBy(cluster.KindDaemonSet, "agent").On("b"),
		Pod("waiting").Requests("2", "1Gi").On(""),
	)
	var changes Changes
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	changes.AddFlags(flags)
	if err := flags.Parse(strings.Fields(line)); err != nil {
		return "", err
	}
	result, err := changes.Apply(model, placement.New(model, nil, 0), Now)
	if err != nil {
		return "", err
	}
	var parts []string
	for _, node := range model.Nodes() {
		var taints []string
		for _, taint := range node.Taints {
			taints = append(taints, taint.ToString())
		}
		parts = append(parts, fmt.Sprintf("%s open=%t disk=%s %v %d pods", node.Labels["kubernetes.io/hostname"], node.Open(), node.Labels["disk"], taints, len(node.Pods)))
	}
	for _, pod := range result.Scheduled {
		parts = append(parts, pod.Pod+" to "+pod.To+pod.Problem)
	}
	return strings.Join(parts, "; ") + ".", nil
}

func TestChanges(t *testing.T) {
	for line, want := range map[string]string{
		"--cordon a":                         "a open=false disk=ssd [team=x:PreferNoSchedule node.kubernetes.io/unschedulable:NoSchedule] 2 pods",
		"--uncordon b":                       "b open=true disk= [] 2 pods; waiting to b.",
		"--uncordon a,b --cordon b":          "b open=false disk= [node.kubernetes.io/unschedulable:NoSchedule] 1 pods.",
		"--taint a:team=y:PreferNoSchedule":  "[team=y:PreferNoSchedule] 2 pods",
		"--taint a:team-":                    "a open=true disk=ssd [] 2 pods",
		"--taint a:team:PreferNoSchedule-":   "a open=true disk=ssd [] 2 pods",
		"--taint a:gone:NoExecute":           "gone:NoExecute] 1 pods; b open=false disk= [node.kubernetes.io/unschedulable:NoSchedule] 1 pods; web to 0/2 nodes are available",
		"--label a:disk=hdd":                 "a open=true disk=hdd",
		"--label a:disk-":                    "a open=true disk= ",
		"--add-node b --add-node b":          "b-new1 open=true disk= [] 2 pods; b-new2 open=true disk= [] 1 pods; waiting to b-new1.",
		"--add-node a:c --label c:disk=hdd":  "c open=true disk=hdd [team=x:PreferNoSchedule] 1 pods",
		"--remove-node b":                    "2 pods.",
		"--remove-node a":                    "debug to it has no owner, so nothing replaces it; web to 0/1 nodes",
		"--add-node b:c,b:d --remove-node a": "waiting to c; debug to it has no owner, so nothing replaces it; web to d.",
	} {
		if got, err := suppose(line); err != nil || !strings.Contains(got, want) {
			t.Errorf("%s: got %s %v\nwant %s", line, got, err, want)
		}
	}
}

func TestMistakes(t *testing.T) {
	for line, want := range map[string]string{
		"--cordon=":                  "it names no node: write NODE",
		"--cordon aa":                `there is no node "aa"; did you mean a?`,
		"--taint team=x:NoSchedule":  "write NODE:KEY[=VALUE]:EFFECT",
		"--taint a:team:Noschedule":  "the effect must be NoSchedule,",
		"--taint a:t@m:NoSchedule":   `"t@m" is no valid key`,
		"--taint a:team:NoSchedule-": "a has no such taint",
		"--label disk=ssd":           "write NODE:KEY=VALUE",
		"--label a:disk=s/d":         `"s/d" is no valid value`,
		"--label b:disk-":            "b has no such label",
		"--add-node a:b":             "there is a node b already",
		"--add-node a:B_":            "no valid name",
		"--remove-node a --cordon a": `there is no node "a"`,
	} {
		if _, err := suppose(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}
