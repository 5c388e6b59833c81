// Package kube has typed clients for the few API groups that reseat calls, and
// runs client-go's informers with reseat's own retry rules.
//
// client-go's whole clientset would add the code of fifty more groups to the
// binary, and a resident program's own code is most of its memory in a small cluster.
package kube

import (
	"errors"

	authenticationv1 "k8s.io/client-go/kubernetes/typed/authentication/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	eventsv1 "k8s.io/client-go/kubernetes/typed/events/v1"
	"k8s.io/client-go/rest"
)

// Client is the part of kubernetes.Interface that reseat uses.
type Client interface {
	AuthenticationV1() authenticationv1.AuthenticationV1Interface
	CoordinationV1() coordinationv1.CoordinationV1Interface
	CoreV1() corev1.CoreV1Interface
	EventsV1() eventsv1.EventsV1Interface
}

type client struct {
	authentication *authenticationv1.AuthenticationV1Client
	coordination   *coordinationv1.CoordinationV1Client
	core           *corev1.CoreV1Client
	events         *eventsv1.EventsV1Client
}

// New returns clients that share their connections. That for Events has no rate limit, so its user must pace it.
func New(config *rest.Config) (Client, error) {
	transport, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	var c client
	var errs [4]error
	c.authentication, errs[0] = authenticationv1.NewForConfigAndClient(config, transport)
	c.coordination, errs[1] = coordinationv1.NewForConfigAndClient(config, transport)
	c.core, errs[2] = corev1.NewForConfigAndClient(config, transport)
	unlimited := rest.CopyConfig(config)
	unlimited.QPS, unlimited.RateLimiter = -1, nil
	c.events, errs[3] = eventsv1.NewForConfigAndClient(unlimited, transport)
	return &c, errors.Join(errs[:]...)
}

func (c *client) AuthenticationV1() authenticationv1.AuthenticationV1Interface {
	return c.authentication
}

func (c *client) CoordinationV1() coordinationv1.CoordinationV1Interface { return c.coordination }

func (c *client) CoreV1() corev1.CoreV1Interface { return c.core }

func (c *client) EventsV1() eventsv1.EventsV1Interface { return c.events }
