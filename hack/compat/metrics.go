package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/telemetry"
)

// metrics lists each metric's type and labels. A metric with labels appears only
// once it has counted something, so one move is recorded first.
func metrics() ([]string, error) {
	recorder := telemetry.New(context.Background(), telemetry.Options{Upstream: true})
	defer recorder.Close()
	now, m := time.Now(), &move.Move{Pod: &cluster.Pod{PodClass: &cluster.PodClass{}}}
	recorder.Triggered(&move.Cause{})
	recorder.Ran(&move.Run{Started: now, Ended: now})
	recorder.Evicted(m, now, now, nil)
	recorder.Ended(&move.Result{Move: m})

	scrape := httptest.NewRecorder()
	recorder.Metrics().ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(scrape.Body)
	var lines []string
	for name, family := range families {
		if strings.HasPrefix(name, "go_") || strings.HasPrefix(name, "process_") {
			continue // these are the Prometheus library's, and differ by system
		}
		lines = append(lines, name+" "+strings.ToLower(family.GetType().String()))
		for _, label := range family.GetMetric()[0].GetLabel() {
			lines = append(lines, name+"{"+label.GetName()+"}")
		}
	}
	return lines, err
}
