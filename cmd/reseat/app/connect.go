package app

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// connection is the flags that choose a cluster.
type connection struct {
	kubeconfig string
	context    string
}

func (c *connection) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.kubeconfig, "kubeconfig", "", "kubeconfig file (default: $KUBECONFIG, ~/.kube/config, then the pod's own ServiceAccount)")
	flags.StringVar(&c.context, "context", "", "kubeconfig context (default: the current one)")
}

func (c *connection) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	rules.MigrationRules, rules.WarnIfAllMissing = nil, false
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: c.context})
}

// config finds the cluster by kubectl's rules, and failing that from inside it.
func (c *connection) config() (*rest.Config, error) {
	loader := c.loader()
	raw, err := loader.RawConfig()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("the kubeconfig %s does not exist: check --kubeconfig", c.kubeconfig)
	case err != nil:
		return nil, fmt.Errorf("the kubeconfig can't be read: %w", err)
	}
	contexts := strings.Join(slices.Sorted(maps.Keys(raw.Contexts)), ", ")
	if c.context != "" && raw.Contexts[c.context] == nil {
		return nil, fmt.Errorf("the kubeconfig has no context %q: --context takes one of [%s]", c.context, contexts)
	}

	config, err := loader.ClientConfig()
	switch {
	case err == nil:
	case !clientcmd.IsEmptyConfig(err):
		return nil, fmt.Errorf("the kubeconfig can't be used: %w", err)
	case contexts != "":
		return nil, fmt.Errorf("the kubeconfig selects no cluster: pass --context with one of [%s]", contexts)
	case os.Getenv("KUBERNETES_SERVICE_HOST") != "":
		return nil, errors.New("this pod has no ServiceAccount token: set automountServiceAccountToken: true, or pass --kubeconfig")
	default:
		return nil, errors.New("found no kubeconfig that names a cluster: pass --kubeconfig, set KUBECONFIG, or run reseat in a pod")
	}
	// client-go's five a second would delay Events and the state behind a burst of moves.
	config.QPS, config.Burst = 50, 100
	config.UserAgent = "reseat"
	return config, nil
}

// namespace returns the context's namespace, as kubectl would use it.
func (c *connection) namespace() string {
	namespace, _, err := c.loader().Namespace()
	if err != nil {
		return metav1.NamespaceDefault // config reports what is wrong
	}
	return namespace
}
