package watchers

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"reseat.dev/reseat/internal/cluster"
)

// Load reads the cluster once, with lists alone. If progress is not nil, it is
// called with the number of pods read so far, on the caller's goroutine. If a node
// reads Ready with an expired Lease, Load waits some seconds to see whether it is alive.
func Load(ctx context.Context, config *rest.Config, progress func(pods int)) (*cluster.Cluster, error) {
	c, err := newClient(config)
	if err != nil {
		return nil, err
	}
	defer c.dialer.CloseAll()
	c.patient = true

	updates, podsRead := make(chan Update, len(kinds)+1), make(chan int)
	group, groupCtx := errgroup.WithContext(ctx)
	for _, k := range kinds {
		group.Go(func() error {
			list, err := c.list(groupCtx, &shrinker{kind: k}, func(objects int) {
				if k.name == cluster.KindPod && progress != nil {
					podsRead <- objects
				}
			})
			if err != nil {
				return skipIfOptional(ctx, k, err, updates)
			}
			updates <- Update{list: &listing{kind: k.name}, items: objectsOf(list), end: listComplete}
			return nil
		})
	}
	group.Go(func() error {
		expired, _, err := c.listExpiredLeases(groupCtx)
		if err != nil {
			return skipIfOptional(ctx, nodeLeases, err, updates)
		}
		updates <- expired.update()
		return nil
	})
	go func() {
		err = group.Wait()
		close(podsRead)
		close(updates)
	}()

	for pods := range podsRead {
		progress(pods)
	}
	if err != nil {
		return nil, err
	}
	model := cluster.New()
	for update := range updates {
		update.Apply(model, func(_, _ cluster.Object) {})
	}
	if err := c.awaitSlowClocks(ctx, model); err != nil {
		return nil, nodeLeases.failure(err)
	}
	return model, nil
}

// leasePollInterval is how often Load, which needs no right to watch, looks for renewals.
const leasePollInterval = time.Second

// awaitSlowClocks gives the nodes that read Ready the time to renew their expired Leases,
// and takes those that do for alive.
func (c *client) awaitSlowClocks(ctx context.Context, model *cluster.Cluster) error {
	for deadline := time.Now().Add(cluster.RenewalTime); len(model.SilentNodes()) > 0 && time.Now().Before(deadline); {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(leasePollInterval):
		}
		expired, _, err := c.listExpiredLeases(ctx)
		if err != nil {
			return err
		}
		for _, node := range model.SilentNodes() {
			was := model.ExpiredLease(node.Name)
			if is := expired[node.Name]; is == nil || !is.Renewed.Equal(was.Renewed) {
				model.Delete(was.Key())
			}
		}
	}
	return nil
}

// skipIfOptional lets Load go on without an optional kind that was refused.
func skipIfOptional(ctx context.Context, k *kind, err error, updates chan<- Update) error {
	if !refused(err) || k.cost == required {
		return k.failure(err)
	}
	k.reportUnreadable(ctx, err)
	updates <- k.unreadable()
	return nil
}
