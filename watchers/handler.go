package watchers

import (
	"slices"
	"strings"
	"time"

	"reseat.dev/reseat/internal/cluster"
)

// handler turns the notifications of one informer into Updates.
type handler struct {
	send func(Update)
	list *listing
	// listed has the items of the list until it is complete.
	listed []*cached
}

func (h *handler) OnAdd(object any, isInInitialList bool) {
	c, ok := object.(*cached)
	switch {
	case !ok:
	case !isInInitialList:
		h.send(Update{Arrived: time.Now(), object: c.Object})
	default:
		h.listed = append(h.listed, c)
	}
}

func (h *handler) OnUpdate(_, object any) { h.OnAdd(object, false) }

func (h *handler) OnDelete(object any) {
	if c, ok := object.(*cached); ok {
		h.send(Update{Arrived: time.Now(), deleted: c.Key()})
	}
}

// sendList sends the items in the order of their names, which an informer does not keep. The model is then
// built a workload at a time, and its nodes lie in memory in the order in which a pass reads them.
func (h *handler) sendList() {
	slices.SortFunc(h.listed, func(a, b *cached) int { return strings.Compare(a.storeKey, b.storeKey) })
	for batch := range slices.Chunk(h.listed, pageSize) {
		items := make([]cluster.Object, len(batch))
		for i, c := range batch {
			items[i] = c.Object
		}
		h.send(Update{list: h.list, items: items})
	}
	h.listed = nil
	h.send(Update{list: h.list, end: listComplete})
}
