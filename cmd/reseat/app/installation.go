package app

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/internal/kube"
)

const podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// defaultStateNamespace is where a controller keeps its state unless told otherwise.
func defaultStateNamespace() string {
	own, _ := os.ReadFile(podNamespaceFile) // absent outside a pod
	return cmp.Or(strings.TrimSpace(string(own)), metav1.NamespaceSystem)
}

// installation is the flag by which a command finds a controller's state.
type installation struct {
	namespace string
}

func (i *installation) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&i.namespace, "state-namespace", "", "namespace of the "+state.Name+" ConfigMap (default: wherever reseat is installed)")
}

// find returns the namespaces in which reseat is installed, or the one that the
// flag names. Failing both it returns the default, and guessed is true.
func (i *installation) find(ctx context.Context, client kube.Client) (namespaces []string, guessed bool, err error) {
	if i.namespace != "" {
		return []string{i.namespace}, false, nil
	}
	namespaces, err = state.Find(ctx, client.CoreV1())
	if err == nil && len(namespaces) == 0 {
		return []string{defaultStateNamespace()}, true, nil
	}
	return namespaces, false, err
}

// findOne is find, for a command that must not act on several installations. A pause that came before
// the install has left a ConfigMap in the default namespace. That is no installation, and is returned as stray.
func (i *installation) findOne(ctx context.Context, client kube.Client) (namespace string, stray state.Pause, err error) {
	namespaces, _, err := i.find(ctx, client)
	if err != nil {
		return "", stray, err
	}
	if at := slices.Index(namespaces, defaultStateNamespace()); at >= 0 && len(namespaces) > 1 {
		// Every controller that has run has published its policy.
		if found, err := state.NewStore(client.CoreV1(), namespaces[at]).Read(ctx); err == nil && found.Policy == "" && !found.TooLarge {
			namespaces, stray = slices.Delete(namespaces, at, at+1), found.Pause
		}
	}
	if len(namespaces) > 1 {
		return "", stray, fmt.Errorf("reseat has state in several namespaces: pass --state-namespace with one of [%s]", strings.Join(namespaces, ", "))
	}
	return namespaces[0], stray, nil
}

func (c *connection) clientset() (kube.Client, error) {
	config, err := c.config()
	if err != nil {
		return nil, err
	}
	return kube.New(config)
}
