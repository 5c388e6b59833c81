package watchers

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"reseat.dev/reseat/internal/cluster"
)

// cached is a shrunk object in the form that an informer can store. The model
// shares the object, so it is in memory only once.
type cached struct{ cluster.Object }

// GetObjectMeta gives the informer the object's key.
func (c *cached) GetObjectMeta() metav1.Object {
	key := c.Key()
	return &metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}
}

func (*cached) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject needs no copy, because shrunk objects are immutable.
func (c *cached) DeepCopyObject() runtime.Object { return c }

// transform is the informers' cache.TransformFunc.
func (k *kind) transform(object any) (any, error) {
	if whole, ok := object.(runtime.Object); ok {
		if shrunk, ok := k.shrink(whole); ok {
			return &cached{shrunk}, nil
		}
	}
	return object, nil
}

// handler turns the notifications of one informer into Updates.
type handler struct {
	send func(Update)
	list *listing
	// batch has the items of the list that are still to be sent.
	batch []cluster.Object
}

func (h *handler) OnAdd(object any, isInInitialList bool) {
	c, ok := object.(*cached)
	switch {
	case !ok:
	case !isInInitialList:
		h.send(Update{Arrived: time.Now(), object: c.Object})
	default:
		if h.batch = append(h.batch, c.Object); len(h.batch) == pageSize {
			h.sendBatch(listGoesOn)
		}
	}
}

func (h *handler) OnUpdate(_, object any) { h.OnAdd(object, false) }

func (h *handler) OnDelete(object any) {
	if c, ok := object.(*cached); ok {
		h.send(Update{Arrived: time.Now(), deleted: c.Key()})
	}
}

func (h *handler) sendBatch(end listEnd) {
	h.send(Update{list: h.list, items: h.batch, end: end})
	h.batch = nil
}
