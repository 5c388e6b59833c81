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
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"reseat.dev/reseat/internal/cluster"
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
	expired = expiredLeases{}
	now := time.Now()
	version, err = c.list(ctx, nodeLeases, func(items []cluster.Object) {
		for _, item := range items {
			if l, ok := item.(*lease); ok && l.duration > 0 && now.Sub(l.Renewed) > l.duration {
				l.Found = now
				expired[l.Node] = &l.ExpiredLease
			}
		}
	})
	return expired, version, err
}

func (e expiredLeases) update() Update {
	update := Update{list: &listing{kind: cluster.KindLease}, end: listComplete}
	for _, l := range e {
		update.items = append(update.items, l)
	}
	return update
}

// checkLeases finds the nodes that may be dead although they read Ready, declares
// the model healthy, and then follows those nodes until each is heard from.
func (s *session) checkLeases(ctx context.Context) {
	for {
		expired, version, err := s.client.listExpiredLeases(ctx)
		pause := wait.Jitter(retryWait, 1)
		switch {
		case ctx.Err() != nil:
			return
		case refused(err):
			if !s.leasesRefused {
				s.leasesRefused = true
				nodeLeases.reportUnreadable(ctx, err)
			}
			s.send(ctx, Update{list: &listing{kind: cluster.KindLease}, end: listRefused})
			s.turnHealthy(ctx)
			return
		case err != nil:
			s.mu.Lock()
			s.complain(ctx, nodeLeases, err)
			s.mu.Unlock()
		default:
			s.send(ctx, expired.update())
			s.turnHealthy(ctx)
			if s.awaitRenewals(ctx, expired, version) == nil {
				return
			}
			pause = beat // meanwhile the nodes count as down, which is the safe side
		}
		if !sleep(ctx, pause) {
			return
		}
	}
}

func (s *session) awaitRenewals(ctx context.Context, expired expiredLeases, version string) (err error) {
	if len(expired) > fewLeases {
		if version, err = s.watchLeases(ctx, expired, version, fields.Everything(), fewLeases); err != nil {
			return err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, node := range slices.Sorted(maps.Keys(expired)) {
		group.Go(func() error {
			selector := fields.OneTermEqualSelector(metav1.ObjectNameField, node)
			_, err := s.watchLeases(ctx, expiredLeases{node: expired[node]}, version, selector, 0)
			return err
		})
	}
	return group.Wait()
}

// watchLeases takes renewed Leases out of expired and out of the model, until
// only so many are left. Any new renewal time counts, whatever the node's clock.
func (s *session) watchLeases(ctx context.Context, expired expiredLeases, version string, selector fields.Selector, left int) (string, error) {
	opened, err := s.client.watch(ctx, nodeLeases, metav1.ListOptions{ResourceVersion: version, FieldSelector: selector.String()})
	if err != nil {
		return "", err
	}
	err = s.client.follow(ctx, opened, selector.String(), func(e event) bool {
		version = e.object.GetResourceVersion()
		seen, _ := nodeLeases.shrink(e.object).(*lease)
		if was := expired[seen.Node]; was != nil && (e.what == watch.Deleted || !seen.Renewed.Equal(was.Renewed)) {
			delete(expired, seen.Node)
			s.send(ctx, Delete(was.Key()))
		}
		return len(expired) > left
	})
	return version, err
}
