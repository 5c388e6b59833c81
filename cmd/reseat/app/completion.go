package app

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"

	"reseat.dev/reseat/cmd/reseat/terminal"
	"reseat.dev/reseat/internal/cluster"
)

// completionWait is as long as a shell may hang on Tab.
const completionWait = 3 * time.Second

// completeNames offers the names that begin with what has been typed.
func completeNames(list func(*cobra.Command) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		names, err := list(cmd)
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) || terminal.Clean(name) != name })
		slices.Sort(names)
		return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
	}
}

// names lists the cluster's nodes, namespaces or pods.
func (c *connection) names(ctx context.Context, kind cluster.Kind, namespace string) ([]string, error) {
	config, err := c.config()
	if err != nil {
		return nil, err
	}
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, completionWait)
	defer cancel()
	resource := corev1.SchemeGroupVersion.WithResource(strings.ToLower(string(kind)) + "s")
	list, err := client.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	names := make([]string, len(list.Items))
	for i := range list.Items {
		names[i] = list.Items[i].Name
	}
	return names, nil
}
