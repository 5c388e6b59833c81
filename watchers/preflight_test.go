package watchers

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"
)

type preflightCase struct {
	version                     string
	status                      int
	denied                      []string
	starting, closed, untrusted bool

	want        string
	unreachable bool
}

func (c preflightCase) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	switch {
	case c.status != 0:
		w.WriteHeader(c.status)
	case r.URL.Path == "/readyz" && c.starting:
		w.WriteHeader(http.StatusInternalServerError)
	case r.URL.Path == "/version":
		_ = json.NewEncoder(w).Encode(version.Info{GitVersion: cmp.Or(c.version, "v1.34.3-eks-1+k3s1")})
	case r.Method == http.MethodPost:
		var review authorizationv1.SelfSubjectAccessReview
		_ = json.NewDecoder(r.Body).Decode(&review)
		asked := review.Spec.ResourceAttributes
		review.Status.Allowed = !slices.Contains(c.denied, cmp.Or(asked.Subresource, asked.Resource))
		_ = json.NewEncoder(w).Encode(review)
	}
}

func TestPreflight(t *testing.T) {
	for name, tc := range map[string]preflightCase{
		"all is well":           {},
		"unready but working":   {starting: true},
		"nothing listens":       {closed: true, want: "check that it is up", unreachable: true},
		"overloaded":            {status: http.StatusTooManyRequests, want: "can't reach", unreachable: true},
		"RBAC is not read yet":  {starting: true, denied: []string{"pods"}, want: "still starting", unreachable: true},
		"bad credentials":       {status: http.StatusUnauthorized, want: "rejected the credentials"},
		"untrusted certificate": {untrusted: true, want: "fetch a fresh kubeconfig"},
		"too old":               {version: "v1.25.9", want: "runs Kubernetes 1.25.9, and reseat needs 1.26"},
		"every missing right is listed": {
			denied: []string{"poddisruptionbudgets", "eviction"},
			want:   "\n  list, watch on poddisruptionbudgets.policy\n  create on pods/eviction in namespace shop\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := httptest.NewUnstartedServer(tc)
			s.Config.ErrorLog = log.New(io.Discard, "", 0)
			if tc.untrusted {
				s.StartTLS()
			} else {
				s.Start()
			}
			if tc.closed {
				s.Close()
			}
			defer s.Close()
			config := &rest.Config{Host: s.URL, ContentConfig: rest.ContentConfig{ContentType: "application/json"}}
			minor, err := Preflight(t.Context(), config, Permission{Verb: "create", Resource: "pods/eviction", Namespace: "shop"})
			switch {
			case tc.want == "" && (err != nil || minor != 34):
				t.Errorf("Preflight = %d, %v, want 34", minor, err)
			case tc.want != "" && (err == nil || !strings.Contains(err.Error(), tc.want)):
				t.Errorf("Preflight = %v, want it to say %q", err, tc.want)
			case errors.Is(err, ErrUnreachable) != tc.unreachable:
				t.Errorf("Preflight = %v, want unreachable to be %t", err, tc.unreachable)
			}
		})
	}
}
