package controller

import (
	"context"
	"sync/atomic"

	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
)

// Elect calls lead each time this process wins the Lease.
//
// Deprecated: use Controller.Elect.
func Elect(ctx context.Context, client coordinationclient.LeasesGetter, options ElectionOptions, lead func(context.Context, *Term) error) error {
	return elect(ctx, client, options, lead, new(atomic.Pointer[candidacy]))
}
