package pin

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// oneConfigMap refuses an update of a version that is out of date, as the API server does.
type oneConfigMap struct {
	corev1client.ConfigMapInterface
	mu      sync.Mutex
	stored  corev1.ConfigMap
	version int
	hangs   bool
}

func (c *oneConfigMap) Get(ctx context.Context, _ string, _ metav1.GetOptions) (*corev1.ConfigMap, error) {
	if c.hangs {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stored.DeepCopy(), nil
}

func (c *oneConfigMap) Update(_ context.Context, object *corev1.ConfigMap, _ metav1.UpdateOptions) (*corev1.ConfigMap, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if object.ResourceVersion != c.stored.ResourceVersion {
		return nil, apierrors.NewConflict(corev1.Resource("configmaps"), ConfigMap, nil)
	}
	c.version++
	c.stored, c.stored.ResourceVersion = *object, strconv.Itoa(c.version)
	return object, nil
}

// replica returns a webhook that knows of a pin for the owner "web".
func replica(t testing.TB, shared *oneConfigMap, name string) http.Handler {
	p := &Pinner{namespace: "reseat", store: newStore(shared)}
	p.store.watched.Store(true)
	if err := p.store.add(t.Context(), &move.Pin{ID: "old", Namespace: "shop", Owner: "web", Name: name, Node: "n3", Deadline: time.Now().Add(time.Minute)}); err != nil {
		t.Fatal(err)
	}
	return p.routes(func(*move.Pin) {})
}

type reviewEdit func(*admissionv1.AdmissionRequest, *corev1.Pod)

func reviewOf(edit reviewEdit) []byte {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web-0", OwnerReferences: []metav1.OwnerReference{{UID: "web", Controller: new(true)}}}}
	request := &admissionv1.AdmissionRequest{UID: "1", Operation: admissionv1.Create, Resource: podResource, Namespace: "shop", Object: runtime.RawExtension{Object: pod}}
	if edit != nil {
		edit(request, pod)
	}
	body, _ := json.Marshal(admissionv1.AdmissionReview{TypeMeta: metav1.TypeMeta{APIVersion: "admission.k8s.io/v1", Kind: "AdmissionReview"}, Request: request})
	return body
}

func post(webhook http.Handler, body []byte) (code int, response admissionv1.AdmissionResponse) {
	recorder := httptest.NewRecorder()
	webhook.ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, "/pin", bytes.NewReader(body)))
	_ = json.Unmarshal(recorder.Body.Bytes(), &admissionv1.AdmissionReview{Response: &response})
	return recorder.Code, response
}

func TestOnlyThePodThatAPinIsForIsGated(t *testing.T) {
	type request = admissionv1.AdmissionRequest
	gated := func(gate string) reviewEdit {
		return func(_ *request, pod *corev1.Pod) { pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: gate}} }
	}
	for name, tc := range map[string]struct {
		edit reviewEdit
		path string
	}{
		"the replacement":       {nil, "/spec/schedulingGates"},
		"one with another gate": {gated("queue"), "/spec/schedulingGates/-"},
		"one with this gate":    {gated(cluster.PinGate), ""},
		"another name":          {func(_ *request, pod *corev1.Pod) { pod.Name = "web-1" }, ""},
		"another owner":         {func(_ *request, pod *corev1.Pod) { pod.OwnerReferences[0].UID = "api" }, ""},
		"no controller":         {func(_ *request, pod *corev1.Pod) { pod.OwnerReferences[0].Controller = nil }, ""},
		"one that is bound":     {func(_ *request, pod *corev1.Pod) { pod.Spec.NodeName = "n1" }, ""},
		"another namespace":     {func(r *request, _ *corev1.Pod) { r.Namespace = "other" }, ""},
		"a dry run":             {func(r *request, _ *corev1.Pod) { r.DryRun = new(true) }, ""},
		"an update":             {func(r *request, _ *corev1.Pod) { r.Operation = admissionv1.Update }, ""},
		"a subresource":         {func(r *request, _ *corev1.Pod) { r.SubResource = "eviction" }, ""},
	} {
		_, response := post(replica(t, &oneConfigMap{}, "web-0"), reviewOf(tc.edit))
		var patch []struct{ Path string }
		_ = json.Unmarshal(response.Patch, &patch)
		if !response.Allowed || response.UID != "1" || tc.path == "" && response.Patch != nil || tc.path != "" && (len(patch) != 1 || patch[0].Path != tc.path) {
			t.Errorf("for %s the answer is %+v with the patch %s, want a patch of %q", name, response, response.Patch, tc.path)
		}
	}
}

