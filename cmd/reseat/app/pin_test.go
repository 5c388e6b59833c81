package app

import "testing"

func TestTheWebhookGetsAThreadUnlessSomeoneHasSetTheNumber(t *testing.T) {
	for name, tc := range map[string]struct {
		variable            string
		threads, cpus, want int
	}{
		"two cores":   {threads: 2, cpus: 2, want: 4},
		"many cores":  {threads: 16, cpus: 16, want: 16},
		"a CPU limit": {threads: 2, cpus: 16, want: 2},
		"GOMAXPROCS":  {variable: "2", threads: 2, cpus: 2, want: 2},
	} {
		if got := threadsWithWebhook(tc.variable, tc.threads, tc.cpus); got != tc.want {
			t.Errorf("with %s there are %d threads, want %d", name, got, tc.want)
		}
	}
}
