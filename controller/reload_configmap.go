package controller

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/klog/v2"

	"reseat.dev/reseat/internal/kube"
)

const (
	configMapReadTimeout = time.Minute
	configMapRetryDelay  = 2 * time.Second
	// configMapOutageGap separates outages, each of which gets one line in the log.
	configMapOutageGap = time.Minute
)

var errNoConfigMap = errors.New("there is no such ConfigMap")

// PolicyConfigMap is the PolicySource of a ConfigMap. It needs list and watch on that one name.
type PolicyConfigMap struct {
	Client corev1client.ConfigMapsGetter
	types.NamespacedName
}

// Read implements PolicySource.
func (m PolicyConfigMap) Read(ctx context.Context) PolicyText {
	ctx, cancel := context.WithTimeout(ctx, configMapReadTimeout)
	defer cancel()
	object, _, err := m.object().Read(ctx)
	if err != nil {
		return PolicyText{name: m.String(), err: err}
	}
	return m.textOf(object)
}

// Watch implements PolicySource. An API server that is away is no change to the policy.
func (m PolicyConfigMap) Watch(ctx context.Context, report func(PolicyText)) {
	var lastFailure time.Time
	m.object().Follow(ctx, configMapRetryDelay, func(object *corev1.ConfigMap) { report(m.textOf(object)) }, func(err error) {
		if time.Since(lastFailure) > configMapOutageGap {
			klog.FromContext(ctx).Info("Can't follow the policy's ConfigMap; trying again until it works", "configMap", m.String(), "err", err)
		}
		lastFailure = time.Now()
	})
}

func (m PolicyConfigMap) object() kube.Object[corev1.ConfigMap] {
	return kube.ConfigMap(m.Client.ConfigMaps(m.Namespace), m.Name)
}

func (m PolicyConfigMap) textOf(object *corev1.ConfigMap) PolicyText {
	if object == nil {
		return PolicyText{name: m.String(), err: errNoConfigMap}
	}
	return PolicyText{name: m.String(), data: object.Data}
}
