package app

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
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
	// overrides are kubectl's other flags.
	overrides      clientcmd.ConfigOverrides
	requestTimeout string
}

func (c *connection) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.kubeconfig, "kubeconfig", "", "kubeconfig file (default: $KUBECONFIG, ~/.kube/config, then the pod's own ServiceAccount)")
	flags.StringVar(&c.context, "context", "", "kubeconfig context (default: the current one)")

	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	// No supported API server takes a password, and the commands that take a namespace give it their own meaning.
	none := clientcmd.FlagInfo{}
	names.AuthOverrideFlags.Username, names.AuthOverrideFlags.Password, names.ContextOverrideFlags.Namespace = none, none, none
	clientcmd.BindAuthInfoFlags(&c.overrides.AuthInfo, flags, names.AuthOverrideFlags)
	clientcmd.BindClusterFlags(&c.overrides.ClusterInfo, flags, names.ClusterOverrideFlags)
	clientcmd.BindContextFlags(&c.overrides.Context, flags, names.ContextOverrideFlags)
	names.Timeout.Description = "how long one request to the API server may take, such as 30s; 0 sets no limit, and a watch never has one"
	names.Timeout.BindStringFlag(flags, &c.requestTimeout)
}

func (c *connection) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	rules.MigrationRules, rules.WarnIfAllMissing = nil, false
	overrides := c.overrides
	overrides.CurrentContext = c.context
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &overrides)
}

// config finds the cluster by kubectl's rules, and failing that from inside it.
func (c *connection) config() (*rest.Config, error) {
	if user := &c.overrides.AuthInfo; user.Impersonate == "" && (user.ImpersonateUID != "" || len(user.ImpersonateGroups) > 0) {
		return nil, errors.New("--as-group and --as-uid need --as")
	}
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
	// client-go's five a second would delay the state behind a burst of moves.
	config.QPS, config.Burst = 50, 100
	config.UserAgent = "reseat"
	return config, c.override(config)
}

// override applies the flags that clientcmd would pass over. In a pod it ignores
// --as and a client certificate, and it prefers a kubeconfig's token file to --token.
func (c *connection) override(config *rest.Config) error {
	user := &c.overrides.AuthInfo
	if user.Impersonate != "" && config.Impersonate.UserName == "" {
		config.Impersonate = rest.ImpersonationConfig{UserName: user.Impersonate, UID: user.ImpersonateUID, Groups: user.ImpersonateGroups}
	}
	config.CertFile, config.KeyFile = cmp.Or(config.CertFile, user.ClientCertificate), cmp.Or(config.KeyFile, user.ClientKey)
	if user.Token != "" {
		config.BearerTokenFile = ""
	}
	limit, err := clientcmd.ParseTimeout(cmp.Or(c.requestTimeout, "0"))
	if err != nil || limit < 0 {
		return fmt.Errorf("--request-timeout is %q, and must be 0 or a duration such as 30s", c.requestTimeout)
	}
	if limit > 0 {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return timeLimit{next, limit} })
	}
	return nil
}

// namespace returns the context's namespace, as kubectl would use it.
func (c *connection) namespace() string {
	namespace, _, err := c.loader().Namespace()
	if err != nil {
		return metav1.NamespaceDefault // config reports what is wrong
	}
	return namespace
}
