package status

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"reseat.dev/reseat/internal/move"
)

// fakeSource knows the node n1 and the pod apps/web. Its explanations wait for busy.
type fakeSource struct {
	nodes int
	taken atomic.Int32
	busy  chan struct{}
}

func (f *fakeSource) Snapshot(context.Context) (*Snapshot, error) {
	f.taken.Add(1)
	snapshot := &Snapshot{Synced: true}
	for i := range f.nodes {
		snapshot.Nodes = append(snapshot.Nodes, Node{Name: fmt.Sprintf("node-%d.example.internal", i), Zone: "zone-a", Load: Percent(i % 100)})
	}
	return snapshot, nil
}

func (*fakeSource) Node(_ context.Context, name string) (*NodeDetail, error) {
	if name != "n1" {
		return nil, nil
	}
	return &NodeDetail{Node: Node{Name: name}}, nil
}

func (f *fakeSource) ExplainPod(_ context.Context, namespace, name string) (*move.Explanation, error) {
	if f.busy != nil {
		<-f.busy
	}
	if namespace != "apps" || name != "web" {
		return nil, nil
	}
	return &move.Explanation{Namespace: namespace, Pod: name, Summary: "<b>stays</b>"}, nil
}

func pageOf(source Source) http.Handler {
	return guard(newPage(func() Source { return source }), true)
}

func request(method, path string, header ...string) *http.Request {
	r := httptest.NewRequest(method, "http://localhost:10259"+path, http.NoBody)
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	return r
}

func answer(page http.Handler, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	page.ServeHTTP(w, r)
	return w
}

func TestPageRoutes(t *testing.T) {
	for _, tc := range []struct {
		source       Source
		method, path string
		code         int
		has          string
	}{
		{&fakeSource{}, "GET", "/", 200, "<title>reseat</title>"},
		{&fakeSource{}, "GET", "/main.js", 200, "data/snapshot"},
		{&fakeSource{}, "GET", "/page.go", 404, ""},
		{&fakeSource{nodes: 1}, "GET", "/data/snapshot", 200, "node-0"},
		{&fakeSource{}, "GET", "/data/node?name=n1", 200, `"n1"`},
		{&fakeSource{}, "GET", "/data/node?name=n9", 404, "nothing by that name"},
		{&fakeSource{}, "GET", "/data/pod?namespace=apps&name=web", 200, `\u003cb\u003estays`},
		{&fakeSource{}, "GET", "/data/pod", 404, "nothing by that name"},
		{&fakeSource{}, "POST", "/", 405, ""},
		{&fakeSource{}, "PUT", "/data/snapshot", 405, ""},
		{&fakeSource{}, "DELETE", "/data/pod?namespace=apps&name=web", 405, ""},
		{nil, "GET", "/data/snapshot", 200, "waiting for the API server"},
		{nil, "GET", "/data/node?name=n1", 503, "waiting for the API server"},
	} {
		w := answer(pageOf(tc.source), request(tc.method, tc.path))
		if w.Code != tc.code || !strings.Contains(w.Body.String(), tc.has) {
			t.Errorf("%s %s: got %d %.80q, want %d with %q", tc.method, tc.path, w.Code, w.Body, tc.code, tc.has)
		}
		if policy := w.Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s %s has the content policy %q", tc.method, tc.path, policy)
		}
	}
}

func TestOnLoopbackAForeignHostIsRefused(t *testing.T) {
	for host, allowed := range map[string]bool{
		"localhost": true, "LOCALHOST:8080": true, "localhost.:1": true, "127.0.0.1:10259": true, "[::1]:10259": true, "[::1]": true,
		"": false, "example.com:10259": false, "localhost.example.com": false, "127.0.0.1.example.com": false, "192.0.2.1": false, "0.0.0.0:10259": false,
	} {
		r := request(http.MethodGet, "/data/snapshot")
		r.Host = host
		if code := answer(pageOf(&fakeSource{}), r).Code; (code == http.StatusOK) != allowed {
			t.Errorf("Host %q got %d, want allowed=%t", host, code, allowed)
		}
		if code := answer(guard(newPage(func() Source { return nil }), false), r).Code; code != http.StatusOK {
			t.Errorf("off loopback, Host %q got %d", host, code)
		}
	}
}