func TestAMalformedRequestChangesNothing(t *testing.T) {
	shared := &oneConfigMap{}
	webhook, good := replica(t, shared, ""), string(reviewOf(nil))
	for body, want := range map[string]int{
		"": 400, "[]": 400, "{}": 400, good[:len(good)/2]: 400,
		strings.Replace(good, "k8s.io/v1", "k8s.io/v9", 1):                     400,
		strings.Replace(good, `"uid":"1"`, `"uid":""`, 1):                      400,
		strings.Replace(good, `"name":"web-0"`, `"name":7`, 1):                 400,
		strings.Replace(good, "web-0", strings.Repeat("x", maxRequestSize), 1): 413,
	} {
		if code, response := post(webhook, []byte(body)); code != want || response.Patch != nil || shared.version != 1 {
			t.Errorf("%.80q got %d and the patch %s, want %d and no change", body, code, response.Patch, want)
		}
	}
}

func TestReplicasGateOnePodBetweenThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := &oneConfigMap{}
		replicas := []http.Handler{replica(t, shared, ""), replica(t, shared, ""), replica(t, shared, "")}
		gatedOfMany := func() int32 {
			var gated atomic.Int32
			var calls sync.WaitGroup
			for i := range 60 {
				calls.Go(func() {
					if _, response := post(replicas[i%len(replicas)], reviewOf(nil)); response.Patch != nil {
						gated.Add(1)
					}
				})
			}
			calls.Wait()
			return gated.Load()
		}
		for _, step := range []struct {
			when  string
			after time.Duration
			want  int32
		}{{"at first", 0, 1}, {"while the claim stands", claimTime / 2, 0}, {"once no pod has come of the claim", claimTime, 1}, {"after the deadline", time.Minute, 0}} {
			time.Sleep(step.after)
			if got := gatedOfMany(); got != step.want {
				t.Errorf("%s %d pods were gated, want %d", step.when, got, step.want)
			}
		}
	})
}

func TestAPodIsAllowedInTimeThoughTheClaimHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := &oneConfigMap{}
		webhook, began := replica(t, shared, ""), time.Now()
		shared.hangs = true
		if _, response := post(webhook, reviewOf(nil)); !response.Allowed || response.Patch != nil || time.Since(began) >= requestTime {
			t.Errorf("the answer was %+v, after %s", response, time.Since(began))
		}
		time.Sleep(2 * writeTimeout) // for the call to give up
	})
}

func TestPinsOfANewerFormatAreLeftAlone(t *testing.T) {
	shared := &oneConfigMap{stored: corev1.ConfigMap{Data: map[string]string{dataKey: `{"version":2}`}}}
	if err := newStore(shared).add(t.Context(), &move.Pin{}); err == nil || shared.version != 0 {
		t.Errorf("the error is %v, after %d writes", err, shared.version)
	}
}

func FuzzWebhook(f *testing.F) {
	f.Add(reviewOf(nil))
	f.Fuzz(func(t *testing.T, body []byte) {
		code, response := post(replica(t, &oneConfigMap{}, ""), body)
		if code == http.StatusOK && !response.Allowed || !slices.Contains([]string{"", string(addGate(true)), string(addGate(false))}, string(response.Patch)) {
			t.Fatalf("the answer is %+v", response)
		}
	})
}
