// Package evictor makes pods leave. It also makes surge's and steering's writes to pods and nodes.
package evictor

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	eventsv1client "k8s.io/client-go/kubernetes/typed/events/v1"
	"k8s.io/client-go/rest"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/kube"
	"reseat.dev/reseat/internal/move"
)

// callTimeout outlasts the 10 s that an admission webhook gets by default.
const callTimeout = 15 * time.Second

// Evictor talks to the API server. It is safe for concurrent use.
type Evictor struct {
	core   corev1client.CoreV1Interface
	events eventsv1client.EventsV1Interface
}

// New makes an Evictor. It doesn't contact the server.
func New(config *rest.Config) (*Evictor, error) {
	config = rest.CopyConfig(config)
	// The throttle has set the pace already, and a queued eviction is a stale one.
	config.QPS, config.RateLimiter = -1, nil
	client, err := kube.New(config)
	if err != nil {
		return nil, fmt.Errorf("setting up the eviction client: %w", err)
	}
	return &Evictor{client.CoreV1(), client.EventsV1()}, nil
}

// Evict asks once for the move's pod to leave, by the move's method, and waits
// for the answer. It never touches another pod that has taken the same name.
func (e *Evictor) Evict(ctx context.Context, m *move.Move) Answer {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if m.Siblings != nil {
		if hold := e.checkLastLoss(ctx, m); hold != nil {
			return Answer{Verdict: Refused, Hold: hold}
		}
		e.recordLoss(ctx, m)
	}
	// A retry by client-go would act on a decision that is up to 100 s old.
	return answerTo(m, e.request(m).Namespace(m.Pod.Namespace).Resource("pods").Name(m.Pod.Name).MaxRetries(0).Do(ctx).Error())
}

func (e *Evictor) request(m *move.Move) *rest.Request {
	client := e.core.RESTClient()
	options := &metav1.DeleteOptions{GracePeriodSeconds: m.GracePeriod, Preconditions: &metav1.Preconditions{UID: &m.Pod.UID}}
	switch m.Method {
	case move.Delete:
		return client.Delete().Body(options)
	case move.SoftEvict:
		return client.Patch(types.MergePatchType).Body(softEvictionPatch(m, time.Now()))
	default:
		return client.Post().SubResource("eviction").Body(&policyv1.Eviction{
			ObjectMeta: metav1.ObjectMeta{Namespace: m.Pod.Namespace, Name: m.Pod.Name}, DeleteOptions: options,
		})
	}
}

// softEviction is the value of Koordinator's annotation.
type softEviction struct {
	Timestamp     metav1.Time           `json:"timestamp"`
	DeleteOptions *metav1.DeleteOptions `json:"deleteOptions,omitempty"`
	Initiator     string                `json:"initiator,omitempty"`
	Reason        string                `json:"reason,omitempty"`
}

func softEvictionPatch(m *move.Move, now time.Time) []byte {
	mark := softEviction{Timestamp: metav1.NewTime(now), Initiator: m.Strategy, Reason: m.Why}
	if m.GracePeriod != nil {
		mark.DeleteOptions = &metav1.DeleteOptions{GracePeriodSeconds: m.GracePeriod}
	}
	// These hold only strings, numbers and times, which always marshal.
	value, _ := json.Marshal(mark)
	patch, _ := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		UID:         m.Pod.UID, // can't be changed, so it serves as a precondition
		Annotations: map[string]string{cluster.MarkSoftEviction: string(value)},
	}})
	return patch
}