func TestThePageNamesNoOtherSite(t *testing.T) {
	address := regexp.MustCompile(`https?://[^\s"')]*`)
	names, _ := fs.Glob(files, "page/*")
	if len(names) == 0 {
		t.Fatal("no file is embedded")
	}
	for _, name := range names {
		content, err := files.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		for _, found := range address.FindAllString(string(content), -1) {
			if found != "http://www.w3.org/2000/svg" {
				t.Errorf("%s names %s", name, found)
			}
		}
	}
}

func TestBrowsersShareSnapshotsAndNoneIsTakenUnasked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := &fakeSource{nodes: 3}
		page := pageOf(source)
		time.Sleep(time.Hour)
		var browsers sync.WaitGroup
		for range 50 {
			browsers.Go(func() {
				for range 40 {
					answer(page, request(http.MethodGet, "/data/snapshot"))
					time.Sleep(100 * time.Millisecond)
				}
			})
		}
		browsers.Wait()
		time.Sleep(time.Hour)
		if taken := source.taken.Load(); taken != 8 {
			t.Errorf("2,000 requests over 4 s took %d snapshots, want 8", taken)
		}
	})
}

func TestALargeSnapshotIsCompressedAndNotSentTwice(t *testing.T) {
	page := pageOf(&fakeSource{nodes: 5000})
	first := answer(page, request(http.MethodGet, "/data/snapshot", "Accept-Encoding", "gzip"))
	reader, err := gzip.NewReader(first.Body)
	if err != nil {
		t.Fatal(err)
	}
	var snapshot Snapshot
	if err := json.NewDecoder(reader).Decode(&snapshot); err != nil || len(snapshot.Nodes) != 5000 {
		t.Errorf("decoded %d nodes, with error %v", len(snapshot.Nodes), err)
	}
	if plain := answer(page, request(http.MethodGet, "/data/snapshot")); !json.Valid(plain.Body.Bytes()) {
		t.Error("a client that takes no gzip got no JSON")
	}
	if again := answer(page, request(http.MethodGet, "/data/snapshot", "If-None-Match", first.Header().Get("ETag"))); again.Code != http.StatusNotModified {
		t.Errorf("asking again got %d, want 304", again.Code)
	}
}

// stuckBrowser reads nothing until it is freed.
type stuckBrowser struct {
	*httptest.ResponseRecorder
	freed chan struct{}
}

func (s stuckBrowser) Write([]byte) (int, error) {
	<-s.freed
	return 0, io.ErrClosedPipe
}

func TestStuckBrowsersHoldUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		page, freed := pageOf(&fakeSource{nodes: 3}), make(chan struct{})
		defer close(freed)
		for _, path := range []string{"/data/snapshot", "/data/pod?namespace=apps&name=web"} {
			for range 2 * maxLookups {
				go page.ServeHTTP(stuckBrowser{httptest.NewRecorder(), freed}, request(http.MethodGet, path))
				time.Sleep(time.Second)
			}
			if w := answer(page, request(http.MethodGet, path)); w.Code != http.StatusOK {
				t.Errorf("%s got %d %s", path, w.Code, w.Body)
			}
		}
	})
}

func TestQuestionsDoNotPileUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := &fakeSource{busy: make(chan struct{})}
		defer close(source.busy)
		page := pageOf(source)
		for range maxLookups {
			go answer(page, request(http.MethodGet, "/data/pod"))
		}
		synctest.Wait()
		if w := answer(page, request(http.MethodGet, "/data/node?name=n1")); w.Code != http.StatusTooManyRequests {
			t.Errorf("one question more got %d, want 429", w.Code)
		}
	})
}

func BenchmarkEncodeSnapshotOf5000Nodes(b *testing.B) {
	snapshot, _ := (&fakeSource{nodes: 5000}).Snapshot(b.Context())
	for b.Loop() {
		if _, err := encode(snapshot, &edition{}); err != nil {
			b.Fatal(err)
		}
	}
}
