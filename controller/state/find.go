package state

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"reseat.dev/reseat/internal/kube"
)

const nameLabel = "app.kubernetes.io/name"

// Find lists the namespaces in which a reseat keeps its state, or will once it has
// run: those with the ConfigMap, or with the ServiceAccount of an installation.
// It leaves out what the caller may not list.
func Find(ctx context.Context, client corev1client.CoreV1Interface) ([]string, error) {
	var namespaces []string
	states, err := client.ConfigMaps(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: kube.ByName(Name)})
	if err == nil {
		for i := range states.Items {
			namespaces = append(namespaces, states.Items[i].Namespace)
		}
	} else if !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("looking for ConfigMap %s: %w", Name, err)
	}
	accounts, err := client.ServiceAccounts(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: nameLabel + "=reseat"})
	if err == nil {
		for i := range accounts.Items {
			namespaces = append(namespaces, accounts.Items[i].Namespace)
		}
	} else if !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("looking for reseat's ServiceAccount: %w", err)
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces), nil
}
