package controller

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/klog/v2"
)

const (
	// configMapRetryTime stands in for a reflector's back-off, which grows to a minute.
	configMapRetryTime = 2 * time.Second
	// configMapWatchSpan bounds how long a connection that died in silence can hide an edit.
	configMapWatchSpan = time.Minute
)

var errNoConfigMap = errors.New("there is no such ConfigMap")

// PolicyConfigMap is the PolicySource of a ConfigMap. It needs list and watch on that one name.
type PolicyConfigMap struct {
	Client corev1client.ConfigMapsGetter
	types.NamespacedName
}

// Read implements PolicySource.
func (m PolicyConfigMap) Read(ctx context.Context) PolicyText {
	ctx, cancel := context.WithTimeout(ctx, configMapWatchSpan)
	defer cancel()
	text, _, err := m.list(ctx)
	if err != nil {
		return PolicyText{name: m.String(), err: err}
	}
	return text
}

// Watch implements PolicySource. An API server that is away is no change to the policy.
func (m PolicyConfigMap) Watch(ctx context.Context, report func(PolicyText)) {
	complained := false
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		err := m.follow(ctx, report)
		if err != nil && !complained && ctx.Err() == nil {
			klog.FromContext(ctx).Info("Can't follow the policy's ConfigMap; trying again until it works", "configMap", m.String(), "err", err)
		}
		complained = err != nil
	}, configMapRetryTime)
}

// follow reports the ConfigMap, and its edits for as long as one watch lasts.
func (m PolicyConfigMap) follow(ctx context.Context, report func(PolicyText)) error {
	ctx, cancel := context.WithTimeout(ctx, configMapWatchSpan)
	defer cancel()
	text, version, err := m.list(ctx)
	if err != nil {
		return err
	}
	report(text)
	edits, err := m.Client.ConfigMaps(m.Namespace).Watch(ctx, m.options(version))
	if err != nil {
		return err
	}
	defer edits.Stop()
	for edit := range edits.ResultChan() {
		object, ok := edit.Object.(*corev1.ConfigMap)
		switch {
		case !ok: // the watch has expired, and the next list makes up for it
			return nil
		case edit.Type == watch.Deleted:
			report(PolicyText{name: m.String(), err: errNoConfigMap})
		default:
			report(PolicyText{name: m.String(), data: object.Data})
		}
	}
	return nil
}

func (m PolicyConfigMap) list(ctx context.Context) (text PolicyText, version string, err error) {
	list, err := m.Client.ConfigMaps(m.Namespace).List(ctx, m.options(""))
	if err != nil {
		return text, "", err
	}
	text = PolicyText{name: m.String(), err: errNoConfigMap}
	if len(list.Items) > 0 {
		text.data, text.err = list.Items[0].Data, nil
	}
	return text, list.ResourceVersion, nil
}

func (m PolicyConfigMap) options(version string) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, m.Name).String(), ResourceVersion: version}
}
