package evictor

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

func evictFrom(ctx context.Context, t *testing.T, host string, method move.Method) Answer {
	t.Helper()
	e, err := New(&rest.Config{Host: host, ContentConfig: rest.ContentConfig{ContentType: "application/json"}})
	if err != nil {
		t.Fatal(err)
	}
	pod := &cluster.Pod{PodClass: &cluster.PodClass{Namespace: "shop"}, Name: "web-1", UID: "u1"}
	return e.Evict(ctx, &move.Move{Pod: pod, Method: method, GracePeriod: ptr.To[int64](7), Strategy: "Rebalance", Why: "n1 is full"})
}

func TestEachMethodsRequest(t *testing.T) {
	const pod, options = " /api/v1/namespaces/shop/pods/web-1", `"gracePeriodSeconds":7,"preconditions":{"uid":"u1"}`
	for method, want := range map[move.Method][]string{
		move.Evict:  {"POST" + pod + "/eviction ", `"kind":"Eviction","apiVersion":"policy/v1"`, options},
		move.Surge:  {"POST" + pod + "/eviction ", options},
		move.Delete: {"DELETE" + pod + " ", options},
		move.SoftEvict: {
			"PATCH" + pod + ` {"metadata":{"uid":"u1","annotations":{"scheduling.koordinator.sh/soft-eviction":"{\"timestamp\":\"`,
			`\"deleteOptions\":{\"gracePeriodSeconds\":7},\"initiator\":\"Rebalance\",\"reason\":\"n1 is full\"}"}}}`,
		},
	} {
		t.Run(string(method), func(t *testing.T) {
			requests := make(chan string, 1)
			s := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				requests <- r.Method + " " + r.URL.Path + " " + string(body)
			}))
			defer s.Close()
			if got := evictFrom(t.Context(), t, s.URL, method); got != (Answer{Verdict: Accepted}) {
				t.Fatalf("answer = %+v", got)
			}
			request := <-requests
			for _, part := range want {
				if !strings.Contains(request, part) {
					t.Errorf("the request %s lacks %s", request, part)
				}
			}
		})
	}
}

func status(code int32, message string, retryAfter int32, causes ...metav1.StatusCause) *apierrors.StatusError {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: code, Message: message,
		Details: &metav1.StatusDetails{RetryAfterSeconds: retryAfter, Causes: causes},
	}}
}

func answering(err *apierrors.StatusError) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		body := err.ErrStatus
		body.Kind, body.APIVersion = "Status", "v1"
		if seconds, ok := apierrors.SuggestsClientDelay(err); ok {
			w.Header().Set("Retry-After", strconv.Itoa(seconds))
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(int(body.Code))
		_ = json.NewEncoder(w).Encode(body)
	}
}

func TestAnswers(t *testing.T) {
	pods := corev1.Resource("pods")
	budget := metav1.StatusCause{Type: policyv1.DisruptionBudgetCause, Message: "The disruption budget web needs 3 healthy pods"}
	for name, tc := range map[string]struct {
		server     http.HandlerFunc
		verdict    Verdict
		reason     move.Reason
		says       string
		retryAfter time.Duration
	}{
		"the pod is gone": {server: answering(apierrors.NewNotFound(pods, "web-1")), verdict: Gone},
		"another pod has its name": {
			server: answering(apierrors.NewConflict(pods, "web-1", errors.New("Precondition failed: UID in precondition: u1"))), verdict: Gone,
		},
		"a patch meets another pod": {
			server: answering(apierrors.NewInvalid(schema.GroupKind{Kind: "Pod"}, "web-1",
				field.ErrorList{field.Invalid(field.NewPath("metadata", "uid"), "u1", "field is immutable")})), verdict: Gone,
		},
		"KubeVirt migrates it": {
			server: answering(status(429, `admission webhook denied the request: Eviction triggered evacuation of VMI "a/b"`, 0)), verdict: Background,
		},
		"no budget":      {answering(status(429, "Cannot evict", 0, budget)), Refused, move.DisruptionBudget, "budget web needs 3", 0},
		"a stale budget": {answering(status(429, "Cannot evict", 10, budget)), Refused, move.DisruptionBudget, "budget web", 10 * time.Second},
		"several budgets": {
			answering(status(500, "This pod has more than one PodDisruptionBudget, which…", 0)), Refused, move.DisruptionBudget, "only one selects", 0,
		},
		"a negative budget": {answering(status(403, "pdb disruptions allowed is negative", 0)), Refused, move.DisruptionBudget, "negative", 0},
		"a race on the budget is not a pod gone": {
			answering(status(409, "the object has been modified", 0)), Refused, move.EvictionRefused, "modified", 0,
		},
		"a proxy's 404 is not a pod gone": {http.NotFound, Refused, move.EvictionRefused, "could not find", 0},
		"priority and fairness": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "4")
			http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
		}, Refused, move.EvictionRefused, "too many requests", 4 * time.Second},
		"the namespace is going": {
			answering(status(403, "", 0, metav1.StatusCause{Type: corev1.NamespaceTerminatingCause})), Refused, move.EvictionRefused, "being deleted", 0,
		},
		"RBAC":                 {answering(status(403, `User "x" cannot create resource`, 0)), Refused, move.EvictionRefused, "create on pods/eviction", 0},
		"a webhook says no":    {answering(status(400, "admission webhook denied: not today", 0)), Refused, move.EvictionRefused, "not today", 0},
		"the server times out": {answering(apierrors.NewTimeoutError("slow", 0)), Unknown, move.EvictionRefused, "slow", 0},
		"etcd times out":       {answering(status(500, "etcdserver: request timed out", 0)), Unknown, move.EvictionRefused, "etcd", 0},
		"the connection breaks": {
			func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, Unknown, move.EvictionRefused, "no clear answer", 0,
		},
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int32
			s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				calls.Add(1)
				tc.server(w, r)
			}))
			defer s.Close()
			got := evictFrom(t.Context(), t, s.URL, move.Evict)
			hold := ptr.Deref(got.Hold, move.Hold{})
			if got.Verdict != tc.verdict || got.RetryAfter != tc.retryAfter || hold.Reason != tc.reason || !strings.Contains(hold.Detail+hold.Fix, tc.says) {
				t.Errorf("answer = %+v, %+v; want %+v", got, hold, tc)
			}
			if wakes := hold.On&move.OnBudget != 0; wakes != (tc.reason == move.DisruptionBudget) {
				t.Errorf("woken by a budget = %t", wakes)
			}
			if calls.Load() != 1 {
				t.Errorf("asked %d times, want once", calls.Load())
			}
		})
	}
}

func TestGivingUpMidCallIsUnknown(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	s := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		giveUp()
		<-r.Context().Done()
	}))
	defer s.Close()
	if got := evictFrom(ctx, t, s.URL, move.Evict); got.Verdict != Unknown {
		t.Errorf("verdict = %s", got.Verdict)
	}
}

func TestARequestThatWasNeverSentIsRefused(t *testing.T) {
	s := httptest.NewServer(nil)
	s.Close()
	if got := evictFrom(t.Context(), t, s.URL, move.Evict); got.Verdict != Refused {
		t.Errorf("verdict = %s", got.Verdict)
	}
}
