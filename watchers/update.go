package watchers

import (
	"time"

	"reseat.dev/reseat/internal/cluster"
)

// Update is one message from the watchers to the goroutine that owns the model.
// Updates must be applied in the order in which they were sent.
type Update struct {
	// Arrived is when a watch told of the change, or zero.
	Arrived time.Time

	object  cluster.Object
	deleted cluster.Key

	list  *listing
	items []cluster.Object
	end   listEnd

	isHealth, healthy bool
}

type listEnd uint8

const (
	listGoesOn listEnd = iota
	listComplete
	listRefused
)

// listing ties together the parts of one list. Only Apply touches unseen.
type listing struct {
	kind cluster.Kind
	// unseen is what the model held when the list began, less what it has named
	// since. Keys alone are kept, so each replaced object is garbage at once.
	unseen map[cluster.Key]struct{}
}

// Put is the Update for an object that was added or changed.
func Put(object cluster.Object) Update { return Update{object: object} }

// Delete is the Update for an object that was deleted.
func Delete(key cluster.Key) Update { return Update{deleted: key} }

// Health is the Update that says whether the model is in step with the cluster.
func Health(healthy bool) Update { return Update{isHealth: true, healthy: healthy} }

// Health reports a change of health, if that is what the update is. The model
// is not to be trusted before the first healthy update.
func (u Update) Health() (healthy, ok bool) { return u.healthy, u.isHealth }

// Apply writes the update to the model, and calls changed after each write with
// the object as it was and as it is. An absent object is nil.
func (u Update) Apply(c *cluster.Cluster, changed func(old, current cluster.Object)) {
	switch {
	case u.object != nil:
		put(c, u.object, changed)
	case u.list != nil:
		u.list.apply(c, u.items, u.end, changed)
	case !u.isHealth:
		remove(c, u.deleted, changed)
	}
}

func (l *listing) apply(c *cluster.Cluster, items []cluster.Object, end listEnd, changed func(old, current cluster.Object)) {
	if l.unseen == nil {
		l.unseen = make(map[cluster.Key]struct{}, c.Count(l.kind))
		for object := range c.All(l.kind) {
			l.unseen[object.Key()] = struct{}{}
		}
	}
	for _, object := range items {
		delete(l.unseen, object.Key())
		// A new list reuses the objects that have not changed since the last.
		if cluster.Get[cluster.Object](c, object.Key()) != object {
			put(c, object, changed)
		}
	}
	if end == listGoesOn {
		return
	}
	c.SetReadable(l.kind, end == listComplete)
	for key := range l.unseen {
		remove(c, key, changed)
	}
	l.unseen = nil
}

func put(c *cluster.Cluster, object cluster.Object, changed func(old, current cluster.Object)) {
	// A list hides the deletion between two pods of one name, which a watch shows.
	if pod, ok := object.(*cluster.Pod); ok {
		if old := c.Pod(pod.Namespace, pod.Name); old != nil && old.UID != pod.UID {
			remove(c, old.Key(), changed)
		}
	}
	changed(c.Put(object), object)
}

func remove(c *cluster.Cluster, key cluster.Key, changed func(old, current cluster.Object)) {
	if old := c.Delete(key); old != nil {
		changed(old, nil)
	}
}
