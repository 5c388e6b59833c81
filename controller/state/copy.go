package state

import corev1 "k8s.io/api/core/v1"

// Of reads the state from a copy of the ConfigMap. Its errors are those of Store.Read.
func Of(object *corev1.ConfigMap) (State, error) { return decode(object.Data) }
