package watchers

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

func TestOnlyAStreamingListLeavesHTTP2(t *testing.T) {
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Proto) }))
	web.EnableHTTP2 = true
	web.StartTLS()
	defer web.Close()
	c := must(newClient(&rest.Config{Host: web.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}))
	defer c.dialer.CloseAll()

	for _, tc := range []struct {
		options metav1.ListOptions
		want    string
	}{
		{metav1.ListOptions{}, "HTTP/2.0"},
		{metav1.ListOptions{Watch: true, SendInitialEvents: new(true)}, "HTTP/1.1"},
		{metav1.ListOptions{Watch: true}, "HTTP/2.0"},
	} {
		if got := string(must(c.request(kinds[0], tc.options).DoRaw(t.Context()))); got != tc.want {
			t.Errorf("%v went over %s, want %s", &tc.options, got, tc.want)
		}
	}
}
