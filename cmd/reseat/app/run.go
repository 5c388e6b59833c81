package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/spf13/cobra"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"reseat.dev/reseat/controller"
	"reseat.dev/reseat/controller/evictor"
	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/controller/status"
	"reseat.dev/reseat/internal/kube"
	"reseat.dev/reseat/internal/placement"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/internal/telemetry"
	"reseat.dev/reseat/watchers"
)

// updateBuffer lets the watchers decode ahead while the loop decides.
const updateBuffer = 256

// runner is the controller's flags.
type runner struct {
	connection connection
	policy     policySource
	tuning     tuning
	election   election
	observing  observing
	logging    logging
	profiler   profiler
	page       statusPage
	pins       pinServer

	stateNamespace string
	timeout        time.Duration
	usageInterval  time.Duration

	// upstream is set under the name descheduler, and idleFlags are those of its flags that were passed to no effect.
	upstream  bool
	idleFlags []string
}

func (p *program) newRunner() *runner {
	return &runner{policy: policySource{catalog: p.catalog}, observing: observing{version: p.build().Version}}
}

func (p *program) newRunCommand() *cobra.Command { return p.newRunner().command() }

func (r *runner) command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the controller (the same as no command)",
		Long: "reseat watches nodes and pods, and moves a pod within seconds when it can predict that the move will help.\n" +
			"It touches only the namespaces that opt in:\n\n  " + controller.OptInCommand,
		Example: `  # See what it would do, and change nothing
  reseat --dry-run

  # Rebalance now, then exit
  reseat --once

  # Run with a policy of your own
  reseat --policy-config-file policy.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, err := r.logging.start(cmd.Context(), cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			if err := r.start(ctx, cmd.OutOrStdout()); ctx.Err() == nil {
				return err
			}
			return nil // told to stop, at whatever point
		},
	}
	flags := cmd.Flags()
	r.connection.addFlags(flags)
	r.policy.addFlags(flags)
	r.tuning.addFlags(flags)
	r.election.addFlags(flags, r.upstream)
	r.observing.addFlags(flags)
	r.logging.addFlags(flags)
	r.profiler.addFlags(flags)
	r.page.addFlags(flags)
	r.pins.addFlags(flags)
	flags.BoolVar(&r.tuning.config.DryRun, "dry-run", false, "report the moves, and write nothing")
	flags.BoolVar(&r.tuning.config.Once, "once", false, "move until nothing more can, await the replacements, print a summary and exit")
	flags.DurationVar(&r.timeout, "timeout", 10*time.Minute, "the longest that --once may take")
	flags.DurationVar(&r.usageInterval, "usage-interval", watchers.DefaultUsageInterval, "how often to ask for measured usage, if the policy reads it")
	flags.StringVar(&r.stateNamespace, "state-namespace", "", "namespace of the "+state.Name+" ConfigMap (default: the pod's own, else kube-system)")
	return cmd
}

// prepare finds every mistake that needs no API server.
func (r *runner) prepare(ctx context.Context) (controller.Options, error) {
	var options controller.Options
	if err := errors.Join(r.tuning.validate(), r.election.validate(), r.policy.validate()); err != nil {
		return options, err
	}
	if r.tuning.config.Pin && !r.tuning.config.DryRun {
		if err := r.pins.validate(); err != nil {
			return options, err
		}
	}
	if r.timeout <= 0 {
		return options, fmt.Errorf("--timeout is %s, and must be above 0", r.timeout)
	}
	if r.usageInterval < 100*time.Millisecond || r.usageInterval > time.Minute {
		return options, fmt.Errorf("--usage-interval is %s, and must be from 100ms to 1m", r.usageInterval)
	}
	scheduler, warnings, err := r.tuning.loadScheduler()
	if err != nil {
		return options, err
	}
	for _, warning := range warnings {
		klog.FromContext(ctx).Info("Scheduler configuration: " + warning)
	}
	options.Config, options.SettleTime = r.tuning.config, r.tuning.settleTime
	options.Published = state.State{SchedulerConfig: scheduler, Flags: r.tuning.values()}
	if !r.policy.awaitsServer() {
		err = r.loadPolicy(ctx, nil, &options)
	}
	return options, err
}

func (r *runner) loadPolicy(ctx context.Context, client corev1client.ConfigMapsGetter, options *controller.Options) (err error) {
	if options.Policy, err = r.policy.load(ctx, client); err != nil {
		return err
	}
	plain, err := policy.Marshal(options.Policy, r.policy.catalog)
	options.Published.Policy = string(plain)
	return err
}

// start runs the controller, and runs it afresh whenever the policy turns dryRun on or off.
func (r *runner) start(ctx context.Context, out io.Writer) error {
	if len(r.idleFlags) > 0 {
		klog.FromContext(ctx).Info("Some flags have no effect in reseat", "flags", strings.Join(r.idleFlags, " "))
	}
	respectMemoryLimit(ctx, memlimit.FromCgroup)
	if err := r.profiler.start(ctx); err != nil {
		return err
	}
	for {
		if err := r.run(ctx, out); !errors.Is(err, controller.ErrDryRunChanged) || ctx.Err() != nil {
			return err
		}
		klog.FromContext(ctx).Info("Starting afresh, because the policy's dryRun has changed")
	}
}

func (r *runner) run(ctx context.Context, out io.Writer) error {
	options, err := r.prepare(ctx)
	if err != nil {
		return err
	}
	dryRun := options.DryRun || options.Policy != nil && options.Policy.DryRun
	r.stateNamespace = cmp.Or(r.stateNamespace, defaultStateNamespace())
	config, err := r.connection.config()
	if err != nil {
		return err
	}
	client, err := kube.New(config)
	if err != nil {
		return err
	}
	if options.Recorder, err = r.observing.recorder(ctx, telemetry.Options{Client: client, DryRun: dryRun, Upstream: r.upstream}); err != nil {
		return err
	}
	defer options.Recorder.Close()

	// Probes are answered from now on, although the API server may be long in coming.
	var running atomic.Pointer[controller.Controller]
	stopServing, err := r.observing.serve(ctx, options.Recorder, probesOf(&running))
	if err != nil {
		return err
	}
	defer stopServing()
	stopPage, err := r.page.serve(ctx, &running)
	if err != nil {
		return err
	}
	defer stopPage()

	if options.ServerMinor, err = r.awaitServer(ctx, config, dryRun); err != nil {
		return err
	}
	if warning := placement.VersionWarning(options.ServerMinor); warning != "" {
		klog.FromContext(ctx).Info("The cluster is newer than reseat", "detail", warning)
	}
	if r.policy.awaitsServer() {
		if err := r.loadPolicy(ctx, client.CoreV1(), &options); err != nil {
			return err
		}
		if options.Policy.DryRun && !dryRun {
			return controller.ErrDryRunChanged
		}
	}
	if options.Pin && !dryRun {
		pinner, stop, err := r.pins.serve(ctx, config, r.stateNamespace)
		if err != nil {
			return err
		}
		defer stop()
		options.Pinner = pinner
	}
	writer, err := evictor.New(config)
	if err != nil {
		return err
	}
	options.Evictor, options.Writer, options.Installation = writer, writer, r.stateNamespace
	if options.Sampler, err = watchers.NewSampler(config, r.usageInterval); err != nil {
		return err
	}
	options.Store = state.NewStore(kube.WithoutEcho(client.CoreV1()), r.stateNamespace)
	running.Store(controller.New(options))
	return r.control(ctx, config, running.Load(), dryRun, out)
}

func probesOf(running *atomic.Pointer[controller.Controller]) status.Probes {
	return status.Probes{
		Ready: func() bool { return running.Load() != nil && running.Load().Ready() },
		Live: func() error {
			if running.Load() == nil {
				return nil
			}
			return running.Load().Live()
		},
	}
}

// awaitServer checks the server and reseat's rights. After a power cut reseat may
// be up first, so the controller waits for a server that is away.
func (r *runner) awaitServer(ctx context.Context, config *rest.Config, dryRun bool) (serverMinor int, err error) {
	needs := r.policy.needs()
	if !dryRun {
		needs = append(needs, watchers.Permission{Verb: "create", Resource: "pods/eviction"})
		needs = append(needs, writeRights(&r.tuning.config, r.stateNamespace)...)
	}
	for told := false; ; told = true {
		serverMinor, err = watchers.Preflight(ctx, config, needs...)
		if r.tuning.config.Once || !errors.Is(err, watchers.ErrUnreachable) {
			return serverMinor, err
		}
		if !told {
			klog.FromContext(ctx).Error(err, "Waiting for the API server")
		}
		select {
		case <-ctx.Done():
			return 0, ctx.Err()
		case <-time.After(time.Second):
		}
	}
}

// control runs the watchers and the loop, and lets the loop lead when it may.
func (r *runner) control(ctx context.Context, config *rest.Config, c *controller.Controller, dryRun bool, out io.Writer) error {
	watch, err := watchers.New(config)
	if err != nil {
		return err
	}
	leadCtx, stopLeading := context.WithCancel(ctx)
	defer stopLeading()
	if r.tuning.config.Once {
		defer time.AfterFunc(r.timeout, stopLeading).Stop()
	}

	// The loop outlives the signal, to hear the last answers and save the state.
	loopCtx, stopLoop := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	var watchErr, policyErr error
	updates := make(chan watchers.Update, updateBuffer)
	background.Go(func() { c.Run(loopCtx, updates) })
	background.Go(func() { collectSoonerOnceSynced(loopCtx, c.Ready) })
	background.Go(func() {
		defer stopLeading()
		watchErr = watch.Run(loopCtx, updates)
	})

	if r.policy.source != nil {
		background.Go(func() {
			if policyErr = c.FollowPolicy(leadCtx, r.policy.source, &r.policy.text); policyErr != nil {
				stopLeading()
			}
		})
	}

	election := r.election
	election.enabled = election.enabled && !dryRun
	err = election.run(leadCtx, config, r.stateNamespace, c)
	summary, synced := c.Summary(), c.Ready()
	stopLeading()
	stopLoop()
	background.Wait()
	switch {
	case err != nil || watchErr != nil || policyErr != nil || !r.tuning.config.Once:
		return errors.Join(watchErr, err, policyErr)
	case !synced:
		return fmt.Errorf("the cluster could not be read within %s: raise --timeout", r.timeout)
	}
	printSummary(out, &summary)
	return nil
}
