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

// cacheState says whether the model can be trusted.
type cacheState uint8

const (
	// cacheSyncing lasts until the watchers have first listed everything.
	cacheSyncing cacheState = iota
	cacheCurrent
	// cacheStale lasts while a watch is broken. Nothing is decided meanwhile.
	cacheStale
)

// apply writes an update to the model, and queues whatever it concerns.
func (c *Controller) apply(update watchers.Update) {
	c.report.gaugesStale = true
	if current, ok := update.Health(); ok {
		c.setCacheCurrent(current)
		return
	}
	update.Apply(c.cluster, func(old, current cluster.Object) {
		if c.cache == cacheSyncing {
			return // the first full pass will see it
		}
		if change, matters := triggers.Classify(old, current); matters {
			c.observe(change, update.Arrived)
		}
	})
}

func (c *Controller) setCacheCurrent(current bool) {
	c.planner.SetWatching(current)
	switch {
	case c.cache == cacheCurrent && !current:
		c.cache = cacheStale
	case c.cache == cacheStale && current:
		c.cache = cacheCurrent
		c.resumeAfterOutage()
	case c.cache == cacheSyncing && current:
		c.cache = cacheCurrent
		now := time.Now()
		c.settling.Adopt(c.cluster, now)
		c.planner.AdoptDownNodes(now)
		c.report.log.Info("Watching the cluster", "nodes", len(c.cluster.Nodes()), "pods", c.cluster.Count(cluster.KindPod), "dryRun", c.planner.DryRun())
		c.surveyNamespaces()
		c.auditPolicy()
		close(c.loop.synced)
	}
}

// observe acts on a change. Arrived is when a watch told of it, or zero if none did.
func (c *Controller) observe(change move.Change, arrived time.Time) {
	now := time.Now()
	c.planner.Observe(change, now)
	if change.Is(move.NodeLayout) {
		c.withdrawWaiting(now)
	}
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
			c.report.log.V(1).Info("Node opened, and is settling", "node", node.Name)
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
	if len(settled) > 0 && c.leadership != nil {
		first := settled[0].Cause
		c.report.log.Info("Node settled", "node", first.Node, "change", first.Detail, "others", len(settled)-1)
	}
	return next
}

// dispatch queues the keys that a change concerns, and wakes those that wait for
// it. Most changes concern nothing, so the cause is made only when it is needed.
func (c *Controller) dispatch(change move.Change, describe func() move.Cause, settled bool) {
	if c.leadership == nil || c.windingDown() && !settled && !change.Is(move.UsageMeasured) {
		return
	}
	var made *move.Cause
	cause := func() *move.Cause {
		if made == nil {
			described := describe()
			made = &described
			c.report.Triggered(made)
		}
		return made
	}
	frequent := change.Pod() != nil || change.Is(move.OwnerEdited|move.SchedulingEdited)
	// A node that closes seldom lifts a hold or unbalances the others, so those runs can be paced.
	closing := change.Is(move.NodeClosed | move.NodeTainted)
	enqueue := func(key move.Key) {
		switch {
		case settled:
			c.queue.Now(key, *cause())
		case frequent && !key.Scope.Narrow(), closing && key.Rank >= move.Packing:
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
	canWait := events&^triggers.Frequent == 0 || closing
	for _, key := range c.queue.WaitingFor(events) {
		switch {
		case change.Is(move.BudgetEdited) && key.Scope.Narrow() && key.Scope.Workload.Namespace != change.Object().Key().Namespace:
		case canWait:
			c.queue.Paced(key, *cause())
		default:
			c.queue.Throttle(key, cause())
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
	wide := c.queue.Of(cluster.Key{})
	switch object := change.Object().(type) {
	case *cluster.Pod:
		if change.What != move.PodRestarted {
			keys = slices.Concat(wide, c.queue.Of(object.Workload()))
		}
		if old, ok := change.Old.(*cluster.Pod); ok && old.Workload() != object.Workload() {
			keys = append(keys, c.queue.Of(old.Workload())...)
		}
	case *cluster.Owner:
		keys = slices.Concat(wide, c.queue.Of(object.Workload()))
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
				keys = append(keys, c.queue.Of(pod.Workload())...)
			}
		}
	}
	return keys
}

// wake throttles the keys that wait for something that reseat itself did.
func (c *Controller) wake(events move.Wake) {
	for _, key := range c.queue.WaitingFor(events) {
		c.queue.Throttle(key, nil)
	}
}

// queueFullPass has every strategy look at everything.
func (c *Controller) queueFullPass(kind move.CauseKind) {
	if c.leadership == nil {
		return
	}
	cause := move.Cause{Kind: kind, At: time.Now()}
	c.report.Triggered(&cause)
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
	if !now.Before(c.leadership.lastPass.Add(c.options.Interval)) {
		c.leadership.lastPass = now
		c.queueFullPass(move.Interval)
	}
	return c.leadership.lastPass.Add(c.options.Interval)
}
