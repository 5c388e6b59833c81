package app

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"reseat.dev/reseat/controller/planner"
)

// upstreamName is the name of the binary of kubernetes-sigs/descheduler.
const upstreamName = "descheduler"

// Upstream's flags for parts that reseat lacks. They are accepted so that an existing install starts.
var (
	idleSwitches = []string{
		"enable-http2", "disable-http2-serving", "permit-address-sharing", "permit-port-sharing", "log-json-split-stream", "log-text-split-stream",
	}
	idleFlags = []string{
		"cert-dir", "tls-cipher-suites", "tls-curve-preferences", "tls-min-version", "tls-sni-cert-key", "http2-max-streams-per-connection",
		"vmodule", "log-flush-frequency", "log-json-info-buffer-size", "log-text-info-buffer-size",
		"client-connection-qps", "client-connection-burst", "feature-gates",
	}
)

// newDropInCommand is the controller with upstream's flags and defaults, so that
// swapping the image of an existing install works.
func (p *program) newDropInCommand() *cobra.Command {
	r := p.newRunner()
	r.upstream = true
	cmd := p.withSubcommands(r.command())
	cmd.Use, cmd.Short = upstreamName, "reseat, standing in for kubernetes-sigs/descheduler"
	cmd.Long = `reseat, with the flags and defaults of kubernetes-sigs/descheduler. Every namespace
is eligible unless it is annotated reseat.dev/enabled: "false". Without
--descheduling-interval it makes one pass and exits. With it, it keeps running and
also reacts to each change in the cluster.`
	cmd.Example = "  descheduler --policy-config-file /policy-dir/policy.yaml --descheduling-interval 5m"

	flags := cmd.Flags()
	flags.StringVar(&r.connection.kubeconfig, "client-connection-kubeconfig", "", "kubeconfig file (default: the pod's own ServiceAccount)")
	flags.Lookup("kubeconfig").Usage = "the same as --client-connection-kubeconfig"
	flags.Lookup("policy-config-file").Usage = "policy file; required"
	flags.Lookup("descheduling-interval").Usage = "keep running, and make a full pass this often (default: one pass, then exit)"
	r.tuning.config.NamespaceMode, flags.Lookup("namespace-mode").DefValue = planner.OptOut, string(planner.OptOut)
	// The page's port is kube-scheduler's too, which matters to a pod on the host's network.
	r.page.address, flags.Lookup("status-address").DefValue = "", ""
	for _, name := range idleSwitches {
		flags.Bool(name, false, "accepted, with no effect")
	}
	for _, name := range idleFlags {
		flags.String(name, "", "accepted, with no effect")
	}
	cmd.PreRunE = func(*cobra.Command, []string) error { return r.adoptUpstream(flags) }
	return cmd
}

// adoptUpstream gives the parsed flags their upstream meaning.
func (r *runner) adoptUpstream(flags *pflag.FlagSet) error {
	config := &r.tuning.config
	config.Once = config.Once || config.Interval == 0
	switch {
	case r.policy.file == "" && r.policy.configMap == "" && r.policy.preset == "":
		return errors.New("--policy-config-file is required; under the name reseat, the program has a default policy")
	case r.election.enabled && config.Interval == 0:
		return errors.New("--leader-elect needs --descheduling-interval, since one pass has no leader")
	case r.connection.kubeconfig == "" && os.Getenv("KUBERNETES_SERVICE_HOST") == "":
		// With every namespace eligible, whichever cluster kubectl last used is too dangerous a guess.
		return fmt.Errorf("outside a pod, %s needs --client-connection-kubeconfig: it does not read $KUBECONFIG", upstreamName)
	}
	flags.Visit(func(flag *pflag.Flag) {
		if slices.Contains(idleSwitches, flag.Name) || slices.Contains(idleFlags, flag.Name) {
			r.idleFlags = append(r.idleFlags, "--"+flag.Name)
		}
	})
	return nil
}
