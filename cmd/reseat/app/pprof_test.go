package app

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"
)

func TestProfilesAreServedOnLoopback(t *testing.T) {
	logger := ktesting.NewLogger(t, ktesting.NewConfig(ktesting.BufferLogs(true)))
	if err := (&profiler{address: "127.0.0.1:0"}).start(klog.NewContext(t.Context(), logger)); err != nil {
		t.Fatal(err)
	}
	log, _ := logger.GetSink().(ktesting.Underlier)
	url := regexp.MustCompile(`http://[^"]+`).FindString(log.GetBuffer().String())
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url+"heap", nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	if err := response.Body.Close(); err != nil || response.StatusCode != http.StatusOK {
		t.Errorf("the heap profile: %s, %v", response.Status, err)
	}
}

func TestProfilesAreServedNowhereElse(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0", "6060"} {
		if err := (&profiler{address: address}).start(t.Context()); err == nil || !strings.Contains(err.Error(), "loopback") {
			t.Errorf("%s: %v", address, err)
		}
	}
}
