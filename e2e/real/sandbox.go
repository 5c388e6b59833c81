//go:build real && linux

// Package real runs scenarios on nodes with the real kubelet, containerd and kube-proxy. All of it lives in namespaces
// with no route out, and ends with the process that made them. See docs/testing.md.
package real

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"reseat.dev/reseat/e2e/process"
	"reseat.dev/reseat/e2e/tools"
)

const (
	// sandboxEnv tells the test binary that it runs inside the sandbox, and describes that.
	sandboxEnv = "RESEAT_REAL_SANDBOX"
	// clustersAtOnce is what two cores carry without a live node missing its heartbeats.
	clustersAtOnce = "2"
)

// A sandbox is what the outer process has made ready for the scenarios, which can download nothing.
type sandbox struct {
	// Packages is the folder that the Debian packages are unpacked in, and Kubernetes the one that has the kubelet.
	Packages, Kubernetes string
	Images               []string
	Cgroups              cgroups
}

// inside is set in the process that runs the scenarios.
var inside sandbox

// Main runs the test binary again inside a sandbox, removes that however the run ends, and checks that the machine is
// as it was. Call it from TestMain.
func Main(m *testing.M) int {
	var err error
	if description := os.Getenv(sandboxEnv); description == "" {
		err = supervise()
	} else if err = enter(description); err == nil {
		return m.Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func supervise() (err error) {
	if os.Geteuid() != 0 {
		return errors.New("real nodes need root, to make namespaces and cgroups and to run containers: run make test-real as root")
	}
	// A second Ctrl-C, or a reader of the output that has gone, must not cut the clean-up short.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	dir, err := os.MkdirTemp("", "reseat-real-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	s, err := install(ctx, dir)
	if err != nil {
		return err
	}
	parents, err := findCgroups()
	if err != nil {
		return err
	}
	if parents.Unified() {
		fmt.Fprintln(os.Stderr, "This machine has cgroup v2. The real nodes are written for it, but have only ever run on v1.")
	}

	before, err := inspectMachine(parents)
	if err != nil {
		return err
	}
	if s.Cgroups, err = parents.child(filepath.Base(dir)); err == nil {
		err = errors.Join(s.run(ctx, dir), s.Cgroups.remove())
	}
	after, inspectErr := inspectMachine(parents)
	if inspectErr != nil {
		return errors.Join(err, inspectErr)
	}
	if diff := cmp.Diff(before, after); diff != "" {
		return errors.Join(err, fmt.Errorf("the machine changed during the run (-before +after):\n%s", diff))
	}
	fmt.Printf("The machine's %s are as they were.\n", after)
	return err
}

func install(ctx context.Context, dir string) (s sandbox, err error) {
	for _, program := range []string{"kube-apiserver", "helm", "kubectl"} {
		if _, err := tools.Find(ctx, program); err != nil {
			return s, err
		}
	}
	kubelet, err := tools.Find(ctx, "kubelet")
	if err != nil {
		return s, err
	}
	s.Kubernetes = filepath.Dir(kubelet)
	if s.Packages, err = tools.Unpack(ctx, "containerd", "runc", "containernetworking-plugins", "nftables", "iproute2"); err != nil {
		return s, err
	}
	s.Images, err = buildImages(ctx, dir)
	return s, err
}

// run makes the scenarios' process the PID 1 of a namespace. When that ends, the kernel ends every process under it,
// and their mounts and links go with them.
func (s sandbox) run(ctx context.Context, dir string) error {
	description, err := json.Marshal(s)
	if err != nil {
		return err
	}
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return strings.HasSuffix(strings.ToLower(name), "_proxy")
	})
	cmd.Env = append(cmd.Env, sandboxEnv+"="+string(description), "TMPDIR="+dir, "GOTMPDIR="+dir)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET, Unshareflags: syscall.CLONE_NEWNS}
	scenarios, err := process.Start(cmd)
	if err != nil {
		return fmt.Errorf("making namespaces, which takes CAP_SYS_ADMIN: %w", err)
	}
	select {
	case <-ctx.Done():
		scenarios.Kill()
		return errors.New("interrupted")
	case <-scenarios.Done():
	}
	if state := scenarios.State(); !state.Success() {
		return fmt.Errorf("the scenarios failed (%s)", state)
	}
	return nil
}

func enter(description string) error {
	if os.Getpid() != 1 {
		return fmt.Errorf("$%s is set, but this process is in no sandbox", sandboxEnv)
	}
	if err := json.Unmarshal([]byte(description), &inside); err != nil {
		return fmt.Errorf("reading $%s: %w", sandboxEnv, err)
	}
	if err := syscall.Mount("proc", "/proc", "proc", 0, ""); err != nil {
		return fmt.Errorf("mounting the sandbox's /proc: %w", err)
	}
	// The command line is parsed later, so -parallel still wins.
	return errors.Join(ip("link set lo up"), flag.Set("test.parallel", clustersAtOnce))
}

// environment is all that a node's programs get.
func (s sandbox) environment() []string {
	path := []string{s.Kubernetes}
	for _, root := range []string{s.Packages, "/"} {
		for _, dir := range []string{"usr/sbin", "usr/bin", "sbin", "bin"} {
			path = append(path, filepath.Join(root, dir))
		}
	}
	var libraries []string
	for _, pattern := range []string{"usr/lib/*-linux-gnu*", "lib/*-linux-gnu*"} {
		found, _ := filepath.Glob(filepath.Join(s.Packages, pattern)) // it fails only for a malformed pattern
		libraries = append(libraries, found...)
	}
	return []string{"PATH=" + strings.Join(path, ":"), "LD_LIBRARY_PATH=" + strings.Join(libraries, ":")}
}
