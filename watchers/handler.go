package watchers

import (
	"time"

	"reseat.dev/reseat/internal/cluster"
)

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
