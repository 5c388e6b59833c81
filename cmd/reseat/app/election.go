package app

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"reseat.dev/reseat/controller"
)

const defaultLease = "reseat"

// election is the flags for leader election.
type election struct {
	enabled bool
	lock    string
	options controller.ElectionOptions
}

// addFlags gives the flags upstream's defaults if asked, so that an old and a new
// pod of one Deployment contend for the same Lease.
func (e *election) addFlags(flags *pflag.FlagSet, upstream bool) {
	usual := controller.ElectionOptions{Name: defaultLease, LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second}
	if upstream {
		usual = controller.ElectionOptions{
			Namespace: metav1.NamespaceSystem, Name: "descheduler",
			LeaseDuration: 137 * time.Second, RenewDeadline: 107 * time.Second, RetryPeriod: 26 * time.Second,
		}
	}
	flags.BoolVar(&e.enabled, "leader-elect", false, "evict only while holding a Lease, so that several replicas can run")
	flags.DurationVar(&e.options.LeaseDuration, "leader-elect-lease-duration", usual.LeaseDuration, "how long a standby waits for a silent leader")
	flags.DurationVar(&e.options.RenewDeadline, "leader-elect-renew-deadline", usual.RenewDeadline, "how long a leader goes on after its last renewal")
	flags.DurationVar(&e.options.RetryPeriod, "leader-elect-retry-period", usual.RetryPeriod, "time between tries to take or renew the Lease")
	flags.StringVar(&e.lock, "leader-elect-resource-lock", resourcelock.LeasesResourceLock, "kind of lock: only leases")
	flags.StringVar(&e.options.Name, "leader-elect-resource-name", usual.Name, "name of the Lease")
	flags.StringVar(&e.options.Namespace, "leader-elect-resource-namespace", usual.Namespace, "namespace of the Lease; empty means --state-namespace")
}

// validate lets a mistake be reported before anything starts.
func (e *election) validate() error {
	if !e.enabled {
		return nil
	}
	if e.lock != resourcelock.LeasesResourceLock {
		return fmt.Errorf("--leader-elect-resource-lock is %q, and must be leases", e.lock)
	}
	if problems := validation.IsDNS1123Subdomain(e.options.Name); len(problems) > 0 {
		return fmt.Errorf("--leader-elect-resource-name is %q: %s", e.options.Name, strings.Join(problems, "; "))
	}
	if err := e.options.Validate(); err != nil {
		return fmt.Errorf("--leader-elect-*: %w", err)
	}
	return nil
}

// run has the controller lead for each term. Without an election that is once, with a nil Term.
func (e *election) run(ctx context.Context, config *rest.Config, stateNamespace string, c *controller.Controller) error {
	if !e.enabled {
		return c.Lead(ctx, nil)
	}
	client, err := coordinationclient.NewForConfig(config)
	if err != nil {
		return fmt.Errorf("making the Lease's client: %w", err)
	}
	host, _ := os.Hostname() // the UUID alone tells processes apart
	options := e.options
	options.Namespace, options.Identity = cmp.Or(options.Namespace, stateNamespace), host+"_"+string(uuid.NewUUID())
	return c.Elect(ctx, client, options)
}
