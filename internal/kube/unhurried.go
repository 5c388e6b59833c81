package kube

import (
	"context"
	"net"
	"time"
)

const (
	// readGap is far below the 250 ms for which changes are merged anyway.
	readGap = 10 * time.Millisecond
	// readSize takes what a busy server sends within readGap, in a few calls.
	readSize = 64 << 10
)

// Dial opens a connection.
type Dial = func(ctx context.Context, network, address string) (net.Conn, error)

// Unhurried makes connections that read in batches while the server keeps sending.
// Waking up for a message costs several times what decoding it does. The first after
// a pause is not delayed, and nor is a backlog.
func Unhurried(dial Dial) Dial {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		open, end := context.WithCancel(context.WithoutCancel(ctx))
		return &unhurriedConn{Conn: conn, buffer: make([]byte, readSize), closed: open.Done(), end: end}, nil
	}
}

// unhurriedConn takes one reader at a time, which TLS and HTTP see to.
type unhurriedConn struct {
	net.Conn
	buffer, unread []byte
	// err came with unread, and is returned after it.
	err error
	// drained is when a read last took all that had arrived, or zero if it left some.
	drained time.Time
	closed  <-chan struct{}
	end     context.CancelFunc
}

func (c *unhurriedConn) Close() error {
	c.end()
	return c.Conn.Close()
}

func (c *unhurriedConn) Read(into []byte) (n int, err error) {
	if len(c.unread) == 0 && c.err == nil {
		if wait := time.Until(c.drained.Add(readGap)); wait > 0 {
			select {
			case <-time.After(wait):
			case <-c.closed:
			}
		}
		n, c.err = c.Conn.Read(c.buffer)
		if c.unread, c.drained = c.buffer[:n], time.Now(); n == len(c.buffer) {
			c.drained = time.Time{}
		}
	}
	n = copy(into, c.unread)
	if c.unread = c.unread[n:]; len(c.unread) == 0 {
		err, c.err = c.err, nil
	}
	return n, err
}
