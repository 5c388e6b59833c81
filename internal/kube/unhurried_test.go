package kube

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// arrivals is a connection on which each read finds the next text waiting.
type arrivals struct {
	net.Conn
	texts []string
}

func (a *arrivals) Read(into []byte) (n int, err error) {
	if n, a.texts = copy(into, a.texts[0]), a.texts[1:]; len(a.texts) == 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func TestUnhurriedReads(t *testing.T) {
	full := strings.Repeat("x", readSize)
	for name, tc := range map[string]struct {
		texts []string
		// pause is the reader's own, after each text.
		pause, wantWait time.Duration
	}{
		"a trickle is read at intervals":    {texts: []string{"a", "b", "c"}, wantWait: 2 * readGap},
		"a backlog is read at once":         {texts: []string{full, full, "c"}},
		"after a pause, nothing is delayed": {texts: []string{"a", "b", "c"}, pause: readGap},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dial := Unhurried(func(context.Context, string, string) (net.Conn, error) { return &arrivals{texts: tc.texts}, nil })
				conn, err := dial(t.Context(), "", "")
				var got []byte
				var waited time.Duration
				for buffer := make([]byte, 1000); err == nil; time.Sleep(tc.pause) {
					var n int
					began := time.Now()
					n, err = conn.Read(buffer)
					got, waited = append(got, buffer[:n]...), waited+time.Since(began)
				}
				if string(got) != strings.Join(tc.texts, "") || !errors.Is(err, io.ErrUnexpectedEOF) {
					t.Errorf("read %d bytes and then %v, want all of them and then the connection's error", len(got), err)
				}
				if waited != tc.wantWait {
					t.Errorf("the reads waited %s, want %s", waited, tc.wantWait)
				}
			})
		})
	}
}
