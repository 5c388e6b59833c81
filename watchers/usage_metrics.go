package watchers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"reseat.dev/reseat/internal/cluster"
)

// metricsItem is a NodeMetrics or a PodMetrics, without its labels.
type metricsItem struct {
	Metadata   struct{ Namespace, Name string }
	Timestamp  time.Time
	Window     metav1.Duration
	Usage      corev1.ResourceList
	Containers []metricsv1beta1.ContainerMetrics
}

// sample reports false for an item that lacks a figure, which must not read as idle.
func (m *metricsItem) sample() (sample cluster.Sample, ok bool) {
	sample = cluster.Sample{At: m.Timestamp, Window: m.Window.Duration}
	parts := m.Containers
	if len(parts) == 0 {
		parts = []metricsv1beta1.ContainerMetrics{{Usage: m.Usage}}
	}
	for _, part := range parts {
		cpu, hasCPU := part.Usage[corev1.ResourceCPU]
		memory, hasMemory := part.Usage[corev1.ResourceMemory]
		if !hasCPU || !hasMemory || cpu.Sign() < 0 || memory.Sign() < 0 {
			return sample, false
		}
		sample.Amount = sample.Plus(cluster.Amount{MilliCPU: cpu.MilliValue(), Memory: memory.Value()}, 1)
	}
	// A sample from a clock that runs far ahead would never expire, nor be followed by another.
	return sample, !m.Timestamp.IsZero() && time.Until(m.Timestamp) < time.Minute
}

func (s *Sampler) pollMetrics(ctx context.Context, poll *cluster.Poll) error {
	poll.Nodes, poll.Pods = map[string]cluster.Sample{}, map[cluster.Key]cluster.Sample{}
	err := s.listMetrics(ctx, "nodes", func(item *metricsItem, sample cluster.Sample) { poll.Nodes[item.Metadata.Name] = sample })
	if err != nil {
		return err
	}
	return s.listMetrics(ctx, "pods", func(item *metricsItem, sample cluster.Sample) {
		poll.Pods[cluster.Key{Kind: cluster.KindPod, Namespace: item.Metadata.Namespace, Name: item.Metadata.Name}] = sample
	})
}

func (s *Sampler) listMetrics(ctx context.Context, resource string, visit func(*metricsItem, cluster.Sample)) error {
	group := metricsv1beta1.SchemeGroupVersion
	body, err := s.api.Get().AbsPath("/apis", group.Group, group.Version, resource).
		SetHeader("Accept", runtime.ContentTypeJSON).MaxRetries(0).Stream(ctx)
	switch {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("the API server doesn't serve %s: install metrics-server", group)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("reseat may not list %s.%s: grant it that, as the chart's rbac.readMetrics does", resource, group.Group)
	case err == nil:
		defer body.Close()
		err = eachMetricsItem(body, visit)
	}
	if err != nil {
		return fmt.Errorf("listing %s.%s: %w", resource, group.Group, err)
	}
	return nil
}

// eachMetricsItem decodes one item at a time, since this API has no pages.
func eachMetricsItem(body io.Reader, visit func(*metricsItem, cluster.Sample)) error {
	in := json.NewDecoder(body)
	if token, err := in.Token(); err != nil || token != json.Delim('{') {
		return errors.Join(errors.New("the answer is no list"), err)
	}
	for in.More() {
		key, err := in.Token()
		if err != nil {
			return err
		}
		if key == "items" {
			return eachInArray(in, visit)
		}
		if err := in.Decode(&json.RawMessage{}); err != nil {
			return err
		}
	}
	return errors.New("the answer has no items")
}

func eachInArray(in *json.Decoder, visit func(*metricsItem, cluster.Sample)) error {
	if token, err := in.Token(); err != nil || token == nil {
		return err
	}
	for in.More() {
		var item metricsItem
		if err := in.Decode(&item); err != nil {
			return err
		}
		if sample, ok := item.sample(); ok {
			visit(&item, sample)
		}
	}
	_, err := in.Token()
	return err
}
