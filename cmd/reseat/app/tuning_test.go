package app

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheSchedulersConfigurationIsFoundInsideOtherFiles(t *testing.T) {
	const (
		header  = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
		profile = "profiles: [{schedulerName: '7', plugins: {score: {enabled: [{name: Novel, weight: 2}]}}}]"
		// The warning about the profile's plugin shows that the profile was read.
		read = `profile "7"`
	)
	inBlock := "|\n    " + strings.ReplaceAll(header+profile, "\n", "\n    ")
	for name, tc := range map[string]struct{ text, want string }{
		"by itself":                     {header + profile, read},
		"a ConfigMap":                   {"kind: ConfigMap\ndata:\n  config.yaml: " + inBlock, read},
		"one of several documents":      {"kind: Secret\ndata: {token: secret}\n---\n" + header + profile, read},
		"cloud-init":                    {"token: secret\nwrite_files:\n- content: " + inBlock, read},
		"a Talos document":              {"apiVersion: v1alpha1\nkind: KubeSchedulerConfig\nconfig: {" + profile + "}", read},
		"a Talos machine":               {"machine: {token: secret}\ncluster: {scheduler: {config: {" + profile + "}}}", read},
		"with no kind":                  {profile, read},
		"a variable that plays no part": {header + "clientConnection: {kubeconfig: '${KUBECONFIG}'}\n" + profile, read},
		"a misspelt key":                {header + "profile: [{}]", `line 3: the unknown key "profile"`},
		"none":                          {"kind: ConfigMap", "it has no KubeSchedulerConfiguration"},
		"two":                           {header + "---\n" + header + profile, "line 4: this is a second"},
		"a mapping for a list":          {header + "profiles:\n  schedulerName: a", "line 3: profiles must be a list"},
		"names for profiles":            {header + "profiles: [a]", "line 3: each item of profiles must be a mapping"},
		"a word for a number":           {header + "percentageOfNodesToScore: 5\nprofiles:\n- percentageOfNodesToScore: all", "line 5: percentageOfNodesToScore must be a number"},
		"a mistake in a ConfigMap":      {"kind: ConfigMap\ndata:\n  c: " + inBlock + "\n    extenders: {a: b}", "line 7: extenders must be a list"},
		"a mistake in plugins args":     {header + "profiles:\n- pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: 3}}]", "line 4: scoringStrategy must be a mapping"},
	} {
		t.Run(name, func(t *testing.T) {
			flags := tuning{schedulerFile: filepath.Join(t.TempDir(), "scheduler.yaml")}
			if err := os.WriteFile(flags.schedulerFile, []byte(tc.text), 0o600); err != nil {
				t.Fatal(err)
			}
			published, said, err := flags.loadScheduler()
			if err != nil {
				said = []string{err.Error()}
			}
			if !strings.Contains(strings.Join(said, ""), tc.want) || strings.Contains(published, "secret") {
				t.Errorf("got %q, want %q; it would publish:\n%s", said, tc.want, published)
			}
		})
	}
}
