package controlplane

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ServeAPI has the API server pass a group's requests on to a handler on loopback, and returns once it does.
// The group stays registered after stop, until the plane is wiped.
func (p *Plane) ServeAPI(ctx context.Context, group schema.GroupVersion, handler http.Handler) (stop func(), err error) {
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2 = true
	server.StartTLS()
	defer func() {
		if err != nil {
			server.Close()
		}
	}()
	host, port, err := net.SplitHostPort(server.Listener.Addr().String())
	if err != nil {
		return nil, err
	}
	service, err := p.Client.CoreV1().Services(metav1.NamespaceSystem).Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{GenerateName: strings.ReplaceAll(group.Group, ".", "-") + "-"},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: host},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	client := p.Client.Discovery().RESTClient()
	err = client.Post().AbsPath("/apis/apiregistration.k8s.io/v1/apiservices").SetHeader("Content-Type", "application/json").Body(fmt.Appendf(nil, `{
		"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": %q},
		"spec": {
			"group": %q, "version": %q, "groupPriorityMinimum": 100, "versionPriority": 100,
			"insecureSkipTLSVerify": true, "service": {"namespace": %q, "name": %q, "port": %s}
		}}`, group.Version+"."+group.Group, group.Group, group.Version, service.Namespace, service.Name, port)).Do(ctx).Error()
	if err != nil {
		return nil, err
	}
	return server.Close, p.await(ctx, group.String(), func(ctx context.Context) error {
		return client.Get().AbsPath("/apis", group.Group, group.Version).Do(ctx).Error()
	})
}
