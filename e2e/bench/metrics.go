package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"path"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
)

// metricsCodecs answer in the encodings that metrics-server does.
var metricsCodecs = serializer.NewCodecFactory(runtime.NewScheme())

// serveMetrics stands in for metrics-server until stop is called. Each pod uses what it requests.
func (w *world) serveMetrics(ctx context.Context) (stop func(), err error) {
	return w.plane.ServeAPI(ctx, metricsv1beta1.SchemeGroupVersion, http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		var list runtime.Object
		switch path.Base(r.URL.Path) {
		case "nodes":
			list = w.nodeMetrics()
		case "pods":
			list = w.podMetrics()
		case metricsv1beta1.SchemeGroupVersion.Version:
			return
		default:
			http.NotFound(out, r)
			return
		}
		mediaType := runtime.ContentTypeJSON
		if strings.HasPrefix(r.Header.Get("Accept"), runtime.ContentTypeProtobuf) {
			mediaType = runtime.ContentTypeProtobuf
		}
		out.Header().Set("Content-Type", mediaType)
		codec, _ := runtime.SerializerInfoForMediaType(metricsCodecs.SupportedMediaTypes(), mediaType)
		if err := codec.Serializer.Encode(list, out); err != nil {
			log.Printf("    serving %s: %v", r.URL.Path, err)
		}
	}))
}

var metricsWindow = metav1.Duration{Duration: 15 * time.Second}

func metricsType(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: metricsv1beta1.SchemeGroupVersion.String(), Kind: kind}
}

// usage has the units that a kubelet reports in.
func usage(milliCPU int64) corev1.ResourceList {
	return amounts(fmt.Sprint(milliCPU*1_000_000-1, "n"), fmt.Sprint(milliCPU*2001, "Ki"))
}

func (w *world) nodeMetrics() *metricsv1beta1.NodeMetricsList {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.polls++
	list := &metricsv1beta1.NodeMetricsList{TypeMeta: metricsType("NodeMetricsList")}
	for number, load := range w.load {
		node := w.node(number, false)
		list.Items = append(list.Items, metricsv1beta1.NodeMetrics{
			ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels, CreationTimestamp: metav1.Now()},
			Timestamp:  metav1.Now(), Window: metricsWindow, Usage: usage(load),
		})
	}
	return list
}

// podMetrics has the pods as they were seeded. A replacement is too new to have been measured.
func (w *world) podMetrics() *metricsv1beta1.PodMetricsList {
	list := &metricsv1beta1.PodMetricsList{TypeMeta: metricsType("PodMetricsList")}
	for _, workload := range w.all {
		labels, containers := workload.labels(), []metricsv1beta1.ContainerMetrics{{Name: "main", Usage: usage(workload.milliCPU())}}
		for replica := range workload.nodes {
			list.Items = append(list.Items, metricsv1beta1.PodMetrics{
				ObjectMeta: metav1.ObjectMeta{Namespace: workload.namespace(), Name: workload.podName(replica), Labels: labels, CreationTimestamp: metav1.Now()},
				Timestamp:  metav1.Now(), Window: metricsWindow, Containers: containers,
			})
		}
	}
	return list
}

func (w *world) pollCount() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.polls
}
