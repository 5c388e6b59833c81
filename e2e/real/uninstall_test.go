//go:build real && linux

package real

import (
	"net/http"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestUninstall(t *testing.T) {
	t.Parallel()
	c := New(t)
	c.AddNodes(small("n1", "n2")...)
	// With this Lease, an uninstall that waited for it to expire would outlast the test.
	r := Install(t, c, "leaderElection: {leaseDuration: 1h}")

	began := time.Now()
	r.Uninstall()

	t.Logf("the uninstall took %v", time.Since(began).Round(time.Second))
	r.Await("Deleted Lease")
	if _, err := c.Client.CoordinationV1().Leases(Namespace).Get(t.Context(), "reseat", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("want the Lease gone, got error %v", err)
	}
	for _, request := range c.Requests() {
		if request.Code == http.StatusForbidden && strings.HasPrefix(request.User, "system:serviceaccount:"+Namespace+":") {
			t.Errorf("%s may not %s %s", request.User, request.Verb, request.URI)
		}
	}
	for _, line := range r.Lines("err=") {
		t.Errorf("reseat logged: %s", line.Text)
	}
}
