package watchers

import (
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/kube"
)

// fewLeases is how many Leases are worth a watch each. One node that stays dead
// must not cost a stream of every other node's heartbeats.
const fewLeases = 16

var nodeLeases = row(cluster.KindLease, coordinationv1.SchemeGroupVersion.WithResource("leases"), shrinkLease,
	"after a power cut, dead nodes count as up for as long as they read Ready").in(corev1.NamespaceNodeLease)

// lease is a node's Lease, expired or not.
type lease struct {
	cluster.ExpiredLease
	duration time.Duration
}

func shrinkLease(l *coordinationv1.Lease) *lease {
	shrunk := &lease{ExpiredLease: cluster.ExpiredLease{Node: l.Name}}
	if l.Spec.RenewTime != nil && l.Spec.LeaseDurationSeconds != nil {
		shrunk.Renewed, shrunk.duration = l.Spec.RenewTime.Time, time.Duration(*l.Spec.LeaseDurationSeconds)*time.Second
	}
	return shrunk
}

// expiredLeases are by node name.
type expiredLeases map[string]*cluster.ExpiredLease

func (c *client) listExpiredLeases(ctx context.Context) (expired expiredLeases, version string, err error) {
	now := time.Now()
	list, err := c.list(ctx, &shrinker{kind: nodeLeases}, nil)
	if err != nil {
		return nil, "", err
	}
	expired = expiredLeases{}
	for _, item := range objectsOf(list) {
		if l, ok := item.(*lease); ok && l.duration > 0 && now.Sub(l.Renewed) > l.duration {
			l.Found = now
			expired[l.Node] = &l.ExpiredLease
		}
	}
	return expired, list.ResourceVersion, nil
}

func (e expiredLeases) update() Update {
	update := Update{list: &listing{kind: cluster.KindLease}, end: listComplete}
	for _, l := range e {
		update.items = append(update.items, l)
	}
	return update
}

// leaseChecker finds the nodes that may be dead although they read Ready, at the
// start and after each outage.
type leaseChecker struct {
	client *client
	out    output
	health *health
	access access
}

func (c *leaseChecker) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case allCurrent := <-c.health.allCurrent:
			c.check(allCurrent)
		}
	}
}

// check puts the expired Leases in the model, declares it healthy, and then
// watches those Leases until each is renewed.
func (c *leaseChecker) check(ctx context.Context) {
	retries := kube.NewBackoff(firstRetryDelay)
	for ctx.Err() == nil {
		expired, version, err := c.client.listExpiredLeases(ctx)
		switch {
		case ctx.Err() != nil:
		case refused(err):
			if c.access != denied {
				c.access = denied
				nodeLeases.reportUnreadable(ctx, err)
			}
			c.out.send(ctx, nodeLeases.unreadable())
			c.health.markHealthy(ctx)
			return
		case err != nil:
			c.health.logFailure(ctx, nodeLeases, err)
		default:
			c.out.send(ctx, expired.update())
			c.health.markHealthy(ctx)
			if err = c.awaitRenewals(ctx, expired, version); err == nil {
				return
			}
			// Until the next list the nodes count as down, which is the safe side.
		}
		retries.Wait(ctx, err)
	}
}

func (c *leaseChecker) awaitRenewals(ctx context.Context, expired expiredLeases, version string) (err error) {
	if len(expired) > fewLeases {
		if version, err = c.watchLeases(ctx, expired, version, "", fewLeases); err != nil {
			return err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, node := range slices.Sorted(maps.Keys(expired)) {
		group.Go(func() error {
			_, err := c.watchLeases(ctx, expiredLeases{node: expired[node]}, version, kube.ByName(node), 0)
			return err
		})
	}
	return group.Wait()
}

// watchLeases takes renewed Leases out of expired and out of the model, until only so many
// are left, and returns the version that it reached. Any new renewal time counts, whatever
// the node's clock.
func (c *leaseChecker) watchLeases(ctx context.Context, expired expiredLeases, from, fieldSelector string, left int) (string, error) {
	watching, stop := context.WithCancel(ctx)
	defer stop()
	reached := from
	observe := func(object any, deleted bool) {
		l, ok := object.(*coordinationv1.Lease)
		if !ok {
			return
		}
		reached = l.ResourceVersion
		if was := expired[l.Name]; was != nil && (deleted || !shrinkLease(l).Renewed.Equal(was.Renewed)) {
			delete(expired, l.Name)
			c.out.send(ctx, Delete(was.Key()))
		}
		if len(expired) <= left {
			stop()
		}
	}
	err := kube.Informer{
		// The Leases have just been listed, so only their changes are of interest.
		List: func(context.Context) (runtime.Object, error) { return kube.ListOf(from), nil },
		Watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = fieldSelector
			return c.client.request(nodeLeases, options).Watch(ctx)
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { observe(object, false) },
			UpdateFunc: func(_, object any) { observe(object, false) },
			DeleteFunc: func(object any) { observe(object, true) },
		},
	}.Run(watching)
	if len(expired) <= left {
		return reached, nil
	}
	return "", err
}
