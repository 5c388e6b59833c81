package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	eventsv1client "k8s.io/client-go/kubernetes/typed/events/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

const byNode = "node"

// emptyTainted makes the calls that each of reseat's moves makes: an eviction and three Events.
func emptyTainted(ctx context.Context, config *rest.Config, pods, nodes cache.SharedIndexInformer) error {
	core, coreErr := corev1client.NewForConfig(config)
	events, eventsErr := eventsv1client.NewForConfig(config)
	indexErr := pods.AddIndexers(cache.Indexers{byNode: func(object any) ([]string, error) {
		p, _ := object.(*pod) // the transform makes nothing else
		return []string{p.node}, nil
	}})
	_, handlerErr := nodes.AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: func(_, object any) {
		node, ok := object.(*corev1.Node)
		if !ok || len(node.Spec.Taints) == 0 {
			return
		}
		residents, _ := pods.GetIndexer().ByIndex(byNode, node.Name) // the index exists
		for _, resident := range residents {
			p, _ := resident.(*pod)
			if err := evict(ctx, core.Pods(p.namespace), events.Events(p.namespace), p); err != nil {
				fmt.Fprintln(os.Stderr, err)
				os.Exit(1)
			}
		}
	}})
	return errors.Join(coreErr, eventsErr, indexErr, handlerErr)
}

func evict(ctx context.Context, pods corev1client.PodInterface, events eventsv1client.EventInterface, p *pod) error {
	err := pods.EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: p.namespace, Name: p.name}})
	for _, reason := range []string{"Descheduled", "Evicting", "EvictComplete"} {
		_, eventErr := events.Create(ctx, &eventsv1.Event{
			ObjectMeta: metav1.ObjectMeta{GenerateName: p.name + "-"}, EventTime: metav1.NewMicroTime(time.Now()),
			Regarding:           corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: p.namespace, Name: p.name, UID: p.uid},
			ReportingController: "reseat.dev/floor", ReportingInstance: "floor", Type: corev1.EventTypeNormal, Action: "Evict", Reason: reason,
		}, metav1.CreateOptions{})
		err = errors.Join(err, eventErr)
	}
	return err
}
