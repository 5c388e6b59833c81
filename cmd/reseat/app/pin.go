package app

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"reseat.dev/reseat/internal/pin"
	"reseat.dev/reseat/watchers"
)

// pinServer is the flags for the webhook.
type pinServer struct {
	address, certDir string
}

func (s *pinServer) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.address, "pin-address", ":10260", "address at which --pin serves its webhook, over HTTPS at the path /pin")
	flags.StringVar(&s.certDir, "pin-cert-dir", "", "folder with the webhook's tls.crt and tls.key, which are reloaded when they change")
}

func (s *pinServer) validate() error {
	if _, _, err := net.SplitHostPort(s.address); err != nil {
		return fmt.Errorf("--pin-address is %q, and must be a host and port, such as :10260", s.address)
	}
	if s.certDir == "" {
		return errors.New("--pin needs --pin-cert-dir, a folder with the webhook's tls.crt and tls.key; the chart's pin: true sets all that up")
	}
	if _, err := pin.Certificate(s.certDir); err != nil {
		return fmt.Errorf("--pin-cert-dir %s: %w", s.certDir, err)
	}
	return nil
}

func (s *pinServer) serve(ctx context.Context, config *rest.Config, namespace string) (pinner *pin.Pinner, stop func(), err error) {
	if pinner, err = pin.New(config, namespace); err != nil {
		return nil, nil, err
	}
	// Setting the number, even to what it is, would stop Go from following a change of the CPU limit.
	if threads := threadsWithWebhook(os.Getenv("GOMAXPROCS"), runtime.GOMAXPROCS(0), runtime.NumCPU()); threads != runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(threads)
	}
	stop, err = pinner.Serve(ctx, s.address, s.certDir)
	return pinner, stop, err
}

// leastThreads is the GOMAXPROCS from which the garbage collector has a thread of its own. With fewer it borrows
// one for 10 ms or more at a time, and if the loop is busy too, a request waits that long.
const leastThreads = 4

// threadsWithWebhook yields to the variable GOMAXPROCS, and to a CPU limit that has lowered Go's default.
func threadsWithWebhook(variable string, threads, cpus int) int {
	if variable != "" || threads < cpus {
		return threads
	}
	return max(threads, leastThreads)
}

// pinRights are what --pin needs.
func pinRights(namespace string) []watchers.Permission {
	needs := []watchers.Permission{
		{Verb: "patch", Resource: "pods"}, {Verb: "patch", Resource: "pods/status"},
		{Verb: "create", Resource: "pods", Namespace: namespace}, {Verb: "delete", Resource: "pods", Namespace: namespace},
		{Verb: "create", Resource: "configmaps", Namespace: namespace},
	}
	for _, verb := range []string{"get", "list", "watch", "update"} {
		needs = append(needs, watchers.Permission{Verb: verb, Resource: "configmaps", Namespace: namespace, Name: pin.ConfigMap})
	}
	for i := range needs {
		needs[i].For = "--pin"
	}
	return needs
}
