package bed

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
)

// An Admission is the creation of a pod, or a request to evict one, as an admission webhook sees it.
type Admission struct {
	// Pod is the new pod. It is nil for an eviction.
	Pod *corev1.Pod
	// Evicts names the pod to evict. It is empty for a creation.
	Evicts string
	DryRun bool

	node   string
	denial *metav1.Status
}

// Bind puts the new pod on a node, past the scheduler.
func (a *Admission) Bind(node string) { a.node = node }

// Deny refuses the request with an HTTP status and a message.
func (a *Admission) Deny(code int32, message string) {
	a.denial = &metav1.Status{Code: code, Message: message}
}

// Admit passes every new pod and every eviction to review, one at a time, until lift is called.
func (c *Cluster) Admit(review func(*Admission)) (lift func()) {
	w := c.webhook
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reviewers = append(w.reviewers, &review)
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.reviewers = slices.DeleteFunc(w.reviewers, func(r *func(*Admission)) bool { return r == &review })
	}
}

// A webhook stays registered for the life of a control plane, so a scenario never waits for it to take effect.
type webhook struct {
	server *httptest.Server

	mu        sync.Mutex
	reviewers []*func(*Admission)
}

func startWebhook() *webhook {
	w := &webhook{}
	w.server = httptest.NewUnstartedServer(w)
	w.server.Config.ErrorLog = log.New(io.Discard, "", 0) // a killed API server leaves handshakes unfinished
	w.server.StartTLS()
	return w
}

func (w *webhook) reset() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reviewers = nil
}

func (w *webhook) register(ctx context.Context, client kubernetes.Interface) error {
	_, err := client.AdmissionregistrationV1().MutatingWebhookConfigurations().Create(ctx, &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "test-bed"},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name:                    "bed.reseat.dev",
			AdmissionReviewVersions: []string{"v1"},
			SideEffects:             new(registrationv1.SideEffectClassNone),
			TimeoutSeconds:          new(int32(30)),
			ClientConfig: registrationv1.WebhookClientConfig{
				URL:      &w.server.URL,
				CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: w.server.Certificate().Raw}),
			},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create},
				Rule: registrationv1.Rule{
					APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods", "pods/eviction"},
				},
			}},
		}},
	}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("registering the webhook: %w", err)
	}

	w.mu.Lock()
	w.reviewers = append(w.reviewers, new(func(a *Admission) { a.Bind("probe") }))
	w.mu.Unlock()
	defer w.reset()
	probe := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: Pod("probe").template.Spec}
	err = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		pod, err := client.CoreV1().Pods(metav1.NamespaceDefault).
			Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err == nil && pod.Spec.NodeName != "", err
	})
	if err != nil {
		return fmt.Errorf("waiting for the webhook to take effect: %w", err)
	}
	return nil
}

func (w *webhook) ServeHTTP(out http.ResponseWriter, in *http.Request) {
	var review admissionv1.AdmissionReview
	err := json.NewDecoder(in.Body).Decode(&review)
	if err == nil {
		review.Response, err = w.answer(review.Request)
	}
	if err != nil {
		http.Error(out, err.Error(), http.StatusBadRequest)
		return
	}
	review.Request = nil
	out.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(out).Encode(review) // if this fails the API server has gone
}

func (w *webhook) answer(request *admissionv1.AdmissionRequest) (*admissionv1.AdmissionResponse, error) {
	admission := Admission{DryRun: request.DryRun != nil && *request.DryRun}
	if request.SubResource == "eviction" {
		admission.Evicts = request.Name
	} else if err := json.Unmarshal(request.Object.Raw, &admission.Pod); err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, review := range w.reviewers {
		(*review)(&admission)
	}

	response := &admissionv1.AdmissionResponse{UID: request.UID, Allowed: admission.denial == nil, Result: admission.denial}
	if admission.node != "" {
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		response.Patch = fmt.Appendf(nil, `[{"op":"add","path":"/spec/nodeName","value":%q}]`, admission.node)
	}
	return response, nil
}
