package pin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

const (
	// maxRequestSize leaves room for a review around the 3 MiB that the API server accepts.
	maxRequestSize = 4 << 20
	// maxReading bounds the memory that requests take, by how many are read at once.
	maxReading = 16
	// answerTime is shorter than the API server's 2 s, so that it gets an answer and not a timeout.
	answerTime = 1500 * time.Millisecond
)

var podResource = metav1.GroupVersionResource{Version: "v1", Resource: "pods"}

// webhook adds the gate to a pod that a pin is for. It allows every pod.
type webhook struct {
	namespace string
	store     *store
	// gated is told of each pin that a pod has been gated for.
	gated   func(*move.Pin)
	reading chan struct{}
}

// newPod is as much of a pod as the webhook reads.
type newPod struct {
	Metadata struct {
		metav1.ObjectMeta
		// ManagedFields hides the largest field.
		ManagedFields []struct{} `json:"managedFields"`
	} `json:"metadata"`
	Spec struct {
		NodeName string                     `json:"nodeName"`
		Gates    []corev1.PodSchedulingGate `json:"schedulingGates"`
	} `json:"spec"`
}

func (h *webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), answerTime)
	defer cancel()
	select {
	case h.reading <- struct{}{}:
	case <-ctx.Done():
		http.Error(w, "too many requests at once", http.StatusServiceUnavailable)
		return
	}
	review, pod, err := readReview(w, r)
	<-h.reading
	if tooLarge := (*http.MaxBytesError)(nil); errors.As(err, &tooLarge) {
		http.Error(w, "the request is too large", http.StatusRequestEntityTooLarge)
		return
	} else if err != nil {
		http.Error(w, "the request is not an AdmissionReview", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	// If the answer is lost, the API server creates the pod as it is.
	_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: h.admit(ctx, &review.Request.AdmissionRequest, pod)})
}

// review is an AdmissionReview whose object is decoded in the same pass.
type review struct {
	metav1.TypeMeta
	Request *request `json:"request"`
}

type request struct {
	admissionv1.AdmissionRequest
	Object *newPod `json:"object"`
}

// bodies are reused, because garbage brings on the collector, and that delays the answers.
var bodies = sync.Pool{New: func() any { return &bytes.Buffer{} }}

// readReview returns a nil pod unless the review is of a pod's creation.
func readReview(w http.ResponseWriter, r *http.Request) (read review, pod *newPod, err error) {
	body, _ := bodies.Get().(*bytes.Buffer)
	defer bodies.Put(body)
	body.Reset()
	_, err = body.ReadFrom(http.MaxBytesReader(w, r.Body, maxRequestSize))
	if err := cmp.Or(err, json.Unmarshal(body.Bytes(), &read)); err != nil {
		return read, nil, err
	}
	switch request := read.Request; {
	case request == nil || request.UID == "" || read.GroupVersionKind() != admissionv1.SchemeGroupVersion.WithKind("AdmissionReview"):
		return read, nil, errors.New("no request")
	case request.Operation != admissionv1.Create || request.Resource != podResource || request.SubResource != "":
		return read, nil, nil
	case request.Object == nil:
		return read, nil, errors.New("no pod")
	default:
		request.Object.Metadata.Namespace = request.Namespace
		return read, request.Object, nil
	}
}

func (h *webhook) admit(ctx context.Context, request *admissionv1.AdmissionRequest, pod *newPod) *admissionv1.AdmissionResponse {
	response := &admissionv1.AdmissionResponse{UID: request.UID, Allowed: true}
	gate := corev1.PodSchedulingGate{Name: cluster.PinGate}
	switch {
	case pod == nil:
	case ptr.Deref(request.DryRun, false):
		if request.Namespace == h.namespace && pod.Metadata.Labels[probeLabel] != "" && h.store.watched.Load() {
			response.Warnings = []string{probeAnswer}
		}
	case pod.Spec.NodeName != "", slices.Contains(pod.Spec.Gates, gate): // the API server would refuse such a pod with the gate added
	default:
		pin, err := h.store.claim(ctx, originOf(&pod.Metadata.ObjectMeta))
		if err != nil {
			klog.FromContext(ctx).Info("Warning: a replacement goes unpinned, because its pin could not be claimed", "namespace", request.Namespace, "err", err)
		}
		if pin != nil {
			h.gated(pin)
			response.PatchType, response.Patch = new(admissionv1.PatchTypeJSONPatch), addGate(len(pod.Spec.Gates) > 0)
		}
	}
	return response
}

func addGate(hasOthers bool) []byte {
	const gate = `{"name":"` + cluster.PinGate + `"}`
	if hasOthers {
		return []byte(`[{"op":"add","path":"/spec/schedulingGates/-","value":` + gate + `}]`)
	}
	return []byte(`[{"op":"add","path":"/spec/schedulingGates","value":[` + gate + `]}]`)
}
