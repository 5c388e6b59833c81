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

	updates := make(chan Update)
	group, ctx := errgroup.WithContext(ctx)
	s := &session{client: c, out: updates}
	for _, k := range kinds {
		group.Go(func() error {
			list := &listing{kind: k.name}
			_, err := c.list(ctx, k, func(items []cluster.Object) { s.send(ctx, Update{list: list, items: items}) })
			return s.excuse(ctx, k, err)
		})
	}
	group.Go(func() error {
		expired, _, err := c.listExpiredLeases(ctx)
		if err == nil {
			s.send(ctx, expired.update())
		}
		return s.excuse(ctx, nodeLeases, err)
	})
	go func() {
		err = group.Wait()
		close(updates)
	}()

	model := cluster.New()
	pods := 0
	for update := range updates {
		update.Apply(model, func(_, _ cluster.Object) {})
		if update.list.kind == cluster.KindPod && progress != nil {
			pods += len(update.items)
			progress(pods)
		}
	}
	if err != nil {
		return nil, err
	}
	return model, nil
}

// excuse lets a snapshot go on without an optional kind that was refused.
func (s *session) excuse(ctx context.Context, k *kind, err error) error {
	switch {
	case err == nil:
	case refused(err) && k.cost != required:
		k.reportUnreadable(ctx, err)
		s.send(ctx, Update{list: &listing{kind: k.name}, end: listRefused})
	default:
		return k.failure(err)
	}
	// An update is dropped once the context has ended.
	return ctx.Err()
}
