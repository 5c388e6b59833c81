package app

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/cluster/clustertest"
)

// heat also writes to its node, which must reach nothing.
var heat = NewNodeFact(func(node *corev1.Node) string {
	clear(node.Spec.Taints)
	return node.Annotations["example.com/heat"]
})

type tooHot struct {
	Limit int           `json:"limit,omitempty" min:"1"`
	Mode  string        `json:"mode" enum:"Quick,Gentle"`
	Wait  time.Duration `json:"wait"`
}

func (s *tooHot) SetDefaults() { s.Limit = 80 }

func (s *tooHot) Check() []Problem {
	if s.Limit > 100 {
		return []Problem{{Field: "limit", Message: "nothing runs that hot", Fix: "use 100 or less"}}
	}
	return nil
}

func (s *tooHot) Judge(_ Pod, node Node) Violation {
	level := heat.Of(node)
	if level == "" {
		return Violation{}
	}
	return Violation{Why: node.Name() + " is " + level, Optional: level == "warm", From: clustertest.Now.Add(s.Wait)}
}

// policyWith has TooHot's arguments on line 7.
func policyWith(args, others string) string {
	return fmt.Sprintf(`apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
- plugins: {deschedule: {enabled: [TooHot, %s]}}
  pluginConfig:
  - name: TooHot
    args: {%s}
`, others, args)
}

func TestAnAddedStrategysArgumentsLoadLikeAnyOthers(t *testing.T) {
	for name, tc := range map[string]struct{ command, args, want string }{
		"a default":        {"convert", "", "limit: 80"},
		"its own":          {"convert", "limit: 5, wait: 90s", "limit: 5\n          wait: 1m30s"},
		"a scope":          {"convert", "namespaces: {include: [shop]}", "- shop"},
		"it is listed":     {"validate", "", "TooHot"},
		"a misspelt key":   {"validate", "limt: 5", `:7: error: unknown key "limt" in the args of TooHot; did you mean limit?`},
		"a tag's bound":    {"validate", "limit: 0", ":7: error: limit: 0 is too small"},
		"a tag's choices":  {"validate", "mode: Quik", "did you mean Quick?"},
		"its own check":    {"validate", "limit: 101", ":7: error: TooHot: nothing runs that hot; use 100 or less"},
		"a wrong duration": {"validate", "wait: 5", "is not a duration"},
	} {
		t.Run(name, func(t *testing.T) {
			out, err := executeOn(t, commandFor("reseat", WithStrategy[tooHot]("TooHot")), policyWith(tc.args, ""), tc.command+" -")
			if !strings.Contains(out, tc.want) || (err != nil) != strings.Contains(out, ": error: ") {
				t.Errorf("want %q, got the error %v and:\n%s", tc.want, err, out)
			}
		})
	}
	if out, _ := executeOn(t, commandFor("reseat"), policyWith("", ""), "validate -"); !strings.Contains(out, `unknown plugin "TooHot"`) {
		t.Errorf("a command without the option knows the strategy:\n%s", out)
	}
}

