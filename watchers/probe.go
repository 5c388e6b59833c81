package watchers

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/internal/kube"
)

const (
	probeInterval = 4 * time.Second
	// probeGrace is how late the server may be, if nothing else comes from it either.
	probeGrace = 4 * time.Second
)

// probe tells a hung server from a quiet cluster, which look the same to an informer.
// When the server hangs it closes every connection, which breaks the informers' watches.
func (c *client) probe(ctx context.Context) {
	for ctx.Err() == nil {
		began := time.Now()
		c.probeOnce(ctx)
		kube.Sleep(ctx, probeInterval-time.Since(began))
	}
}

// probeOnce makes a short watch that matches nothing. The server must answer it, and end it, on time.
func (c *client) probeOnce(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answered, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		events, err := c.request(&kind{resource: core("namespaces")}, metav1.ListOptions{
			Watch: true, ResourceVersion: "0", TimeoutSeconds: new(int64(probeInterval.Seconds())),
			FieldSelector: kube.ByName("default.none"), // no namespace has a dot in its name
		}).Watch(ctx)
		if close(answered); err == nil {
			defer events.Stop()
			<-events.ResultChan()
		}
	}()
	if !c.expect(answered) {
		return
	}
	select {
	case <-ended:
	case <-time.After(probeInterval):
		c.expect(ended)
	}
}

// expect reports whether something that is due happens within probeGrace. If it
// doesn't, and no other response has made progress, the server is hung.
func (c *client) expect(due <-chan struct{}) bool {
	reads := c.reads.Load()
	select {
	case <-due:
		return true
	case <-time.After(probeGrace):
		if c.reads.Load() == reads {
			c.dialer.CloseAll()
		}
		return false
	}
}
