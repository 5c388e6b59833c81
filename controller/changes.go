package controller

import (
	"cmp"
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/triggers"
	"reseat.dev/reseat/watchers"
)

// apply writes an update to the model, and queues whatever it concerns.
func (c *Controller) apply(update watchers.Update) {
	c.published.stale = true
	if healthy, ok := update.Health(); ok {
		c.setWatching(healthy)
		return
	}
	if !c.Ready() {
		update.Apply(c.cluster, func(_, _ cluster.Object) {})
		return
	}
	update.Apply(c.cluster, func(old, current cluster.Object) {
		if change, matters := triggers.Classify(old, current); matters {
			c.observe(change, update.Arrived)
		}
	})
}

func (c *Controller) setWatching(healthy bool) {
	if healthy == c.watching {
		return
	}
	c.watching = healthy
	c.planner.SetWatching(healthy)
	switch {
	case !healthy:
	case c.Ready() && c.pauseWatch.readable:
		c.rereadPause()
	case c.Ready():
		c.lookAtEverything(move.WatchesBack)
	default:
		now := time.Now()
		c.settling.Adopt(c.cluster, now)
		c.planner.AdoptDownNodes(now)
		c.log.Info("Watching the cluster", "nodes", len(c.cluster.Nodes()), "pods", c.cluster.Count(cluster.KindPod), "dryRun", c.planner.DryRun())
		c.surveyNamespaces()
		c.auditPolicy()
		close(c.synced)
	}
}

// observe acts on a change. Arrived is when a watch told of it, or zero if none did.
func (c *Controller) observe(change move.Change, arrived time.Time) {
	now := time.Now()
	c.planner.Observe(change, now)
	switch node := c.cluster.Node(change.Node()); {
	case change.Pod() != nil:
		if change.New == nil {
			c.holds.forgetPod(change.Pod())
		}
	case change.Is(move.NamespaceEdited):
		c.surveyNamespaces()
	case change.Is(move.NodeRemoved):
		c.settling.Removed(change.Node())
	case node == nil:
	case change.Is(move.NodeOpened):
		if !c.settling.Has(node.Name) {
			c.log.V(1).Info("Node opened, and is settling", "node", node.Name)
		}
		c.settling.Opened(change, triggers.CauseOf(change, now))
	case change.Is(move.NodeLayout) && !node.Open():
		c.settling.Closed(node.Name)
	}
	// What an opening concerns waits until the node has settled.
	if change.What &^= move.NodeOpened; change.What != 0 {
		c.dispatch(change, func() move.Cause { return triggers.CauseOf(change, cmp.Or(arrived, now)) }, false)
	}
}

// settle acts on the openings of the nodes that have settled.
func (c *Controller) settle(now time.Time) time.Time {
	if c.settling.Len() == 0 {
		return time.Time{}
	}
	settled, next := c.settling.Settle(c.cluster, now)
	for _, opening := range settled {
		c.dispatch(opening.Change, func() move.Cause { return opening.Cause }, true)
	}
	if len(settled) > 0 && c.reign != nil {
		first := settled[0].Cause
		c.log.Info("Node settled", "node", first.Node, "change", first.Detail, "others", len(settled)-1)
	}
	return next
}

// dispatch queues the keys that a change concerns, and wakes those that wait for
// it. Most changes concern nothing, so the cause is made only when it is needed.
func (c *Controller) dispatch(change move.Change, describe func() move.Cause, settled bool) {
	if c.reign == nil || c.windingDown() && !settled && !change.Is(move.UsageMeasured) {
		return
	}
	var made *move.Cause
	cause := func() *move.Cause {
		if made == nil {
			described := describe()
			made = &described
			c.recorder.Triggered(made)
		}
		return made
	}
	frequent := change.Pod() != nil || change.Is(move.OwnerEdited|move.SchedulingEdited)
	// Closing a node seldom lifts a hold or unbalances the rest, so neither is in a hurry.
	closing := change.Is(move.NodeClosed | move.NodeTainted)
	enqueue := func(key move.Key) {
		switch {
		case settled:
			c.queue.Now(key, *cause())
		case frequent && !key.Scope.Narrow(), closing && key.Rank == move.Load:
			c.queue.Paced(key, *cause())
		default:
			c.queue.Soon(key, *cause())
		}
	}
	for _, key := range slices.Concat(c.planner.Concerned(change), c.holdersOf(change)) {
		enqueue(key)
	}

	events := triggers.Events(change)
	if settled {
		events |= move.OnSettled
	}
	unhurried := events&^triggers.Frequent == 0 || closing
	for _, key := range c.waiting.On(events) {
		switch {
		case change.Is(move.BudgetEdited) && key.Scope.Narrow() && key.Scope.Workload.Namespace != change.Object().Key().Namespace:
		case unhurried:
			c.waiting.Queued(key)
			c.queue.Paced(key, *cause())
		default:
			c.waiting.LineUp(key, cause())
		}
	}
}

// holdersOf returns the waiting keys whose held pods the change is about. Any
// such change may lift a hold, or end the need for the move.
func (c *Controller) holdersOf(change move.Change) []move.Key {
	if len(c.holds.byKey) == 0 {
		return nil
	}
	var keys []move.Key
	wide := c.waiting.Of(cluster.Key{})
	switch object := change.Object().(type) {
	case *cluster.Pod:
		if change.What != move.PodRestarted {
			keys = slices.Concat(wide, c.waiting.Of(object.Workload()))
		}
		if old, ok := change.Old.(*cluster.Pod); ok && old.Workload() != object.Workload() {
			keys = append(keys, c.waiting.Of(old.Workload())...)
		}
	case *cluster.Owner:
		keys = slices.Concat(wide, c.waiting.Of(object.Workload()))
	case *cluster.Namespace:
		for key := range c.holds.byKey {
			if !key.Scope.Narrow() || key.Scope.Workload.Namespace == object.Name {
				keys = append(keys, key)
			}
		}
		slices.SortFunc(keys, move.Key.Compare)
	case *cluster.Node:
		if node := c.cluster.Node(object.Name); node != nil {
			for _, pod := range node.Pods {
				keys = append(keys, c.waiting.Of(pod.Workload())...)
			}
		}
	}
	return keys
}

// wake lines up the keys that wait for something that reseat itself did.
func (c *Controller) wake(events move.Wake) {
	for _, key := range c.waiting.On(events) {
		c.waiting.LineUp(key, nil)
	}
}

// lookAtEverything queues a full pass.
func (c *Controller) lookAtEverything(kind move.CauseKind) {
	if c.reign == nil {
		return
	}
	cause := move.Cause{Kind: kind, At: time.Now()}
	c.recorder.Triggered(&cause)
	for _, key := range c.planner.Keys(move.Everything) {
		c.queue.Now(key, cause)
	}
	c.wake(move.OnCalm)
}

// tickInterval makes the periodic pass that --descheduling-interval asks for.
func (c *Controller) tickInterval(now time.Time) time.Time {
	if c.options.Interval <= 0 || c.options.Once {
		return time.Time{}
	}
	if !now.Before(c.reign.lastPass.Add(c.options.Interval)) {
		c.reign.lastPass = now
		c.lookAtEverything(move.Interval)
	}
	return c.reign.lastPass.Add(c.options.Interval)
}