func TestAnAddedStrategysMovesPassTheRules(t *testing.T) {
	node := func(name, heat string) *corev1.Node {
		return clustertest.Node(name).Annotate("example.com/heat", heat).API
	}
	tainted := func(heat string) *corev1.Node {
		return clustertest.Node("n1").Annotate("example.com/heat", heat).Taint("retired:NoSchedule").API
	}
	const taints = "RemovePodsViolatingNodeTaints"
	for name, tc := range map[string]struct {
		n1, n2       *corev1.Node
		args, others string
		optOut       bool
		want         string
	}{
		"a hot node is left":              {n1: node("n1", "hot"), n2: node("n2", ""), want: "[{TooHot n1 is hot n2}] []"},
		"for a warm one too":              {n1: node("n1", "hot"), n2: node("n2", "warm"), want: "[{TooHot n1 is hot n2}] []"},
		"but not for a hot one":           {n1: node("n1", "hot"), n2: node("n2", "hot"), want: "[] [{WouldNotHelp}]"},
		"a warm node is left":             {n1: node("n1", "warm"), n2: node("n2", ""), want: "[{TooHot n1 is warm n2}] []"},
		"not before its time":             {n1: node("n1", "hot"), n2: node("n2", ""), args: "wait: 24h", want: "[] []"},
		"nor outside the scope":           {n1: node("n1", "hot"), n2: node("n2", ""), args: "labelSelector: app=db", want: "[] []"},
		"nor by a pod that opts out":      {n1: node("n1", "hot"), n2: node("n2", ""), optOut: true, want: "[] [{Protected}]"},
		"others keep off a hot node":      {n1: tainted(""), n2: node("n2", "hot"), others: taints, want: "[] [{Conflict}]"},
		"but a repair may use a warm one": {n1: tainted(""), n2: node("n2", "warm"), others: taints, want: "[{" + taints + " it does not tolerate the taint retired:NoSchedule n2}] []"},
	} {
		t.Run(name, func(t *testing.T) {
			// The bare pod keeps the scheduler from choosing n1 again.
			d := dumped{tc.n1, tc.n2, namespaceObject("apps", "true"), namespaceObject("other", ""), clustertest.Pod("ballast").In("other").Bare().Requests("2", "4Gi").On("n1").API}
			web := clustertest.Pod("web")
			if tc.optOut {
				web = web.Annotate(cluster.MarkEnabled, "false")
			}
			d.deploy(web, "n1")
			var plan struct {
				Moves []struct{ Strategy, Why, To string }
				Holds []struct{ Reason string }
			}
			synctest.Test(t, func(t *testing.T) {
				out, err := executeOn(t, commandFor("reseat", WithStrategy[tooHot]("TooHot")), d.json(t),
					"plan -n apps -o json --from - --policy-config-file "+tempFile(t, policyWith(tc.args, tc.others)))
				if err != nil || json.Unmarshal([]byte(out), &plan) != nil {
					t.Fatalf("%v\n%s", err, out)
				}
			})
			if got := fmt.Sprint(plan.Moves, plan.Holds); got != tc.want {
				t.Errorf("the moves and holds are %s, want %s", got, tc.want)
			}
		})
	}
}

// taking is a strategy with one argument of any type.
type taking[A any] struct {
	harmless
	Value A `json:"value"`
}

type harmless struct{}

func (harmless) Check() []Problem          { return nil }
func (harmless) Judge(Pod, Node) Violation { return Violation{} }

type tree struct {
	Branches []tree `json:"branches"`
}

func TestAStrategyThatCantBeAddedStopsEveryCommand(t *testing.T) {
	type untagged struct {
		harmless
		Limit int
	}
	type scoped struct {
		harmless
		Namespaces []string `json:"namespaces"`
	}
	for want, option := range map[string]Option{
		`the strategy "Rebalance" can't be added: the name Rebalance is taken`: WithStrategy[harmless]("Rebalance"),
		"the name PodLifeTime is taken":                                        WithStrategy[harmless]("PodLifetime"),
		"the name DefaultEvictor is taken":                                     WithStrategy[harmless]("DefaultEvictor"),
		"the name Requested is taken":                                          WithStrategy[harmless]("Requested"),
		"the name First is taken":                                              WithStrategy[harmless]("First"),
		"must begin with a capital":                                            WithStrategy[harmless]("my strategy"),
		"untagged.Limit needs a json tag":                                      WithStrategy[untagged]("Mine"),
		"the argument namespaces twice":                                        WithStrategy[scoped]("Mine"),
		"the argument value: a policy can't hold a uint":                       WithStrategy[taking[[]uint]]("Mine"),
		"can't hold a time.Time":                                               WithStrategy[taking[time.Time]]("Mine"),
		"for a length of time use time.Duration":                               WithStrategy[taking[metav1.Duration]]("Mine"),
		"tree holds itself":                                                    WithStrategy[taking[tree]]("Mine"),
	} {
		for program, line := range map[string]string{"reseat": "version", upstreamName: "--policy-config-file=absent"} {
			root := commandFor(program, WithStrategy[taking[map[string][]*int32]]("First"), option)
			if _, err := executeOn(t, root, "", line); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
				t.Errorf("%s: got %v, want only %q", program, err, want)
			}
		}
	}
}

func TestTheViewsAreCopies(t *testing.T) {
	source := clustertest.Pod("web").In("shop").Edit(func(pod *corev1.Pod) {
		pod.Spec.Priority, pod.Spec.Containers[0].Image = new(int32(7)), "web:1"
	}).API
	pod, node := NewPod(source), NewNode(clustertest.Node("n1").Zone("a").API)
	clear(pod.Images())
	app, _ := pod.Label("app")
	zone, _ := node.Label(corev1.LabelTopologyZone)
	if got, want := fmt.Sprintln(pod.Namespace(), app, pod.Priority(), pod.Images(), node.Name(), zone), "shop web 7 [web:1] n1 a\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
