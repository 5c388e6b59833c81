package watchers

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"reseat.dev/reseat/internal/cluster"
)

// metricsItem is a NodeMetrics or a PodMetrics, without its labels.
type metricsItem struct {
	Metadata  struct{ Namespace, Name string }
	Timestamp metav1.Time
	Window    metav1.Duration
	metricsPart
	Containers []metricsPart
}

// metricsPart is what a node or a container uses.
type metricsPart struct {
	Usage struct{ CPU, Memory figure }
}

// figure is a quantity that may be missing. A pointer would cost an allocation for each.
type figure struct {
	resource.Quantity
	given bool
}

func (f *figure) UnmarshalJSON(text []byte) error {
	f.given = string(text) != "null"
	return f.Quantity.UnmarshalJSON(text)
}

func (f *figure) usable() bool { return f.given && f.Sign() >= 0 }

// sample reports false for an item that lacks a figure, which must not read as idle.
func (m *metricsItem) sample(now time.Time) (sample cluster.Sample, ok bool) {
	sample = cluster.Sample{At: m.Timestamp.Time, Window: m.Window.Duration}
	parts := m.Containers
	if len(parts) == 0 {
		parts = []metricsPart{m.metricsPart}
	}
	for i := range parts {
		cpu, memory := &parts[i].Usage.CPU, &parts[i].Usage.Memory
		if !cpu.usable() || !memory.usable() {
			return sample, false
		}
		sample.Amount = sample.Plus(cluster.Amount{MilliCPU: cpu.MilliValue(), Memory: memory.Value()}, 1)
	}
	// A sample from a clock that runs far ahead would never expire, nor be followed by another.
	return sample, !m.Timestamp.IsZero() && sample.At.Sub(now) < time.Minute
}

func (s *Sampler) pollMetrics(ctx context.Context, poll *cluster.Poll) error {
	poll.Nodes, poll.Pods = map[string]cluster.Sample{}, make(cluster.PodSamples, s.podsMeasured.Load())
	defer func() { s.podsMeasured.Store(int64(len(poll.Pods))) }()
	err := s.listMetrics(ctx, "nodes", func(item *metricsItem, sample cluster.Sample) { poll.Nodes[item.Metadata.Name] = sample })
	if err != nil {
		return err
	}
	return s.listMetrics(ctx, "pods", func(item *metricsItem, sample cluster.Sample) {
		poll.Pods.Set(item.Metadata.Namespace, item.Metadata.Name, sample)
	})
}

func (s *Sampler) listMetrics(ctx context.Context, plural string, visit func(*metricsItem, cluster.Sample)) error {
	group := metricsv1beta1.SchemeGroupVersion
	body, err := s.api.Get().AbsPath("/apis", group.Group, group.Version, plural).MaxRetries(0).Stream(ctx)
	switch {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("the API server doesn't serve %s: install metrics-server", group)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("reseat may not list %s.%s: grant it that, as the chart's rbac.readMetrics does", plural, group.Group)
	case err == nil:
		defer body.Close()
		now := time.Now()
		err = eachMetricsItem(body, plural == "pods", func(item *metricsItem) {
			if sample, ok := item.sample(now); ok {
				visit(item, sample)
			}
		})
	}
	if err != nil {
		return fmt.Errorf("listing %s.%s: %w", plural, group.Group, err)
	}
	return nil
}

// eachMetricsItem decodes one item at a time, since this API has no pages.
func eachMetricsItem(body io.Reader, ofPods bool, visit func(*metricsItem)) error {
	in := bufio.NewReader(body)
	if start, _ := in.Peek(len(protobufMagic)); bytes.Equal(start, protobufMagic) {
		_, _ = in.Discard(len(start)) // they are in the buffer
		return eachProtobufItem(in, ofPods, visit)
	}
	return eachJSONItem(json.NewDecoder(in), visit)
}

func eachJSONItem(in *json.Decoder, visit func(*metricsItem)) error {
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

func eachInArray(in *json.Decoder, visit func(*metricsItem)) error {
	if token, err := in.Token(); err != nil || token == nil {
		return err
	}
	for in.More() {
		var item metricsItem
		if err := in.Decode(&item); err != nil {
			return err
		}
		visit(&item)
	}
	_, err := in.Token()
	return err
}
