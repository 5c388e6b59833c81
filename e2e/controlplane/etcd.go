package controlplane

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.uber.org/zap"
)

func (p *Plane) startEtcd(ctx context.Context) (err error) {
	anyPort := []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	config := embed.NewConfig()
	config.Dir = p.path("etcd")
	config.ListenClientUrls, config.AdvertiseClientUrls = anyPort, anyPort
	config.ListenPeerUrls, config.AdvertisePeerUrls = anyPort, anyPort
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	config.EnableGRPCGateway = false
	config.UnsafeNoFsync = true
	config.QuotaBackendBytes = 8 << 30
	config.MaxTxnOps = 1024
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	if p.etcd, err = embed.StartEtcd(config); err != nil {
		return fmt.Errorf("starting etcd: %w", err)
	}
	select {
	case <-p.etcd.Server.ReadyNotify():
	case <-ctx.Done():
		return ctx.Err()
	}
	p.store = v3client.New(p.etcd.Server)
	if p.options.Seed == nil {
		return nil
	}
	if err := p.options.Seed(ctx, p.store); err != nil {
		return fmt.Errorf("seeding etcd: %w", err)
	}
	return nil
}

// Etcd returns the store behind the API server.
func (p *Plane) Etcd() clientv3.KV { return p.store }

// A Checkpoint marks a moment in the life of a control plane.
type Checkpoint int64

// Checkpoint returns the present moment, for Wipe.
func (p *Plane) Checkpoint() Checkpoint { return Checkpoint(p.etcd.Server.KV().Rev()) }

// Wipe removes every object that was created after the checkpoint. It deletes them in etcd, which needs no list of
// kinds and waits for no finalizer or grace period; the API server's watches report the deletions as usual.
func (p *Plane) Wipe(ctx context.Context, since Checkpoint) error {
	for {
		created, err := p.store.Get(ctx, "/registry/",
			clientv3.WithPrefix(), clientv3.WithKeysOnly(), clientv3.WithMinCreateRev(int64(since)+1))
		if err != nil {
			return fmt.Errorf("listing what to wipe: %w", err)
		}
		// Namespaces go first, so that controllers can't replace what goes next.
		var namespaces, rest []string
		for _, kv := range created.Kvs {
			switch key := string(kv.Key); {
			case strings.HasPrefix(key, "/registry/namespaces/"):
				namespaces = append(namespaces, key)
			case !belongsToControlPlane(key):
				rest = append(rest, key)
			}
		}
		if len(namespaces)+len(rest) == 0 {
			return nil
		}
		// One at a time: the API server takes a revision for one change, and a watch that began inside a batch
		// would never hear of the rest.
		for _, key := range slices.Concat(namespaces, rest) {
			if _, err := p.store.Delete(ctx, key); err != nil {
				return fmt.Errorf("wiping: %w", err)
			}
		}
	}
}

// belongsToControlPlane knows the objects that the programs make for themselves, some only a while after they start.
func belongsToControlPlane(key string) bool {
	return slices.ContainsFunc([]string{
		"/registry/configmaps/kube-system/extension-apiserver-",
		"/registry/configmaps/kube-system/kube-apiserver-",
		"/registry/flowschemas/",
		"/registry/leases/kube-system/apiserver-",
		"/registry/prioritylevelconfigurations/",
		"/registry/ranges/",
		"/registry/servicecidrs/",
		"/registry/services/specs/default/kubernetes",
	}, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}
