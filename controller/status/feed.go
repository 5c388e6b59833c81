package status

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"strings"
	"time"
)

const (
	// A snapshot is served for freshFor, and longer for each node in it: a second
	// more at 5,000, where it costs more to encode.
	freshFor     = 400 * time.Millisecond
	freshPerNode = 200 * time.Microsecond
	// A gzip writer costs a megabyte, so small snapshots go as they are.
	compressAbove = 256 << 10
)

// feed serves snapshots. It takes one only when a browser asks, and all the
// browsers that ask while it is fresh share it.
type feed struct {
	take func(context.Context) (*Snapshot, error)
	// latest is a lock that a request can give up waiting for.
	latest chan *edition
}

// edition is a snapshot that is ready to send.
type edition struct {
	plain, compressed []byte
	tag               string
	expires           time.Time
}

func newFeed(take func(context.Context) (*Snapshot, error)) *feed {
	f := &feed{take: take, latest: make(chan *edition, 1)}
	f.latest <- &edition{}
	return f
}

func (f *feed) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), answerTimeout)
	defer cancel()
	e, err := f.current(ctx)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("ETag", e.tag)
	if r.Header.Get("If-None-Match") == e.tag {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	body := e.plain
	if e.compressed != nil && strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		body = e.compressed
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(body) // the lock is free, so a stuck browser holds up nobody
}

func (f *feed) current(ctx context.Context) (*edition, error) {
	var e *edition
	select {
	case e = <-f.latest:
		defer func() { f.latest <- e }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if time.Now().Before(e.expires) {
		return e, nil
	}
	snapshot, err := f.take(ctx)
	if err != nil {
		return nil, err
	}
	next, err := encode(snapshot, e)
	if err != nil {
		return nil, fmt.Errorf("encoding the snapshot: %w", err)
	}
	e = next
	return e, nil
}

func encode(snapshot *Snapshot, last *edition) (*edition, error) {
	plain, err := json.Marshal(snapshot)
	if err != nil {
		return nil, err
	}
	e := &edition{
		plain: plain, tag: fmt.Sprintf(`W/"%x-%x"`, len(plain), crc32.ChecksumIEEE(plain)),
		expires: time.Now().Add(freshFor + time.Duration(len(snapshot.Nodes))*freshPerNode),
	}
	switch {
	case bytes.Equal(plain, last.plain):
		e.compressed = last.compressed
	case len(plain) > compressAbove:
		e.compressed, err = compress(plain)
	}
	return e, err
}

func compress(plain []byte) ([]byte, error) {
	var buffer bytes.Buffer
	writer, err := gzip.NewWriterLevel(&buffer, gzip.BestSpeed)
	if err != nil {
		return nil, err
	}
	_, err = writer.Write(plain)
	err = errors.Join(err, writer.Close())
	return buffer.Bytes(), err
}
