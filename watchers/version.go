package watchers

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"

	"reseat.dev/reseat/internal/kube"
)

// ServerMinor is Preflight for a command that only calls Load, and so needs no
// right to watch. An error is a whole message for the user.
func ServerMinor(ctx context.Context, config *rest.Config) (int, error) {
	config = rest.CopyConfig(config)
	config.Timeout = preflightWait
	c, err := authorizationclient.NewForConfig(config)
	if err != nil {
		return 0, fmt.Errorf("the kubeconfig can't be used: %w", err)
	}
	server, err := kube.WhileBusy(ctx, func() (*version.Version, error) { return serverVersion(ctx, c.RESTClient()) })
	if err != nil {
		return 0, diagnose(config.Host, err)
	}
	return int(server.Minor()), nil //nolint:gosec // a minor version is small
}
