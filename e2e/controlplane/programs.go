package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"reseat.dev/reseat/e2e/process"
)

var controllers = []string{
	"cronjob", "daemonset", "deployment", "disruption", "endpointslice", "garbagecollector", "job", "namespace",
	"nodelifecycle", "persistentvolume-binder", "replicaset", "resourcequota", "serviceaccount", "statefulset",
	"taint-eviction-controller",
}

// StartAPIServer starts the API server, on the same port each time, and waits until it is ready.
func (p *Plane) StartAPIServer(ctx context.Context) error {
	if err := os.WriteFile(p.path("audit.yaml"), []byte(auditPolicy), 0o600); err != nil {
		return err
	}
	err := p.run(ctx, apiServer, slices.Concat([]string{
		"--etcd-servers=http://" + p.etcd.Clients[0].Addr().String(),
		"--bind-address=" + p.address().String(),
		"--advertise-address=" + p.address().String(),
		"--secure-port=" + strconv.Itoa(p.port),
		"--tls-cert-file=" + p.path(certFile),
		"--tls-private-key-file=" + p.path(keyFile),
		"--token-auth-file=" + p.path(tokenFile),
		"--service-account-issuer=https://" + process.Loopback(p.port),
		"--service-account-key-file=" + p.path(keyFile),
		"--service-account-signing-key-file=" + p.path(keyFile),
		"--audit-policy-file=" + p.path("audit.yaml"),
		"--audit-log-path=" + p.path(auditFile),
		"--audit-log-maxsize=100000", // in MB: never rotated
		"--profiling=false",
	}, p.nodeArgsOfAPIServer(), p.options.APIServerArgs)...)
	if err != nil {
		return err
	}
	return p.await(ctx, apiServer, func(ctx context.Context) error {
		if err := p.Client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error(); err != nil {
			return err
		}
		// The built-in namespaces are made in the background, and this one last.
		_, err := p.Client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
		return err
	})
}

// StopAPIServer kills the API server, as a crash would. etcd keeps its data.
func (p *Plane) StopAPIServer() {
	if program, ok := p.programs[apiServer]; ok {
		program.Kill()
		delete(p.programs, apiServer)
	}
}

// SignalAPIServer sends the API server a signal: SIGSTOP makes it hang, and SIGCONT ends that.
func (p *Plane) SignalAPIServer(signal os.Signal) error {
	program, ok := p.programs[apiServer]
	if !ok {
		return fmt.Errorf("%s is stopped", apiServer)
	}
	return program.Signal(signal)
}

// SchedulerConfigFile returns the file that the scheduler was started with.
func (p *Plane) SchedulerConfigFile() string { return p.path("scheduler.yaml") }

// RestartScheduler replaces the scheduler by one with the given KubeSchedulerConfiguration, or the default if empty.
func (p *Plane) RestartScheduler(ctx context.Context, config string) error {
	if program, ok := p.programs[scheduler]; ok {
		program.Kill()
	}
	p.options.SchedulerConfig = config
	return p.startScheduler(ctx)
}

func (p *Plane) startScheduler(ctx context.Context) error {
	config := map[string]any{}
	if err := yaml.Unmarshal([]byte(cmp.Or(p.options.SchedulerConfig, "{}")), &config); err != nil {
		return fmt.Errorf("reading the scheduler's configuration: %w", err)
	}
	config["apiVersion"] = "kubescheduler.config.k8s.io/v1"
	config["kind"] = "KubeSchedulerConfiguration"
	config["clientConnection"] = map[string]any{"kubeconfig": p.Kubeconfig, "qps": 2000, "burst": 2000}
	config["leaderElection"] = map[string]any{"leaderElect": false}
	text, err := yaml.Marshal(config)
	if err != nil {
		return err
	}
	if err := os.WriteFile(p.SchedulerConfigFile(), text, 0o600); err != nil {
		return err
	}
	return p.run(ctx, scheduler,
		append([]string{"--config=" + p.SchedulerConfigFile(), "--secure-port=0"}, p.options.SchedulerArgs...)...)
}

func (p *Plane) startControllers(ctx context.Context) error {
	err := p.run(ctx, controllerManager, slices.Concat([]string{
		"--kubeconfig=" + p.Kubeconfig,
		"--leader-elect=false",
		"--secure-port=0",
		"--kube-api-qps=2000",
		"--kube-api-burst=2000",
		"--controllers=" + strings.Join(controllers, ","),
		"--node-eviction-rate=100",
		"--pvclaimbinder-sync-period=1s",
	}, p.nodeArgsOfControllers(), p.options.ControllerArgs)...)
	if err != nil {
		return err
	}
	// This account is the first sign that the controllers' caches have filled.
	return p.await(ctx, controllerManager, func(ctx context.Context) error {
		_, err := p.Client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}
