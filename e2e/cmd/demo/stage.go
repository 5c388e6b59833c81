package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"

	"reseat.dev/reseat/e2e/bed"
)

// A stage stands in for a test, so that the demo runs on the same test bed as the scenarios.
type stage struct {
	ctx         context.Context
	interrupted func() bool
	cleanups    []func()
	aborted     bool
}

// perform runs act, then everything it left to clean up. It reports whether all of that ran to its end.
func perform(ctx context.Context, act func(bed.T)) bool {
	acting, cancel := context.WithCancel(ctx)
	s := &stage{ctx: acting, interrupted: func() bool { return ctx.Err() != nil }}
	isolate(func() { act(s) })
	cancel()
	for _, cleanup := range slices.Backward(s.cleanups) {
		isolate(cleanup)
	}
	return !s.aborted
}

// isolate gives f a goroutine of its own for Fatalf to end.
func isolate(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	<-done
}

func (s *stage) Helper()                  {}
func (s *stage) Context() context.Context { return s.ctx }
func (s *stage) Cleanup(f func())         { s.cleanups = append(s.cleanups, f) }
func (s *stage) Failed() bool             { return s.aborted && !s.interrupted() }

func (s *stage) Logf(format string, args ...any) {
	if !s.interrupted() {
		fmt.Fprintf(os.Stderr, "\n"+format+"\n", args...)
	}
}

func (s *stage) Fatalf(format string, args ...any) {
	s.Logf(format, args...)
	s.aborted = true
	runtime.Goexit()
}

func (s *stage) TempDir() string {
	dir, err := os.MkdirTemp("", "reseat-demo-")
	if err != nil {
		s.Fatalf("%v", err)
	}
	s.Cleanup(func() {
		if err := os.RemoveAll(dir); err != nil {
			s.Logf("%v", err)
		}
	})
	return dir
}
