package watchers

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
	"k8s.io/utils/ptr"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/kube"
)

const (
	pageSize = 500
	// answerWait outlasts the 15 s for which a busy server may queue a request.
	answerWait = 20 * time.Second
	// quietWait outlasts the minute between a watch's bookmarks.
	quietWait = 75 * time.Second
	watchLife = 5 * time.Minute
)

var errSilent = errors.New("the API server stopped answering")

// client makes list and watch requests, on connections of its own.
type client struct {
	rest   *rest.RESTClient
	dialer *connrotation.Dialer
	// heard counts the reads that brought something from the server.
	heard atomic.Uint64
}

func newClient(config *rest.Config) (*client, error) {
	config = rest.CopyConfig(config)
	if config.Dial == nil {
		config.Dial = (&net.Dialer{Timeout: hangWait, KeepAlive: 30 * time.Second}).DialContext
	}
	dialer := connrotation.NewDialer(kube.Unhurried(config.Dial))
	config.Dial = dialer.DialContext
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	// Each kind has one request out at a time, and its own deadlines.
	config.QPS, config.RateLimiter, config.Timeout = -1, nil, 0
	restClient, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("setting up the API client: %w", err)
	}
	return &client{rest: restClient, dialer: dialer}, nil
}

// response is the body of an answer. A read fails with errSilent once it has
// waited for patience; the time between reads doesn't count.
type response struct {
	client   *client
	body     io.ReadCloser
	patience time.Duration
	timer    *time.Timer
	cancel   context.CancelFunc
	gaveUp   atomic.Bool
}

func (c *client) get(ctx context.Context, k *kind, options *metav1.ListOptions, patience time.Duration) (*response, error) {
	ctx, cancel := context.WithCancel(ctx)
	r := &response{client: c, patience: patience, cancel: cancel}
	r.timer = time.AfterFunc(patience, func() {
		r.gaveUp.Store(true)
		cancel()
	})
	defer r.timer.Stop()
	body, err := c.rest.Get().AbsPath(k.path()).MaxRetries(0).
		SpecificallyVersionedParams(options, metav1.ParameterCodec, metav1.SchemeGroupVersion).Stream(ctx)
	if err != nil {
		cancel()
		return nil, r.explain(err)
	}
	r.body = body
	return r, nil
}

func (r *response) Read(buffer []byte) (int, error) {
	r.timer.Reset(r.patience)
	defer r.timer.Stop()
	n, err := r.body.Read(buffer)
	if n > 0 {
		r.client.heard.Add(1)
	}
	return n, r.explain(err)
}

func (r *response) explain(err error) error {
	if err != nil && r.gaveUp.Load() {
		return errSilent
	}
	return err
}

func (r *response) close() {
	r.cancel()
	_ = r.body.Close() // nothing was written, so nothing can be lost
}

// list reads every object of a kind, and hands them over a page at a time. It
// returns the version to watch from.
func (c *client) list(ctx context.Context, k *kind, deliver func([]cluster.Object)) (version string, err error) {
	options := &metav1.ListOptions{Limit: pageSize}
	d := decoder{kind: k}
	var page bytes.Buffer
	for {
		r, err := c.get(ctx, k, options, answerWait)
		if err != nil {
			return "", err
		}
		page.Reset()
		_, err = page.ReadFrom(r)
		if r.close(); err != nil {
			return "", err
		}
		var items []cluster.Object
		meta, err := d.page(page.Bytes(), func(object apiObject) { items = append(items, k.shrink(object)) })
		if err != nil {
			return "", fmt.Errorf("decoding a list of %s: %w", k, err)
		}
		deliver(items)
		if options.Continue = meta.Continue; meta.Continue == "" {
			return meta.ResourceVersion, nil
		}
	}
}

// stream is an open watch.
type stream struct {
	*response
	events  *bufio.Reader
	decoder decoder
	opened  time.Time
	// version is that of the last event.
	version string
}

func (c *client) watch(ctx context.Context, k *kind, options metav1.ListOptions) (*stream, error) {
	life := watchLife + rand.N(watchLife) //nolint:gosec // jitter, so that watches don't all end together
	options.Watch, options.AllowWatchBookmarks, options.TimeoutSeconds = true, true, ptr.To(int64(life.Seconds()))
	r, err := c.get(ctx, k, &options, answerWait)
	if err != nil {
		return nil, err
	}
	return &stream{r, bufio.NewReaderSize(r, k.readAhead()), decoder{kind: k}, time.Now(), options.ResourceVersion}, nil
}

func (s *stream) next() (event, error) {
	e, err := s.decoder.event(s.events)
	if err == nil {
		s.version = e.object.GetResourceVersion()
	}
	return e, err
}

// follow hands each event to visit, and renews the watch whenever it runs out or
// goes quiet. It returns nil once visit returns false, or else what broke it.
func (c *client) follow(ctx context.Context, s *stream, fieldSelector string, visit func(event) bool) error {
	for {
		s.patience = quietWait
		e, err := s.next()
		if err == nil && visit(e) {
			continue
		}
		s.close()
		if !errors.Is(err, io.EOF) && !errors.Is(err, errSilent) {
			return err
		}
		if time.Since(s.opened) < time.Second {
			return errors.New("the API server ended the watch at once")
		}
		if s, err = c.watch(ctx, s.decoder.kind, metav1.ListOptions{ResourceVersion: s.version, FieldSelector: fieldSelector}); err != nil {
			return err
		}
	}
}

// sleep reports whether the time passed before the context ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
