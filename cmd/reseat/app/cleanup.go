package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/internal/kube"
	"reseat.dev/reseat/internal/pin"
)

const cleanupTimeout = 5 * time.Minute

// cleanup removes what reseat has written to a cluster.
type cleanup struct {
	where                     installation
	leaseNamespace, leaseName string
	deployment                string
	leaderTimeout             time.Duration

	config *rest.Config
	client kube.Client
	store  *state.Store
}

// cleanupStep undoes one kind of write, and says in a line each what it did.
type cleanupStep func(context.Context) (done []string, err error)

func newCleanupCommand() *cobra.Command {
	var (
		conn connection
		c    cleanup
	)
	cmd := &cobra.Command{
		Use:   "cleanup",
		Short: "Undo temporary writes, and remove the Lease and the state",
		Long: `Remove what reseat has written to the cluster. Stop the controller first: removing
the state lifts a pause. While a leader renews the Lease, only scheduling gates are lifted.`,
		Example: "  reseat cleanup\n  reseat cleanup --state-namespace reseat",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if c.config, err = conn.config(); err != nil {
				return err
			}
			if c.client, err = kube.New(c.config); err != nil {
				return err
			}
			return c.run(cmd)
		},
	}
	conn.addFlags(cmd.Flags())
	c.where.addFlags(cmd.Flags())
	cmd.Flags().StringVar(&c.leaseName, "leader-elect-resource-name", defaultLease, "name of the Lease")
	cmd.Flags().StringVar(&c.leaseNamespace, "leader-elect-resource-namespace", "", "namespace of the Lease; empty means --state-namespace")
	cmd.Flags().StringVar(&c.deployment, "stop-deployment", "", "first scale this Deployment in --state-namespace to zero, and wait for its pods")
	cmd.Flags().DurationVar(&c.leaderTimeout, "timeout", 30*time.Second, "how long to wait for a leader to stop")
	return cmd
}

func (c *cleanup) run(cmd *cobra.Command) error {
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*c.leaderTimeout+cleanupTimeout)
	defer cancel()
	namespace, _, err := c.where.findOne(ctx, c.client)
	if err != nil {
		return err
	}
	c.store, c.leaseNamespace = state.NewStore(c.client.CoreV1(), namespace), cmp.Or(c.leaseNamespace, namespace)
	pins, err := pin.New(c.config, namespace)
	if err != nil {
		return err
	}
	// A gated pod is an outage, so it does not wait for the leader. A failure comes up again below.
	lifted, _ := pins.LiftGates(ctx)
	for _, line := range lifted {
		fmt.Fprintln(cmd.OutOrStdout(), line)
	}
	if c.deployment != "" {
		found, err := c.stopDeployment(ctx, namespace)
		if err != nil {
			return err
		}
		if found {
			cmd.PrintErrf("Stopped Deployment %s/%s.\n", namespace, c.deployment)
		} else {
			cmd.PrintErrf("There is no Deployment %s/%s to stop.\n", namespace, c.deployment)
		}
	}
	if err := c.awaitNoLeader(ctx, cmd); err != nil {
		return err
	}
	var (
		lines    []string
		failures []error
	)
	// A step that fails does not keep the others from running.
	for _, step := range []cleanupStep{pins.RemoveAll, pins.LiftGates, c.undoWrites, c.removeLease, c.removeState} {
		done, err := step(ctx)
		lines, failures = append(lines, done...), append(failures, err)
	}
	if len(lifted)+len(lines) == 0 && errors.Join(failures...) == nil {
		lines = []string{"Nothing to clean up."}
	}
	for _, line := range lines {
		_, err := fmt.Fprintln(cmd.OutOrStdout(), line)
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// awaitNoLeader waits until the Lease is gone, released, or unrenewed for its
// duration. Clocks differ, so its renewal time counts only when it is long past.
func (c *cleanup) awaitNoLeader(ctx context.Context, cmd *cobra.Command) error {
	const clockSkew = 10 * time.Minute
	var (
		last           coordinationv1.LeaseSpec
		since, started time.Time
	)
	return wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		lease, err := c.client.CoordinationV1().Leases(c.leaseNamespace).Get(ctx, c.leaseName, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return true, nil
		} else if err != nil {
			return false, fmt.Errorf("can't tell whether a controller is running: %w", err)
		}
		holder, renewed := ptr.Deref(lease.Spec.HolderIdentity, ""), lease.Spec.RenewTime
		duration := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
		if holder == "" || renewed == nil || time.Since(renewed.Time) > duration+clockSkew {
			return true, nil
		}
		if started.IsZero() {
			started = time.Now()
			cmd.PrintErrf("Waiting for the leader %q to stop.\n", holder)
		}
		if !renewed.Equal(last.RenewTime) {
			last, since = lease.Spec, time.Now()
		}
		if time.Since(since) > duration {
			return true, nil
		}
		if time.Since(started) > c.leaderTimeout {
			return false, fmt.Errorf("%q still holds Lease %s/%s: stop the controller first, or raise --timeout if it has just died", holder, c.leaseNamespace, c.leaseName)
		}
		return false, nil
	})
}

func (c *cleanup) removeLease(ctx context.Context) ([]string, error) {
	err := c.client.CoordinationV1().Leases(c.leaseNamespace).Delete(ctx, c.leaseName, metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("deleting the Lease: %w", err)
	}
	return []string{fmt.Sprintf("Deleted Lease %s/%s.", c.leaseNamespace, c.leaseName)}, nil
}

func (c *cleanup) removeState(ctx context.Context) ([]string, error) {
	if deleted, err := c.store.Delete(ctx); !deleted {
		return nil, err
	}
	return []string{fmt.Sprintf("Deleted %s.", c.store)}, nil
}
