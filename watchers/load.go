package watchers

import (
	"context"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"reseat.dev/reseat/internal/cluster"
)

// Load reads the cluster once, with lists alone. If progress is not nil, it is
// called with the number of pods read so far, on the caller's goroutine.
func Load(ctx context.Context, config *rest.Config, progress func(pods int)) (*cluster.Cluster, error) {
	c, err := newClient(config)
	if err != nil {
		return nil, err
	}
	defer c.dialer.CloseAll()

	updates, podsRead := make(chan Update, len(kinds)+1), make(chan int)
	group, ctx := errgroup.WithContext(ctx)
	for _, k := range kinds {
		group.Go(func() error {
			list, err := c.list(ctx, &shrinker{kind: k}, func(objects int) {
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
		expired, _, err := c.listExpiredLeases(ctx)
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
	return model, nil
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
