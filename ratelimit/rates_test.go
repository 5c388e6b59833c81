package ratelimit

import (
	"testing"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

func TestAMoveIsChargedToEveryRate(t *testing.T) {
	slow := Rate{Per: Namespace, Every: time.Hour, Burst: 1, Setting: "slow"}
	fast := Rate{Per: Cluster, Every: time.Second, Burst: 1, Setting: "fast"}
	for _, rates := range [][]Rate{{slow, fast}, {fast, slow}} {
		now, limiter := time.Unix(1e9, 0), New(Config{QPS: 1, Burst: 5})
		request := Request{Pod: &cluster.Pod{PodClass: &cluster.PodClass{}}, Limits: Limits{Rates: rates}}
		m := &move.Move{Pod: request.Pod, Decided: now}
		limiter.Start(m, request)
		limiter.End(m, now)
		if limiter.OverLimit(request, now.Add(time.Minute)) == nil {
			t.Errorf("with %s first, the hourly rate let a second move go after a minute", rates[0].Setting)
		}
	}
}
