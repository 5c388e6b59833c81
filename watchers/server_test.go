package watchers

import (
	"context"
	"encoding/binary"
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

	"google.golang.org/protobuf/encoding/protowire"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// server is just enough of an API server to list and watch. It speaks over
// pipes, so that it can run on synctest's clock.
type server struct {
	pages, json bool // no streaming lists; no protobuf

	mu       sync.Mutex
	history  []record
	failing  map[string]*apierrors.StatusError
	down     bool
	hung     bool
	oldest   int // watches from before this version have expired
	changed  chan struct{}
	requests []*http.Request
	watching map[*http.Request]bool
	open     []net.Conn
	accepted chan net.Conn
	closed   chan struct{}
}

type marshaler interface{ Marshal() ([]byte, error) }

type stored interface {
	metav1.Object
	marshaler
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
	s.set(func() {
		object.SetResourceVersion(strconv.Itoa(len(s.history) + 1))
		s.history = append(s.history, record{resource, what, object})
	})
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
		_, _ = w.Write(s.must(json.Marshal(status)))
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

func (s *server) serveList(w http.ResponseWriter, r *http.Request, history []record) {
	meta := metav1.ListMeta{ResourceVersion: strconv.Itoa(len(history))}
	items := current(history, r)[number(r, "continue"):]
	if limit := number(r, "limit"); len(items) > limit {
		items, meta.Continue = items[:limit], strconv.Itoa(number(r, "continue")+limit)
	}
	if s.json {
		_, _ = w.Write(s.must(json.Marshal(map[string]any{"metadata": meta, "items": items})))
		return
	}
	list := protowire.AppendBytes(protowire.AppendTag(nil, 1, protowire.BytesType), s.must(meta.Marshal()))
	for _, item := range items {
		list = protowire.AppendBytes(protowire.AppendTag(list, 2, protowire.BytesType), s.must(item.Marshal()))
	}
	_, _ = w.Write(s.wrap(list))
}

func (s *server) serveWatch(w http.ResponseWriter, r *http.Request, history []record) {
	s.set(func() { s.watching[r] = true })
	defer s.set(func() { delete(s.watching, r) })
	sent := number(r, "resourceVersion")
	if r.URL.Query().Has("sendInitialEvents") {
		for _, object := range current(history, r) {
			s.emit(w, watch.Added, object)
		}
		sent = len(history)
		s.emit(w, watch.Bookmark, &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
			ResourceVersion: strconv.Itoa(sent), Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"},
		}})
	}
	timeout := time.After(time.Duration(number(r, "timeoutSeconds")) * time.Second)
	for {
		s.mu.Lock()
		history, changed, hung, oldest, failure := s.history, s.changed, s.hung, s.oldest, s.failing[path.Base(r.URL.Path)]
		s.mu.Unlock()
		if sent < oldest {
			failure = apierrors.NewResourceExpired("too old resource version")
		}
		switch {
		case hung:
			<-r.Context().Done()
			return
		case failure != nil:
			s.emit(w, watch.Error, &failure.ErrStatus)
			return
		}
		for ; sent < len(history); sent++ {
			if history[sent].concerns(r) {
				s.emit(w, history[sent].what, history[sent].object)
			}
		}
		_ = http.NewResponseController(w).Flush()
		select {
		case <-changed:
		case <-timeout:
			return
		case <-r.Context().Done():
			return
		}
	}
}

func (s *server) emit(w http.ResponseWriter, what watch.EventType, object marshaler) {
	e := metav1.WatchEvent{Type: string(what)}
	if s.json {
		e.Object.Raw = s.must(json.Marshal(object))
		_, _ = w.Write(append(s.must(json.Marshal(e)), '\n'))
		return
	}
	e.Object.Raw = s.wrap(s.must(object.Marshal()))
	frame := s.must(e.Marshal())
	_, _ = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...)) //nolint:gosec // frames are small
}

func (s *server) wrap(message []byte) []byte {
	return slices.Concat(protobufMagic, s.must((&runtime.Unknown{TypeMeta: runtime.TypeMeta{Kind: "Thing"}, Raw: message}).Marshal()))
}

func (*server) must(data []byte, err error) []byte {
	if err != nil {
		panic(err)
	}
	return data
}
