package conformance

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"reseat.dev/reseat/e2e/controlplane"
)

// A scene is one random cluster.
//
// Everything but the pods under test is made before the scheduler starts, and those
// go one at a time. So the scheduler and the predictor always see the same cluster.
type scene struct {
	t     *testing.T
	plane *controlplane.Plane
	minor int
	dice

	nodes []string
	// aliases are the names by which the predictor knows the nodes.
	aliases   map[string]string
	workloads []*workload
	// next are the pods under test.
	next []*corev1.Pod
	// untold are the objects that the predictor has yet to hear of.
	untold []metav1.Object

	requests              *json.Encoder
	answers               *json.Decoder
	pods, claims, volumes watch.Interface
}

// prediction is the answer of hack/predict.
type prediction struct {
	Fitting, Winners, Best []string
	Sampled                bool
	Hold                   string
	Scores                 map[string]string
}

func newScene(t *testing.T, plane *controlplane.Plane, minor int, d dice) *scene {
	return &scene{t: t, plane: plane, minor: minor, dice: d}
}

type creator[T metav1.Object] interface {
	Create(context.Context, T, metav1.CreateOptions) (T, error)
}

// create makes an object, and keeps the API server's defaulted copy for the predictor.
func create[T metav1.Object](s *scene, client creator[T], object T) T {
	s.t.Helper()
	created, err := client.Create(s.t.Context(), object, metav1.CreateOptions{})
	must(s.t, err)
	s.untold = append(s.untold, created)
	return created
}

type statusUpdater[T metav1.Object] interface {
	UpdateStatus(context.Context, T, metav1.UpdateOptions) (T, error)
}

func updateStatus[T metav1.Object](s *scene, client statusUpdater[T], object T) {
	s.t.Helper()
	updated, err := client.UpdateStatus(s.t.Context(), object, metav1.UpdateOptions{})
	must(s.t, err)
	s.untold = append(s.untold, updated)
}

func (s *scene) start(program string, setting setting) {
	ctx, core := s.t.Context(), s.plane.Client.CoreV1()
	must(s.t, s.plane.RestartScheduler(ctx, setting.schedulerYAML))
	s.aliases = map[string]string{}
	for i, j := range s.Perm(len(s.nodes)) {
		if !setting.disguised {
			j = i
		}
		s.aliases[s.nodes[i]] = s.nodes[j]
	}

	cmd := exec.Command(program, "-scheduler-config", s.plane.SchedulerConfigFile(), "-minor", strconv.Itoa(s.minor))
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	must(s.t, err)
	out, err := cmd.StdoutPipe()
	must(s.t, err)
	must(s.t, cmd.Start())
	s.t.Cleanup(func() {
		must(s.t, in.Close())
		must(s.t, cmd.Wait())
	})
	s.requests, s.answers = json.NewEncoder(in), json.NewDecoder(out)

	// Any version will do for a start: what they replay is about no pod under test.
	options := metav1.ListOptions{ResourceVersion: "0"}
	s.pods, err = core.Pods("").Watch(ctx, options)
	must(s.t, err)
	s.claims, err = core.PersistentVolumeClaims("").Watch(ctx, options)
	must(s.t, err)
	s.volumes, err = core.PersistentVolumes().Watch(ctx, options)
	must(s.t, err)
}

var nodeName = regexp.MustCompile(`node-\d+x\d+-\d+`)

func (s *scene) tell(object metav1.Object, ask bool) {
	text, err := json.Marshal(object)
	must(s.t, err)
	text = nodeName.ReplaceAllFunc(text, func(name []byte) []byte { return []byte(s.aliases[string(name)]) })
	must(s.t, s.requests.Encode(map[string]any{"Kind": reflect.TypeOf(object).Elem().Name(), "Object": json.RawMessage(text), "Ask": ask}))
}

// place predicts where the next pod will land, and sees where it does.
func (s *scene) place(i int) *placement {
	for _, object := range s.untold {
		s.tell(object, false)
	}
	s.untold = nil
	pods := s.plane.Client.CoreV1().Pods(s.next[i].Namespace)
	pod, err := pods.Create(s.t.Context(), s.next[i], metav1.CreateOptions{})
	must(s.t, err)
	p := &placement{pod: pod.Name}
	s.tell(pod, true)
	must(s.t, s.answers.Decode(&p.prediction))

	if p.node, p.message = s.await(pod); p.node == "" {
		must(s.t, pods.Delete(s.t.Context(), pod.Name, metav1.DeleteOptions{}))
		return p
	}
	pod.Spec.NodeName, p.node = p.node, s.aliases[p.node]
	s.untold = append(s.untold, pod)
	return p
}

// await returns the scheduler's verdict. A pod whose claim waits is never bound here,
// for want of a volume controller, but its claim or volume shows the chosen node.
func (s *scene) await(pod *corev1.Pod) (node, message string) {
	timeout := time.After(2 * time.Minute)
	for {
		var event watch.Event
		select {
		case event = <-s.pods.ResultChan():
		case event = <-s.claims.ResultChan():
		case event = <-s.volumes.ResultChan():
		case <-timeout:
			s.t.Fatalf("the scheduler did nothing about %s: %v", pod.Name, s.plane.Err())
		}
		switch seen := event.Object.(type) {
		case *corev1.Pod:
			if message := refusalOf(seen); seen.UID == pod.UID && (seen.Spec.NodeName != "" || message != "") {
				return seen.Spec.NodeName, message
			}
		case *corev1.PersistentVolumeClaim:
			if node := seen.Annotations["volume.kubernetes.io/selected-node"]; seen.Name == pod.Name && node != "" {
				s.untold = append(s.untold, seen)
				return node, ""
			}
		case *corev1.PersistentVolume:
			if claim := seen.Spec.ClaimRef; claim != nil && claim.Name == pod.Name && seen.Spec.StorageClassName == localClass {
				s.untold = append(s.untold, seen)
				return seen.Labels[corev1.LabelHostname], ""
			}
		default:
			s.t.Fatalf("a watch ended: %v", event)
		}
	}
}

func refusalOf(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return condition.Message
		}
	}
	return ""
}

// name is unique across scenes, so that nothing left in a cache can be mistaken for it.
func (s *scene) name(prefix string, i int) string { return fmt.Sprintf("%s-%s-%03d", prefix, s.id, i) }

// compareScores logs what both sides made of the node that won and the one that was to.
func (s *scene) compareScores(p *placement) {
	log, err := os.ReadFile(s.plane.LogFile("kube-scheduler"))
	must(s.t, err)
	for name, alias := range s.aliases {
		if alias == p.node || alias == p.Best[0] {
			var theirs []string
			for _, match := range regexp.MustCompile(p.pod+`" plugin="(\w+)" node="`+name+`" score=(\d+)`).FindAllSubmatch(log, -1) {
				theirs = append(theirs, fmt.Sprintf("%s %s", match[1], match[2]))
			}
			s.t.Logf("%s: predicted scores and weights %s; the scheduler's weighted scores, with -scores: %q", alias, p.Scores[alias], theirs)
		}
	}
}
