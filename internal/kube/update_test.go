package kube

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

func TestAnUpdateWithoutEcho(t *testing.T) {
	for name, tc := range map[string]struct {
		code     int
		answer   string
		conflict bool
	}{
		"metadata":         {code: http.StatusOK, answer: `{"kind":"PartialObjectMetadata","apiVersion":"meta.k8s.io/v1","metadata":{"resourceVersion":"8"}}`},
		"the whole object": {code: http.StatusOK, answer: `{"kind":"ConfigMap","apiVersion":"v1","metadata":{"resourceVersion":"8"},"data":{"key":"value"}}`},
		"a refusal":        {code: http.StatusConflict, answer: `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Conflict","message":"stale","code":409}`, conflict: true},
	} {
		t.Run(name, func(t *testing.T) {
			web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				var sent corev1.ConfigMap
				body, _ := io.ReadAll(r.Body)
				if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, &sent); err != nil || sent.ResourceVersion != "7" || sent.Data["key"] != "value" {
					t.Errorf("the server got %v: %v", &sent, err)
				}
				if r.Method != http.MethodPut || r.URL.Path != "/api/v1/namespaces/ns/configmaps/state" || !strings.Contains(r.Header.Get("Accept"), "as=PartialObjectMetadata") {
					t.Errorf("the request was %s %s, accepting %s", r.Method, r.URL, r.Header.Get("Accept"))
				}
				w.Header().Set("Content-Type", "application/json")
				w.WriteHeader(tc.code)
				_, _ = io.WriteString(w, tc.answer)
			}))
			defer web.Close()
			client, err := New(&rest.Config{Host: web.URL})
			if err != nil {
				t.Fatal(err)
			}

			object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "state", ResourceVersion: "7"}, Data: map[string]string{"key": "value"}}
			written, err := WithoutEcho(client.CoreV1()).ConfigMaps("ns").Update(t.Context(), object, metav1.UpdateOptions{})
			switch {
			case tc.conflict:
				if !apierrors.IsConflict(err) || err.Error() != "stale" {
					t.Errorf("the error is %v, want the server's own", err)
				}
			case err != nil || written.ResourceVersion != "8" || written.Data["key"] != "value" || object.ResourceVersion != "7":
				t.Errorf("Update = %v, %v, and left its argument as %v", written, err, object)
			}
		})
	}
}
