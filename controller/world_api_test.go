package controller

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"reseat.dev/reseat/controller/evictor"
	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/watchers"
)

// connection is one process's view of the API server: its watches, its calls and its state ConfigMap.
type connection struct {
	world     *world
	name      string
	store     *memoryStore
	updates   chan watchers.Update
	unwritten *state.State
	// lag is how late each kind's watch is.
	lag  map[cluster.Kind]time.Duration
	link link
	// backlog is what the watches missed while the link was down.
	backlog []watchers.Update
	// unsent are the updates that are on their way, in the order in which they will arrive.
	unsent []delivery
}

type link uint8

const (
	linkUp link = iota
	linkDown
	// linkCut is for a process that was killed.
	linkCut
)

type delivery struct {
	at     time.Time
	update watchers.Update
}

func (c *connection) send(kind cluster.Kind, update watchers.Update) {
	if c.link == linkCut {
		return
	}
	at := time.Now().Add(c.lag[kind])
	i := len(c.unsent)
	for i > 0 && c.unsent[i-1].at.After(at) {
		i--
	}
	c.unsent = slices.Insert(c.unsent, i, delivery{at, update})
	if i == 0 || !c.unsent[i-1].at.Equal(at) {
		c.world.book(&appointment{at, watchDelivery, c.name, c.deliver})
	}
}

func (c *connection) deliver() {
	for ; len(c.unsent) > 0 && !c.unsent[0].at.After(time.Now()); c.unsent = c.unsent[1:] {
		if c.link == linkUp {
			c.updates <- c.unsent[0].update
		} else {
			c.backlog = append(c.backlog, c.unsent[0].update)
		}
	}
}

// list sends everything there is, as watches do when they start.
func (c *connection) list() {
	for _, kind := range []cluster.Kind{
		cluster.KindNamespace, cluster.KindNode, cluster.KindLease, cluster.KindDeployment, cluster.KindReplicaSet, cluster.KindStatefulSet,
		cluster.KindBudget, cluster.KindClaim, cluster.KindPersistentVolume, cluster.KindPod,
	} {
		byName := func(a, b cluster.Object) int { return a.Key().Compare(b.Key()) }
		for _, object := range slices.SortedFunc(c.world.truth.All(kind), byName) {
			c.updates <- watchers.Put(object)
		}
	}
	c.updates <- watchers.Health(true)
}

// breakWatches keeps every update from the process for a while.
func (c *connection) breakWatches(d time.Duration) {
	c.world.change(func() {
		if c.link != linkUp {
			return
		}
		c.link = linkDown
		c.updates <- watchers.Health(false)
		c.world.after(d, func() {
			if c.link != linkDown {
				return
			}
			for _, update := range c.backlog {
				c.updates <- update
			}
			for _, late := range c.unsent {
				c.updates <- late.update
			}
			c.link, c.backlog, c.unsent = linkUp, nil, nil
			c.updates <- watchers.Health(true)
		})
	})
}

// call has the API server take a request, unless its process was killed.
func (c *connection) call(request string, serve func()) {
	c.world.await(0, apiCall, c.name+" "+request, func() {
		if c.link != linkCut {
			serve()
			c.world.countBudgets()
		}
	})
}

// Evict implements Evictor.
func (c *connection) Evict(_ context.Context, m *move.Move) evictor.Answer {
	answer := evictor.Answer{Verdict: evictor.Refused}
	c.call("evict "+m.Pod.Name, func() {
		answer = c.world.evict(m)
		c.world.record("%s evicts %s: %s", c.name, m.Pod.Name, answer.Verdict)
	})
	return answer
}

func (w *world) evict(m *move.Move) evictor.Answer {
	w.calls++
	if w.quirks.answer != nil {
		if answer, odd := w.quirks.answer(m); odd {
			return answer
		}
	}
	pod, ok := w.pods[m.Pod.Name]
	name := m.Pod.Labels["app"]
	if !ok || pod.API.DeletionTimestamp != nil || pod.API.UID != m.Pod.UID {
		return evictor.Answer{Verdict: evictor.Gone}
	}
	wasServing := w.isAvailable(pod)
	if w.isReady(pod) && w.serving(name) <= w.apps[name].minAvailable {
		return evictor.Answer{Verdict: evictor.Refused, Hold: move.Holdf(move.DisruptionBudget, move.OnBudget, "no budget")}
	}
	w.terminate(pod)
	w.evictions = append(w.evictions, eviction{w.now(), m, wasServing, w.available(name), w.apps[name].replicas, time.Since(w.apps[name].lastCrash)})
	return evictor.Answer{Verdict: evictor.Accepted}
}

// Write implements Writer.
func (c *connection) Write(_ context.Context, write *move.Write) *move.Hold {
	refusal := move.Holdf(move.CannotSteer, 0, "the process was killed")
	c.call("write "+write.Subject().String(), func() {
		refusal = c.world.write(write)
		c.world.record("%s writes %s on %s", c.name, write.Action, write.Subject())
	})
	return refusal
}

