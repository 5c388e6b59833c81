package watchers

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
)

// oldestMinor is the first release whose scheduler has the spread policies and
// whose budgets have the eviction policy that reseat reads.
const oldestMinor = 26

const preflightWait = 5 * time.Second

// ErrUnreachable marks a Preflight failure that waiting may cure: the API server
// is away, overloaded or still starting.
var ErrUnreachable = errors.New("can't reach the API server")

// Permission is a right that a command can't do without.
type Permission struct {
	Verb  string
	Group string
	// Resource may name a subresource, as in "pods/eviction".
	Resource string
	// Namespace and Name are "" for all.
	Namespace, Name string
	// For names the flag that needs it, if only one does.
	For string
}

// target is what the permission is on, as kubectl would name it.
func (p Permission) target() string {
	target := p.Resource
	if p.Group != "" {
		target += "." + p.Group
	}
	if p.Name != "" {
		target += " named " + p.Name
	}
	if p.Namespace != "" {
		target += " in namespace " + p.Namespace
	}
	if p.For != "" {
		target += ", for " + p.For
	}
	return target
}

// Preflight checks that the server is there, accepts the credentials, is new
// enough and grants both needs and the right to read the required kinds. It
// returns the server's minor version. An error is a whole message for the user.
func Preflight(ctx context.Context, config *rest.Config, needs ...Permission) (serverMinor int, err error) {
	config = rest.CopyConfig(config)
	config.Timeout, config.QPS, config.RateLimiter = preflightWait, -1, nil
	c, err := authorizationclient.NewForConfig(config)
	if err != nil {
		return 0, fmt.Errorf("the kubeconfig can't be used: %w", err)
	}
	notReady := c.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	if failed := (*url.Error)(nil); errors.As(notReady, &failed) {
		return 0, diagnose(config.Host, notReady)
	}
	server, err := serverVersion(ctx, c.RESTClient())
	if err != nil {
		return 0, diagnose(config.Host, err)
	}
	if server.LessThan(utilversion.MajorMinor(1, oldestMinor)) {
		return 0, fmt.Errorf("the cluster runs Kubernetes %s, and reseat needs 1.%d or later: upgrade the cluster", server, oldestMinor)
	}

	missing, err := missingOf(ctx, c, slices.Concat(readRights(), needs))
	switch {
	case err != nil:
		return 0, diagnose(config.Host, err)
	case len(missing) > 0 && notReady != nil && !apierrors.IsForbidden(notReady):
		return 0, fmt.Errorf("%w at %s: it is still starting", ErrUnreachable, config.Host)
	case len(missing) > 0:
		return 0, fmt.Errorf("reseat lacks permissions that it needs:\n%sGrant them to its user or ServiceAccount; the manifests in deploy/ do", describe(missing))
	}
	return int(server.Minor()), nil //nolint:gosec // a minor version is small
}

func serverVersion(ctx context.Context, c rest.Interface) (*utilversion.Version, error) {
	result := c.Get().AbsPath("/version").SetHeader("Accept", "application/json").MaxRetries(0).Do(ctx)
	body, err := result.Raw()
	if err != nil {
		return nil, result.Error()
	}
	var info version.Info
	if err := json.Unmarshal(body, &info); err != nil {
		return nil, errors.New("what answers there is no Kubernetes API server")
	}
	return utilversion.ParseGeneric(info.GitVersion)
}

func diagnose(host string, err error) error {
	var untrusted *tls.CertificateVerificationError
	switch {
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the API server at %s rejected the credentials: log in again, or choose others with --kubeconfig or --context", host)
	case errors.As(err, &untrusted):
		return fmt.Errorf("the API server at %s has a certificate that the kubeconfig doesn't trust (%w): fetch a fresh kubeconfig, and check the clock", host, untrusted.Err)
	case strings.Contains(err.Error(), "getting credentials"): // client-go gives this no type
		return fmt.Errorf("the kubeconfig's credential plugin failed: make it work for kubectl first: %w", err)
	}
	if failed := (*url.Error)(nil); errors.As(err, &failed) {
		err = failed.Err
	}
	return fmt.Errorf("%w at %s (%w): check that it is up, and that --kubeconfig and --context name the right cluster", ErrUnreachable, host, err)
}

func readRights() []Permission {
	var rights []Permission
	for _, k := range kinds {
		if k.cost == required {
			rights = append(rights,
				Permission{Verb: "list", Group: k.resource.Group, Resource: k.resource.Resource},
				Permission{Verb: "watch", Group: k.resource.Group, Resource: k.resource.Resource})
		}
	}
	return rights
}

func missingOf(ctx context.Context, c authorizationclient.AuthorizationV1Interface, needs []Permission) ([]Permission, error) {
	allowed := make([]bool, len(needs))
	group, ctx := errgroup.WithContext(ctx)
	for i, need := range needs {
		group.Go(func() error {
			resource, subresource, _ := strings.Cut(need.Resource, "/")
			review, err := c.SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
				Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
					Verb: need.Verb, Group: need.Group, Resource: resource, Subresource: subresource, Namespace: need.Namespace, Name: need.Name,
				}},
			}, metav1.CreateOptions{})
			if apierrors.IsForbidden(err) {
				allowed[i] = true // it may not ask, so the real request will have to tell
				return nil
			}
			allowed[i] = err == nil && review.Status.Allowed
			return err
		})
	}
	err := group.Wait()
	var missing []Permission
	for i, need := range needs {
		if !allowed[i] && !slices.Contains(missing, need) {
			missing = append(missing, need)
		}
	}
	return missing, err
}

// describe gives each target a line, with its verbs.
func describe(permissions []Permission) string {
	var targets []string
	verbs := map[string][]string{}
	for _, p := range permissions {
		if verbs[p.target()] == nil {
			targets = append(targets, p.target())
		}
		verbs[p.target()] = append(verbs[p.target()], p.Verb)
	}
	var lines strings.Builder
	for _, target := range targets {
		fmt.Fprintf(&lines, "  %s on %s\n", strings.Join(verbs[target], ", "), target)
	}
	return lines.String()
}
