package watchers

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// server is just enough of an API server to list and watch. It speaks over
// pipes, so that it can run on synctest's clock.
type server struct {
	pages, json, noBookmarks bool // no streaming lists; no protobuf; no watch cache

	mu      sync.Mutex
	history []record
	failing map[string]*apierrors.StatusError
	down    bool
	hung    bool
	oldest  int // watches from before this version have expired
	// eventDelay is how long each event takes to send.
	eventDelay time.Duration
	changed    chan struct{}
	requests   []*http.Request
	watching   map[*http.Request]bool
	open       []net.Conn
	accepted   chan net.Conn
	closed     chan struct{}
}

type stored interface {
	metav1.Object
	runtime.Object
}

type record struct {
	resource string
	what     watch.EventType
	object   stored
}

func (s *server) start(t *testing.T) *rest.Config {
	s.accepted, s.closed = make(chan net.Conn), make(chan struct{})
	s.set(func() { s.watching = map[*http.Request]bool{} })
	web := &http.Server{Handler: s, ReadHeaderTimeout: time.Hour}
	go func() { _ = web.Serve(s) }()
	t.Cleanup(func() { _ = web.Close() })
	return &rest.Config{Host: "http://127.0.0.1", Dial: s.dial}
}

func (s *server) Accept() (net.Conn, error) {
	select {
	case conn := <-s.accepted:
		return conn, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

func (s *server) Close() error {
	close(s.closed)
	s.stop()
	return nil
}

func (s *server) Addr() net.Addr { return &net.TCPAddr{} }

func (s *server) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	s.mu.Lock()
	down := s.down
	s.open = append(s.open, far)
	s.mu.Unlock()
	if !down {
		select {
		case s.accepted <- far:
			return near, nil
		case <-s.closed:
		}
	}
	return nil, errors.New("connection refused")
}

// set changes the server, and wakes its watches.
func (s *server) set(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	if s.changed != nil {
		close(s.changed)
	}
	s.changed = make(chan struct{})
}

func (s *server) write(resource string, what watch.EventType, object stored) {
	s.set(func() { s.append(resource, what, object) })
}

// append needs mu.
func (s *server) append(resource string, what watch.EventType, object stored) {
	object.GetObjectKind().SetGroupVersionKind(kindOf(resource))
	object.SetResourceVersion(strconv.Itoa(len(s.history) + 1))
	s.history = append(s.history, record{resource, what, object})
}

func (s *server) stop() {
	s.set(func() {
		s.down = true
		for _, conn := range s.open {
			_ = conn.Close()
		}
	})
}

func (s *server) fail(resource string, err *apierrors.StatusError) {
	s.set(func() { s.failing = map[string]*apierrors.StatusError{resource: err} })
}

func (s *server) count(matches func(*http.Request) bool) (made, open int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.requests {
		if matches(r) {
			made++
			if s.watching[r] {
				open++
			}
		}
	}
	return made, open
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.requests = append(s.requests, r)
	hung, failure, history := s.hung, s.failing[path.Base(r.URL.Path)], s.history
	s.mu.Unlock()
	query := r.URL.Query()
	if s.pages && query.Has("sendInitialEvents") && failure == nil {
		failure = apierrors.NewInvalid(schema.GroupKind{Kind: "ListOptions"}, "", nil)
	}
	switch {
	case hung:
		<-r.Context().Done()
	case failure != nil:
		status := failure.ErrStatus
		status.Kind, status.APIVersion = "Status", "v1"
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		w.WriteHeader(int(status.Code))
		_, _ = w.Write(must(json.Marshal(status)))
	case query.Has("watch"):
		s.serveWatch(w, r, history)
	default:
		s.serveList(w, r, history)
	}
}

func (record record) concerns(r *http.Request) bool {
	name, selects := strings.CutPrefix(r.URL.Query().Get("fieldSelector"), "metadata.name=")
	return record.resource == path.Base(r.URL.Path) && (!selects || record.object.GetName() == name)
}

func current(history []record, r *http.Request) (objects []stored) {
	named := map[string]stored{}
	for _, record := range history {
		if record.concerns(r) {
			if named[record.object.GetName()] = record.object; record.what == watch.Deleted {
				delete(named, record.object.GetName())
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		objects = append(objects, named[name])
	}
	return objects
}

func number(r *http.Request, parameter string) int {
	n, _ := strconv.Atoi(r.URL.Query().Get(parameter))
	return n
}

func kindOf(resource string) schema.GroupVersionKind {
	all := slices.Concat(kinds, []*kind{nodeLeases})
	k := all[slices.IndexFunc(all, func(k *kind) bool { return k.resource.Resource == resource })]
	return k.resource.GroupVersion().WithKind(string(k.name))
}

func blank(gvk schema.GroupVersionKind) runtime.Object {
	object := must(scheme.Scheme.New(gvk))
	object.GetObjectKind().SetGroupVersionKind(gvk)
	return object
}

func (s *server) codec() runtime.SerializerInfo {
	mediaType := runtime.ContentTypeProtobuf
	if s.json {
		mediaType = runtime.ContentTypeJSON
	}
	codec, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), mediaType)
	return codec
}

func (s *server) serveList(w http.ResponseWriter, r *http.Request, history []record) {
	gvk := kindOf(path.Base(r.URL.Path))
	gvk.Kind += "List"
	list := blank(gvk)
	position := must(meta.ListAccessor(list))
	position.SetResourceVersion(strconv.Itoa(len(history)))
	var items []runtime.Object
	for _, object := range current(history, r)[number(r, "continue"):] {
		items = append(items, object)
	}
	if limit := number(r, "limit"); len(items) > limit {
		items = items[:limit]
		position.SetContinue(strconv.Itoa(number(r, "continue") + limit))
	}
	w.Header().Set("Content-Type", s.codec().MediaType)
	_, _ = w.Write(must(runtime.Encode(s.codec().Serializer, must(list, meta.SetList(list, items)))))
}

func (s *server) serveWatch(w http.ResponseWriter, r *http.Request, history []record) {
	s.set(func() { s.watching[r] = true })
	defer s.set(func() { delete(s.watching, r) })
	w.Header().Set("Content-Type", s.codec().MediaType)
	sent := number(r, "resourceVersion")
	bookmark := func(annotations map[string]string) {
		object := blank(kindOf(path.Base(r.URL.Path)))
		must(meta.Accessor(object)).SetResourceVersion(strconv.Itoa(sent))
		must(meta.Accessor(object)).SetAnnotations(annotations)
		s.emit(w, watch.Bookmark, object)
	}
	if r.URL.Query().Has("sendInitialEvents") {
		for _, object := range current(history, r) {
			s.emit(w, watch.Added, object)
		}
		sent = len(history)
		bookmark(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
	}
	timeout := time.Duration(number(r, "timeoutSeconds")) * time.Second
	timedOut, bookmarkDue := time.After(timeout), time.After(timeout-2*time.Second)
	for {
		s.mu.Lock()
		history, changed, hung, oldest, failure := s.history, s.changed, s.hung, s.oldest, s.failing[path.Base(r.URL.Path)]
		eventDelay := s.eventDelay
		s.mu.Unlock()
		if sent < oldest {
			failure = apierrors.NewResourceExpired("too old resource version")
		}
		switch {
		case hung:
			<-r.Context().Done()
			return
		case failure != nil:
			status := failure.ErrStatus
			status.Kind, status.APIVersion = "Status", "v1"
			s.emit(w, watch.Error, &status)
			return
		}
		for ; sent < len(history); sent++ {
			if history[sent].concerns(r) {
				_ = http.NewResponseController(w).Flush()
				time.Sleep(eventDelay)
				s.emit(w, history[sent].what, history[sent].object)
			}
		}
		_ = http.NewResponseController(w).Flush()
		select {
		case <-changed:
		case <-bookmarkDue:
			if r.URL.Query().Has("allowWatchBookmarks") && !s.noBookmarks {
				bookmark(nil)
			}
		case <-timedOut:
			return
		case <-r.Context().Done():
			return
		}
	}
}

func (s *server) emit(w http.ResponseWriter, what watch.EventType, object runtime.Object) {
	codec := s.codec()
	event := &metav1.WatchEvent{Type: string(what), Object: runtime.RawExtension{Raw: must(runtime.Encode(codec.Serializer, object))}}
	_ = streaming.NewEncoder(codec.StreamSerializer.NewFrameWriter(w), codec.StreamSerializer).Encode(event) // the client may have gone
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
