package watchers

import (
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"reseat.dev/reseat/internal/cluster"
)

// cached is a shrunk object in the form that an informer can store. The model
// shares the object, so it is in memory only once.
type cached struct {
	cluster.Object
	// storeKey is what the informer files it under.
	storeKey, resourceVersion string
}

// GetObjectMeta gives the informer the object's key.
func (c *cached) GetObjectMeta() metav1.Object { return cachedMeta{noMeta, c} }

// cachedMeta is a tenth of the size of an ObjectMeta, and an informer asks for it several times for each object.
// It has the whole key as its name and no namespace, so that the informer need not join the two each time.
type cachedMeta struct {
	*metav1.ObjectMeta
	of *cached
}

// noMeta answers for the fields that an informer has no use for.
var noMeta = &metav1.ObjectMeta{}

func (m cachedMeta) GetName() string            { return m.of.storeKey }
func (m cachedMeta) GetResourceVersion() string { return m.of.resourceVersion }

func (*cached) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject needs no copy, because shrunk objects are immutable.
func (c *cached) DeepCopyObject() runtime.Object { return c }

// shrinker shrinks the objects of one kind.
type shrinker struct {
	kind *kind
	// store is that of the last informer to finish a list, or nil. A new list reuses
	// its unchanged objects, since it would otherwise hold a second copy of the cluster.
	store atomic.Pointer[cache.Store]
}

// transform is a cache.TransformFunc, so the object is its own to keep or to change.
func (s *shrinker) transform(object any) (any, error) {
	if whole, ok := object.(runtime.Object); ok {
		if shrunk, ok := s.shrink(whole); ok {
			return shrunk, nil
		}
	}
	return object, nil
}

// shrink reports false for anything but a whole object of its kind. Otherwise the caller must not use the object again.
func (s *shrinker) shrink(object runtime.Object) (*cached, bool) {
	metadata, ok := object.(metav1.Object)
	if !ok {
		return nil, false
	}
	if pod, ok := object.(*corev1.Pod); ok && s.kind.name == cluster.KindPod {
		defer spentPods.Put(pod)
	}
	if store := s.store.Load(); store != nil {
		stored, _, _ := (*store).Get(object) // it fails only for an object with no metadata
		if known, ok := stored.(*cached); ok && known.resourceVersion == metadata.GetResourceVersion() {
			return known, true
		}
	}
	storeKey := packNames(metadata)
	shrunk, ok := s.kind.shrink(object)
	return &cached{shrunk, storeKey, metadata.GetResourceVersion()}, ok
}

// packNames makes the object's name, UID and resource version parts of one string, and returns the part that is its key
// in the store. They are all kept, and one allocation in place of four spares the garbage collector a quarter of its objects.
func packNames(metadata metav1.Object) (storeKey string) {
	namespace, name, uid, version := metadata.GetNamespace(), metadata.GetName(), metadata.GetUID(), metadata.GetResourceVersion()
	var slash string
	if namespace != "" {
		slash = "/"
	}
	packed := namespace + slash + name + string(uid) + version
	storeKey, rest := packed[:len(namespace)+len(slash)+len(name)], packed[len(namespace)+len(slash)+len(name):]
	metadata.SetName(storeKey[len(storeKey)-len(name):])
	metadata.SetUID(types.UID(rest[:len(uid)]))
	metadata.SetResourceVersion(rest[len(uid):])
	return storeKey
}
