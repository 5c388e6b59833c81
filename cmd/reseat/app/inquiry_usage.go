package app

import (
	"context"

	"reseat.dev/reseat/cmd/reseat/report"
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/strategies"
	"reseat.dev/reseat/watchers"
)

// measure takes one sample of the usage that the policy balances on.
func (q *inquiry) measure(ctx context.Context, s *report.Situation) error {
	needs := strategies.UsageNeeds(s.Policy)
	if len(q.files) > 0 && len(needs) > 0 {
		s.Warnf("the policy balances on measured usage, which --from does not read, so those strategies move nothing here")
	}
	if len(q.files) > 0 || len(needs) == 0 && !q.measuresNodes {
		return nil
	}
	config, err := q.connection.config()
	if err != nil {
		return err
	}
	// Whoever can write the controller's ConfigMap chooses that policy's URL, and
	// must not be sent a token that only the person at this terminal may read.
	server, withheld := s.Policy.Metrics.Prometheus, ""
	if server != nil && s.Source.Policy == report.Published {
		server, config.BearerTokenFile = &policy.Prometheus{URL: server.URL}, ""
		withheld = " (no token goes to a Prometheus that the controller's policy names; to use one, or another address, pass --policy-config-file)"
	}
	sampler, err := watchers.NewSampler(config, watchers.DefaultUsageInterval)
	if err != nil {
		return err
	}
	q.progress.Sayf("Measuring usage")
	for _, failure := range sampler.Snapshot(ctx, s.Cluster, needs, server) {
		s.Warnf("%s%s", failure, withheld)
	}
	if q.measuresNodes && s.Cluster.Usage("") == nil {
		// Many clusters have no metrics-server, and here nothing depends on it.
		sampler.Snapshot(ctx, s.Cluster, []cluster.UsageNeed{{}}, nil)
	}
	return nil
}
