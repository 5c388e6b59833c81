// Floor is the least that a descheduler could do: it caches pods and nodes with client-go's informers, and decides
// nothing. The benchmark reports CPU as a ratio to it, which carries from one machine to another. With -evict it also
// empties each node that gains a taint, which shows what the calls alone cost.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
)

// shared is what replicas have in common.
type shared struct {
	labels      map[string]string
	tolerations []corev1.Toleration
	affinity    *corev1.Affinity
	spread      []corev1.TopologySpreadConstraint
}

type pod struct {
	*shared
	namespace, name, version, node string
	uid                            types.UID
}

// GetObjectMeta lets the cache find the pod's key.
func (p *pod) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: p.namespace, Name: p.name, ResourceVersion: p.version}
}

func shrinker() cache.TransformFunc {
	byOwner := map[types.UID]*shared{}
	return func(object any) (any, error) {
		switch o := object.(type) {
		case *corev1.Node:
			o.ManagedFields, o.Status.Images = nil, nil
		case *corev1.Pod:
			owner := o.UID
			if controller := metav1.GetControllerOfNoCopy(o); controller != nil {
				owner = controller.UID
			}
			if byOwner[owner] == nil {
				byOwner[owner] = &shared{o.Labels, o.Spec.Tolerations, o.Spec.Affinity, o.Spec.TopologySpreadConstraints}
			}
			return &pod{byOwner[owner], o.Namespace, o.Name, o.ResourceVersion, o.Spec.NodeName, o.UID}, nil
		}
		return object, nil
	}
}

func run(ctx context.Context, kubeconfig string, evict bool) error {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	config.ContentType, config.QPS = runtime.ContentTypeProtobuf, -1
	client, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	informerOf := func(resource string, kind runtime.Object) cache.SharedIndexInformer {
		source := cache.NewListWatchFromClient(client.RESTClient(), resource, metav1.NamespaceAll, fields.Everything())
		return cache.NewSharedIndexInformer(source, kind, 0, cache.Indexers{})
	}
	pods, nodes := informerOf("pods", &corev1.Pod{}), informerOf("nodes", &corev1.Node{})
	if evict {
		if err := emptyTainted(ctx, config, pods, nodes); err != nil {
			return err
		}
	}
	for _, informer := range []cache.SharedIndexInformer{pods, nodes} {
		if err := informer.SetTransform(shrinker()); err != nil {
			return err
		}
		go informer.RunWithContext(ctx)
		cache.WaitForCacheSync(nil, informer.HasSynced)
	}
	fmt.Println("synced")
	select {}
}

func main() {
	evict := flag.Bool("evict", false, "evict the pods of each node that gains a taint")
	kubeconfig := flag.String("kubeconfig", "", "kubeconfig file")
	flag.Parse()
	fmt.Fprintln(os.Stderr, run(context.Background(), *kubeconfig, *evict))
	os.Exit(1)
}
