package bed

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// StateName is the ConfigMap in which reseat keeps its state.
const StateName = "reseat-state"

// StateData returns the keys of the state in a namespace, or nil if there is none.
func (c *Cluster) StateData(namespace string) map[string]string {
	c.t.Helper()
	object, err := c.Client.CoreV1().ConfigMaps(namespace).Get(c.t.Context(), StateName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	c.Must(err)
	return object.Data
}
