package app

import (
	"strings"
	"testing"
)

func TestPolicyCommandsAndTheDropIn(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	const (
		good     = "../../../examples/koordinator.yaml"
		warned   = "strategies: {RemoveDuplicates: {enabled: true}}\n"
		misspelt = warned + "maxNoOfPodsToEvictPerNod: 1\n"
	)
	for name, tc := range map[string]struct {
		command, stdin      string
		stdout, stderr, err string
	}{
		"validate prints the limits":      {command: "reseat validate --strict " + good, stdout: "4 per 5m"},
		"and the differences":             {command: "reseat validate " + good, stdout: "differs from Koordinator"},
		"a warning passes":                {command: "reseat validate -", stdin: warned, stdout: "<stdin>:1: warning"},
		"unless it is strict":             {command: "reseat validate --strict -", stdin: warned, err: "1 of 1"},
		"an error fails":                  {command: "reseat validate - " + good, stdin: misspelt, stdout: "<stdin>:2: error", err: "1 of 2"},
		"so does a missing file":          {command: "reseat validate absent.yaml", stdout: "absent.yaml: error: cannot read", err: "1 of 1"},
		"convert keeps warnings apart":    {command: "reseat convert -", stdin: warned, stdout: "kind: DeschedulerPolicy", stderr: "warning"},
		"and converts nothing broken":     {command: "reseat convert -", stdin: misspelt, stderr: "error", err: "not converted"},
		"two sources of a policy":         {command: "reseat --policy-config-file=a --policy-configmap=b/c", err: "pass one"},
		"a ConfigMap with no namespace":   {command: "reseat --policy-configmap=c", err: "NAMESPACE/NAME"},
		"the drop-in needs a policy":      {command: "/bin/descheduler --v 3", err: "--policy-config-file is required"},
		"one pass elects no leader":       {command: "descheduler --policy-config-file=a --leader-elect", err: "--descheduling-interval"},
		"it never guesses at the cluster": {command: "descheduler --policy-config-file=a --tls-min-version VersionTLS13 --enable-http2", err: "does not read $KUBECONFIG"},
		"it has a version":                {command: "descheduler version", stdout: "reseat"},
	} {
		t.Run(name, func(t *testing.T) {
			var stdout, stderr strings.Builder
			args := strings.Fields(tc.command)
			cmd := commandFor(args[0])
			cmd.SetArgs(args[1:])
			cmd.SetIn(strings.NewReader(tc.stdin))
			cmd.SetOut(&stdout)
			cmd.SetErr(&stderr)
			err := cmd.ExecuteContext(t.Context())
			if (err == nil) != (tc.err == "") || err != nil && !strings.Contains(err.Error(), tc.err) {
				t.Errorf("got error %v, want %q", err, tc.err)
			}
			if !strings.Contains(stdout.String(), tc.stdout) || !strings.Contains(stderr.String(), tc.stderr) {
				t.Errorf("want %q in standard output and %q in standard error, got:\n%s\n%s", tc.stdout, tc.stderr, &stdout, &stderr)
			}
		})
	}
}
