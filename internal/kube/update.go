package kube

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// acceptMetadata asks for an object's metadata alone. A server that can't do that sends the whole object.
const acceptMetadata = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"

// WithoutEcho returns ConfigMap clients whose Update does not have the server send the data back.
// What it returns shares the data that it was given.
func WithoutEcho(core corev1client.CoreV1Interface) corev1client.ConfigMapsGetter {
	return withoutEcho{core}
}

type withoutEcho struct{ core corev1client.CoreV1Interface }

func (w withoutEcho) ConfigMaps(namespace string) corev1client.ConfigMapInterface {
	return configMapsWithoutEcho{w.core.ConfigMaps(namespace), w.core.RESTClient(), namespace}
}

type configMapsWithoutEcho struct {
	corev1client.ConfigMapInterface
	rest      rest.Interface
	namespace string
}

func (c configMapsWithoutEcho) Update(ctx context.Context, object *corev1.ConfigMap, options metav1.UpdateOptions) (*corev1.ConfigMap, error) {
	result := c.rest.Put().UseProtobufAsDefault().SetHeader("Accept", acceptMetadata).
		Namespace(c.namespace).Resource("configmaps").Name(object.Name).VersionedParams(&options, scheme.ParameterCodec).Body(object).Do(ctx)
	// Unlike Raw, Error gives the server's own account of a refusal.
	if err := result.Error(); err != nil {
		return nil, err
	}
	body, _ := result.Raw()
	var answer metav1.PartialObjectMetadata
	if err := json.Unmarshal(body, &answer); err != nil {
		return nil, err
	}
	written := *object
	written.ObjectMeta = answer.ObjectMeta
	return &written, nil
}
