package bed

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"reseat.dev/reseat/e2e/process"
)

// BinaryEnv names a reseat binary to test in place of one built from this checkout.
const BinaryEnv = "RESEAT_BINARY"

// A Reseat is one run of the binary.
type Reseat struct {
	*Log // its standard error

	t       T
	process *process.Process
	stdout  *Log
}

// Start starts the controller, and waits until it has synced.
func (c *Cluster) Start(flags ...string) *Reseat {
	c.t.Helper()
	r := c.Launch(flags...)
	r.Await("Watching the cluster")
	return r
}

// Launch starts the controller and does not wait. It serves no ports unless the flags say so.
func (c *Cluster) Launch(flags ...string) *Reseat {
	c.t.Helper()
	return c.Command(append(LoopbackFlags(), flags...)...)
}

// LoopbackFlags keep the controller from listening anywhere, so that many can run at once.
func LoopbackFlags() []string {
	return []string{"--bind-address=127.0.0.1", "--secure-port=0", "--status-address="}
}

// Command starts reseat with just these arguments, and $KUBECONFIG naming the cluster.
func (c *Cluster) Command(args ...string) *Reseat {
	c.t.Helper()
	return Exec(c.t, Binary(c.t), []string{"KUBECONFIG=" + c.Plane.ReseatKubeconfig}, args...)
}

// Exec starts a program with an empty home folder and no environment but env, so that it can find no other cluster.
// The program is killed when the scenario ends, and its log is shown if the scenario failed.
func Exec(t T, program string, env []string, args ...string) *Reseat {
	t.Helper()
	r := &Reseat{Log: &Log{}, t: t, stdout: &Log{}}
	cmd := exec.Command(program, args...)
	cmd.Env = append([]string{"HOME=" + t.TempDir()}, env...)
	cmd.Stdout, cmd.Stderr = r.stdout, r.Log
	var err error
	r.process, err = process.Start(cmd)
	must(t, err)
	t.Cleanup(func() {
		r.process.Kill()
		if t.Failed() {
			t.Logf("%s %s\n%s%s", filepath.Base(program), strings.Join(args, " "), r.Log, r.stdout)
		}
	})
	return r
}

// Await waits for a line of the log that has all the parts, as Lines finds them.
func (r *Reseat) Await(parts ...string) Line {
	r.t.Helper()
	return r.AwaitLines(1, parts...)[0]
}

// AwaitLines waits for at least n such lines.
func (r *Reseat) AwaitLines(n int, parts ...string) []Line {
	r.t.Helper()
	what := fmt.Sprintf("%d log line(s) with %q", n, parts)
	await(r.t, what, func() bool {
		r.t.Helper()
		state := r.process.State()
		found := len(r.Lines(parts...)) >= n
		if !found && state != nil {
			r.t.Fatalf("reseat ended (%s) before %s", state, what)
		}
		return found
	})
	return r.Lines(parts...)
}

// Stdout returns what it has printed on standard output.
func (r *Reseat) Stdout() string { return r.stdout.String() }

// PID returns its process id.
func (r *Reseat) PID() int { return r.process.PID() }

// Running reports whether it has not ended.
func (r *Reseat) Running() bool { return r.process.State() == nil }

// Signal sends it a signal.
func (r *Reseat) Signal(signal os.Signal) {
	r.t.Helper()
	must(r.t, r.process.Signal(signal))
}

// Wait waits until it ends, and returns its exit code.
func (r *Reseat) Wait() int {
	r.t.Helper()
	await(r.t, "reseat to end", func() bool { return !r.Running() })
	return r.process.State().ExitCode()
}

// Succeeds waits until it ends, expects exit code 0, and returns its standard output.
func (r *Reseat) Succeeds() string {
	r.t.Helper()
	if code := r.Wait(); code != 0 {
		r.t.Fatalf("reseat ended with exit code %d, want 0", code)
	}
	return r.Stdout()
}

// Stop ends it with SIGTERM, and expects exit code 0.
func (r *Reseat) Stop() {
	r.t.Helper()
	r.Signal(syscall.SIGTERM)
	r.Succeeds()
}

// Kill ends it with no warning.
func (r *Reseat) Kill() { r.process.Kill() }

// File writes a file that lasts as long as the scenario, and returns its path.
func File(t T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// FreeAddress returns a loopback address for reseat to listen on.
func FreeAddress(t T) string {
	t.Helper()
	port, err := process.FreePort()
	must(t, err)
	return process.Loopback(port)
}

// Binary returns the path of reseat. The first call builds it.
func Binary(t T) string {
	t.Helper()
	path, err := build()
	must(t, err)
	return path
}

// Root returns the top folder of the checkout.
func Root(t T) string {
	t.Helper()
	dir, err := root()
	must(t, err)
	return dir
}

var root = sync.OnceValues(func() (string, error) {
	out, err := exec.CommandContext(context.Background(), "go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("finding the e2e module: %w", err)
	}
	return filepath.Dir(filepath.Dir(strings.TrimSpace(string(out)))), nil
})

var build = sync.OnceValues(func() (string, error) {
	if path := os.Getenv(BinaryEnv); path != "" {
		return filepath.Abs(path)
	}
	dir, err := root()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "bin", "reseat")
	if out, err := exec.CommandContext(context.Background(), "go", "build", "-C", dir, "-o", path, "./cmd/reseat").CombinedOutput(); err != nil {
		return "", fmt.Errorf("building reseat: %w\n%s", err, out)
	}
	return path, nil
})
