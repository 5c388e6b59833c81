package kube

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
)

// Object is how to read and watch one named object of the API type T.
type Object[T any] struct {
	Name string
	// Read returns nil if there is no such object, and the version to watch from.
	Read  func(context.Context) (object *T, resourceVersion string, err error)
	Watch cache.WatchFuncWithContext
}

// ConfigMap needs the rights to list and watch that one name.
func ConfigMap(client corev1client.ConfigMapInterface, name string) Object[corev1.ConfigMap] {
	return Object[corev1.ConfigMap]{Name: name, Watch: client.Watch, Read: func(ctx context.Context) (*corev1.ConfigMap, string, error) {
		list, err := client.List(ctx, metav1.ListOptions{FieldSelector: ByName(name)})
		switch {
		case err != nil:
			return nil, "", err
		case len(list.Items) == 0:
			return nil, list.ResourceVersion, nil
		}
		return &list.Items[0], list.ResourceVersion, nil
	}}
}

// ByName is the field selector for one name.
func ByName(name string) string {
	return fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()
}

// Follow calls report after each fresh read and each change, with nil for an object that
// doesn't exist, and calls failed after each failure. It makes one call at a time, and
// returns when ctx ends.
//
// A broken watch is answered with a read, which costs no more than resuming it. While
// reads work they are retryDelay apart, and while they fail the delay grows.
func (o Object[T]) Follow(ctx context.Context, retryDelay time.Duration, report func(*T), failed func(error)) {
	for retries := NewBackoff(retryDelay); ; {
		reading, cancel := context.WithTimeout(ctx, responseTimeout)
		object, resourceVersion, err := o.Read(reading)
		cancel()
		if err == nil {
			retries.Reset()
			report(object)
			err = o.changesSince(resourceVersion, report).Run(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		failed(err)
		if retries.Wait(ctx, err); ctx.Err() != nil {
			return
		}
	}
}

// changesSince starts from an empty list, because the object as it was read has been reported.
func (o Object[T]) changesSince(resourceVersion string, report func(*T)) Informer {
	changed := func(object any) {
		if typed, ok := object.(*T); ok {
			report(typed)
		}
	}
	return Informer{
		List: func(context.Context) (runtime.Object, error) { return ListOf(resourceVersion), nil },
		Watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = ByName(o.Name)
			return o.Watch(ctx, options)
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    changed,
			UpdateFunc: func(_, object any) { changed(object) },
			DeleteFunc: func(any) { report(nil) },
		},
	}
}
