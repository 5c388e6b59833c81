//go:build real && linux

package real

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"reseat.dev/reseat/e2e/bed"
)

// Traffic is 100 requests a second, and ends by itself after three minutes.
const (
	requestInterval = 10 * time.Millisecond
	maxRequests     = 18_000
	requestTimeout  = 5 * time.Second
)

// Traffic is a stream of requests to a Service. Each has a new connection, and none is tried again.
type Traffic struct {
	url     string
	client  *http.Client
	stop    context.CancelFunc
	sending sync.WaitGroup

	mu       sync.Mutex
	answers  map[string]int
	failures []error
}

// Serve gives a workload a Service, waits until that answers, and then sends it requests until Stop.
func Serve(t bed.T, c *bed.Cluster, workload string) *Traffic {
	t.Helper()
	service, err := c.Client.CoreV1().Services(c.Namespace).Create(t.Context(), &corev1.Service{
		ObjectMeta: c.Meta(workload),
		Spec: corev1.ServiceSpec{
			Selector: bed.Selector(workload).MatchLabels,
			Ports:    []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt32(bed.AppPort)}},
		},
	}, metav1.CreateOptions{})
	c.Must(err)
	traffic := &Traffic{
		url:     "http://" + net.JoinHostPort(service.Spec.ClusterIP, "80"),
		client:  &http.Client{Timeout: requestTimeout, Transport: &http.Transport{DisableKeepAlives: true}},
		answers: map[string]int{},
	}
	c.Await("Service "+workload+" to answer", func() bool {
		_, err := traffic.request()
		return err == nil
	})
	var ctx context.Context
	ctx, traffic.stop = context.WithTimeout(t.Context(), maxRequests*requestInterval)
	traffic.sending.Go(func() { traffic.send(ctx) })
	t.Cleanup(func() { traffic.Stop() })
	return traffic
}

// Answers counts the requests that pods on a node have answered.
func (t *Traffic) Answers(node string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.answers[node]
}

// Stop waits for the requests under way, and returns the errors of all that failed.
func (t *Traffic) Stop() []error {
	t.stop()
	t.sending.Wait()
	return slices.Clone(t.failures)
}

// send keeps its pace whatever becomes of a request, so that one that hangs hides no outage.
func (t *Traffic) send(ctx context.Context) {
	ticks := time.Tick(requestInterval)
	for range maxRequests {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		t.sending.Go(func() {
			sent := time.Now()
			node, err := t.request()
			t.mu.Lock()
			defer t.mu.Unlock()
			if err != nil {
				t.failures = append(t.failures, fmt.Errorf("at %s: %w", sent.Format("15:04:05.000"), err))
			} else {
				t.answers[node]++
			}
		})
	}
}

func (t *Traffic) request() (node string, err error) {
	response, err := t.client.Get(t.url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("the answer was %s", response.Status)
	}
	body, err := io.ReadAll(response.Body)
	return string(body), err
}
