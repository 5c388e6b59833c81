package status

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestProbesAreIndependent(t *testing.T) {
	for name, tc := range map[string]struct {
		stuck           error
		synced          bool
		healthz, readyz int
	}{
		"running":                    {nil, true, 200, 200},
		"waiting for the API server": {nil, false, 200, 503},
		"stuck":                      {errors.New("stuck"), true, 503, 200},
	} {
		mux := http.NewServeMux()
		Probes{Live: func() error { return tc.stuck }, Ready: func() bool { return tc.synced }}.register(mux)
		for path, want := range map[string]int{"/healthz": tc.healthz, "/readyz": tc.readyz} {
			answer := httptest.NewRecorder()
			mux.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
			if answer.Code != want {
				t.Errorf("%s: %s answered %d, want %d", name, path, answer.Code, want)
			}
		}
	}
}
