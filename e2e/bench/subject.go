package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"reseat.dev/reseat/e2e/process"
)

// A subject is a running program under measurement. All that is known of it comes from /proc and its log.
type subject struct {
	*process.Process
	log     string
	started time.Time
	// err is the first failure to read /proc.
	err error
}

func launch(log string, env []string, program string, args ...string) (*subject, error) {
	file, err := os.Create(log)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), file, file
	s := &subject{log: log, started: time.Now()}
	s.Process, err = process.Start(cmd)
	return s, err
}

// number returns a field of a file in /proc, counting from after a marker.
func (s *subject) number(file, marker string, field int) float64 {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", s.PID(), file))
	_, after, _ := strings.Cut(string(text), marker)
	var n float64
	if fields := strings.Fields(after); field < len(fields) {
		n, err = strconv.ParseFloat(fields[field], 64)
	} else {
		err = errors.Join(err, fmt.Errorf("the program has ended: see %s", s.log))
	}
	if s.err == nil {
		s.err = err
	}
	return n
}

// cpu returns the seconds used so far, in user and kernel mode.
func (s *subject) cpu() float64 {
	const user, system, ticksPerSecond = 11, 12, 100
	return (s.number("stat", ") ", user) + s.number("stat", ") ", system)) / ticksPerSecond
}

// peak returns the most that has been resident, in MiB.
func (s *subject) peak() float64 { return s.number("status", "VmHWM:", 0) / 1024 }

// logged returns the log, from an offset.
func (s *subject) logged(from int) []byte {
	log, err := os.ReadFile(s.log)
	if s.err == nil {
		s.err = err
	}
	return log[min(from, len(log)):]
}

func (s *subject) awaitLog(ctx context.Context, from int, text string) error {
	return until(ctx, patience, fmt.Sprintf("%q in %s", text, s.log), func() bool {
		return bytes.Contains(s.logged(from), []byte(text)) || s.State() != nil
	})
}

// quiet waits until a whole span has passed with less than 3% of a core used, and returns when that span began.
func (s *subject) quiet(ctx context.Context, span time.Duration) (since time.Time, err error) {
	since, used := time.Now(), s.cpu()
	err = until(ctx, patience, "the program to go quiet", func() bool {
		if now := s.cpu(); now-used > 0.03*span.Seconds() {
			since, used = time.Now(), now
		}
		return time.Since(since) >= span
	})
	return since, errors.Join(err, s.err)
}

// share returns the percentage of a core that was used during a call.
func (s *subject) share(during func() error) (float64, error) {
	began, used := time.Now(), s.cpu()
	err := during()
	return 100 * (s.cpu() - used) / time.Since(began).Seconds(), errors.Join(err, s.err)
}

const patience = 90 * time.Second

func until(ctx context.Context, limit time.Duration, what string, done func() bool) error {
	for deadline := time.Now().Add(limit); !done(); {
		if time.Now().After(deadline) {
			return fmt.Errorf("waited %v for %s", limit, what)
		}
		if err := pause(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
