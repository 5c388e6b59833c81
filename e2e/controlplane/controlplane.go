// Package controlplane runs the real kube-apiserver, kube-scheduler and kube-controller-manager on an embedded etcd,
// all on loopback unless real nodes must reach the API server.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"reseat.dev/reseat/e2e/process"
	"reseat.dev/reseat/e2e/tools"
)

const (
	apiServer         = "kube-apiserver"
	scheduler         = "kube-scheduler"
	controllerManager = "kube-controller-manager"
)

// Options change a control plane from the one that most scenarios share.
type Options struct {
	// NoScheduler and NoControllers leave out kube-scheduler and kube-controller-manager.
	NoScheduler, NoControllers bool
	// SchedulerConfig is a KubeSchedulerConfiguration in YAML. Its connection and leader election are filled in.
	SchedulerConfig string
	// APIServerArgs, SchedulerArgs and ControllerArgs follow the usual flags, and so override them.
	APIServerArgs, SchedulerArgs, ControllerArgs []string
	// RealNodes is nil where the kubelets are simulated.
	RealNodes *RealNodes
	// Seed writes straight into etcd before the API server starts.
	Seed func(context.Context, clientv3.KV) error
	// Progress is told of each step as it begins.
	Progress func(step string)
}

// A Plane is a running control plane.
type Plane struct {
	// Config and Client reach it as an administrator, with no client-side rate limit.
	Config *rest.Config
	Client kubernetes.Interface
	// Kubeconfig is the administrator's file. Its requests are not audited.
	Kubeconfig string
	// ReseatKubeconfig has the same rights, for a user whose requests Requests reports.
	ReseatKubeconfig string

	options  Options
	dir      string
	port     int
	etcd     *embed.Etcd
	store    *clientv3.Client
	programs map[string]*process.Process
}

// Start brings up a control plane, and returns once its API server is ready. It installs the programs if need be.
func Start(ctx context.Context, options Options) (*Plane, error) {
	dir, err := os.MkdirTemp("", "reseat-cluster-")
	if err != nil {
		return nil, err
	}
	p := &Plane{options: options, dir: dir, programs: map[string]*process.Process{}}
	for _, step := range []struct {
		name string
		skip bool
		run  func(context.Context) error
	}{
		{"Writing keys and kubeconfigs", false, p.writeCredentials},
		{"Starting etcd", false, p.startEtcd},
		{"Starting " + apiServer, false, p.StartAPIServer},
		{"Starting " + scheduler, options.NoScheduler, p.startScheduler},
		{"Starting " + controllerManager, options.NoControllers, p.startControllers},
	} {
		if step.skip {
			continue
		}
		if options.Progress != nil {
			options.Progress(step.name)
		}
		if err := step.run(ctx); err != nil {
			return nil, errors.Join(err, p.Stop())
		}
	}
	return p, nil
}

// Stop ends every program and removes the control plane's files.
func (p *Plane) Stop() error {
	for _, program := range p.programs {
		program.Kill()
	}
	if p.etcd != nil {
		p.etcd.Close()
	}
	return os.RemoveAll(p.dir)
}

// Err reports a program that has ended by itself, with the end of its log.
func (p *Plane) Err() error {
	for name, program := range p.programs {
		if state := program.State(); state != nil {
			return fmt.Errorf("%s ended (%s):\n%s", name, state, p.logTail(name))
		}
	}
	return nil
}

// LogFile returns the file that one of the three programs logs to.
func (p *Plane) LogFile(program string) string { return p.path(program + ".log") }

func (p *Plane) path(name string) string { return filepath.Join(p.dir, name) }

func (p *Plane) run(ctx context.Context, name string, args ...string) error {
	path, err := tools.Find(ctx, name)
	if err != nil {
		return err
	}
	log, err := os.OpenFile(p.LogFile(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(path, args...)
	cmd.Stdout, cmd.Stderr = log, log
	if p.options.Seed == nil {
		// A small cluster can afford to trade memory for the CPU that the tests are short of.
		cmd.Env = append(os.Environ(), "GOGC=300")
	}
	program, err := process.Start(cmd)
	if err != nil {
		return err
	}
	p.programs[name] = program
	return nil
}

func (p *Plane) logTail(name string) string {
	log, err := os.ReadFile(p.LogFile(name))
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return strings.Join(lines[max(0, len(lines)-15):], "\n")
}

// await polls check until it succeeds. It gives up early if a program ends.
func (p *Plane) await(ctx context.Context, what string, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute) // a seeded etcd takes minutes to load
	defer cancel()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if err := p.Err(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", what, errors.Join(ctx.Err(), err))
		case <-time.After(100 * time.Millisecond):
		}
	}
}