func (w *world) write(write *move.Write) *move.Hold {
	if w.quirks.refuseWrite != nil && w.quirks.refuseWrite(write) {
		return move.Holdf(map[bool]move.Reason{true: move.CannotSteer, false: move.CannotSurge}[write.Pod == nil], 0, "it is forbidden")
	}
	if write.Pod == nil {
		node := NodeBuilder{API: w.nodes[write.Node].API.DeepCopy()}
		node.API.Spec.Taints = cluster.WithSteerTaint(node.API.Spec.Taints, write.Action == move.Steer)
		if delete(node.API.Annotations, cluster.MarkSteered); write.Action == move.Steer {
			node.Annotate(cluster.MarkSteered, write.Undo.String())
		}
		w.nodes[write.Node] = node
		w.put(node)
		return nil
	}
	pod, ok := w.pods[write.Pod.Name]
	switch {
	case !ok && write.Action == move.Release:
		return move.Holdf(move.CannotSurge, 0, "the pod is gone")
	case !ok:
		return nil
	case write.Action == move.Release:
		delete(pod.API.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
		pod.Label(cluster.MarkReleased, "true").Annotate(cluster.MarkReleased, write.Undo.String()).Bare()
	default:
		delete(pod.API.Labels, cluster.MarkReleased)
		delete(pod.API.Annotations, cluster.MarkReleased)
		pod.Revision(write.Undo.ReplicaSet.Hash)
	}
	w.setPod(pod)
	w.after(createDelay, func() { w.reconcile(pod.API.Labels["app"]) })
	return nil
}

// temporaryWrites names the objects that reseat has changed and not changed back.
func (w *world) temporaryWrites() (names []string) {
	w.change(func() {
		for _, name := range slices.Sorted(maps.Keys(w.nodes)) {
			if w.truth.Node(name).Steered() {
				names = append(names, name)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(w.pods)) {
			if pod := w.pods[name].Shrunk(); (pod.Released() || pod.PinGated) && !pod.Terminating {
				names = append(names, name)
			}
		}
		for _, pin := range w.pins {
			names = append(names, pin.Key().String())
		}
	})
	return names
}

// memoryStore is the state ConfigMap, which can outlive a process. The world's lock guards it.
type memoryStore struct {
	saved  []byte
	saves  int
	pause  state.Pause
	pauses map[*connection]chan state.Pause
}

func newMemoryStore() *memoryStore { return &memoryStore{pauses: map[*connection]chan state.Pause{}} }

// writePause is reseat pause, or reseat resume.
func (c *connection) writePause(pause state.Pause) {
	c.world.change(func() {
		c.store.pause = pause
		for watcher, pauses := range c.store.pauses {
			c.world.book(&appointment{time.Now(), watchDelivery, watcher.name, func() { pauses <- pause }})
		}
	})
}

// storedState is the state's JSON form, and the checkpoint's.
type storedState struct {
	State      *state.State
	Checkpoint *move.Checkpoint
}

// Load implements Store.
func (c *connection) Load(context.Context) (loaded state.State, err error) {
	c.call("load", func() {
		if loaded.Pause = c.store.pause; c.store.saved != nil {
			stored := storedState{State: &loaded}
			err = json.Unmarshal(c.store.saved, &stored)
			loaded.Checkpoint = stored.Checkpoint
		}
	})
	return loaded, err
}

// Save implements Store. As with the real one, a process that is killed loses what it saved in the last half second.
func (c *connection) Save(next state.State) {
	c.world.mu.Lock()
	defer c.world.mu.Unlock()
	if c.unwritten == nil {
		c.world.after(500*time.Millisecond, c.writeState)
	}
	c.unwritten = &next
}

func (c *connection) writeState() {
	if c.link == linkCut || c.unwritten == nil {
		return
	}
	var err error
	if c.store.saved, err = json.Marshal(storedState{c.unwritten, c.unwritten.Checkpoint}); err != nil {
		c.world.t.Error(err)
	}
	c.store.saves, c.unwritten = c.store.saves+1, nil
}

// Flush implements flusher.
func (c *connection) Flush(context.Context) { c.call("flush", c.writeState) }

// Keep implements Store.
func (c *connection) Keep(ctx context.Context, _ func() bool) {
	<-ctx.Done()
	c.Flush(ctx)
}

// WatchPause implements Store.
func (c *connection) WatchPause(ctx context.Context, report func(state.Pause)) {
	pauses := make(chan state.Pause, 64)
	c.call("watch the pause", func() {
		c.store.pauses[c] = pauses
		pauses <- c.store.pause
	})
	for {
		select {
		case pause := <-pauses:
			report(pause)
		case <-ctx.Done():
			return
		}
	}
}
