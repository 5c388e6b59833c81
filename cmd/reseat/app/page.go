package app

import (
	"context"
	"sync/atomic"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"reseat.dev/reseat/controller"
	"reseat.dev/reseat/controller/status"
)

// statusPage is the --status-address flag.
type statusPage struct {
	address string
	flag    *pflag.Flag
}

func (p *statusPage) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&p.address, "status-address", "127.0.0.1:10259", "address of the status page; empty turns it off")
	p.flag = flags.Lookup("status-address")
}

// serve starts the page. The default port may well be another reseat's or
// kube-scheduler's, so only an address that the user chose has to be free.
func (p *statusPage) serve(ctx context.Context, running *atomic.Pointer[controller.Controller]) (stop func(), err error) {
	if p.address == "" {
		return func() {}, nil
	}
	stop, err = status.ServePage(ctx, p.address, func() status.Source {
		if c := running.Load(); c != nil {
			return c
		}
		return nil
	})
	if err != nil && !p.flag.Changed {
		klog.FromContext(ctx).Info("Running without the status page", "detail", err)
		return func() {}, nil
	}
	return stop, err
}
