package app

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestConnection(t *testing.T) {
	const contexts = `
clusters: [{name: home, cluster: {server: "https://127.0.0.1:1"}}, {name: work, cluster: {server: "https://127.0.0.1:2"}}]
contexts: [{name: home, context: {cluster: home}}, {name: work, context: {cluster: work, namespace: shop}}]
`
	for name, tc := range map[string]struct {
		file, context string
		missingFlag   bool
		want          string
	}{
		"the current context":   {file: contexts + "current-context: home", want: "127.0.0.1:1 default"},
		"a named context":       {file: contexts + "current-context: home", context: "work", want: "127.0.0.1:2 shop"},
		"an unknown context":    {file: contexts, context: "office", want: `no context "office": --context takes one of [home, work]`},
		"no current context":    {file: contexts, want: "pass --context with one of [home, work]"},
		"nothing at all":        {want: "pass --kubeconfig, set KUBECONFIG"},
		"a file that is broken": {file: "{", want: "can't be read"},
		"a file that is absent": {missingFlag: true, want: "does not exist: check --kubeconfig"},
	} {
		t.Run(name, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "config")
			if err := os.WriteFile(file, []byte(tc.file), 0o600); err != nil {
				t.Fatal(err)
			}
			t.Setenv("KUBECONFIG", file)
			t.Setenv("KUBERNETES_SERVICE_HOST", "")
			c := connection{context: tc.context}
			if tc.missingFlag {
				c.kubeconfig = file + ".absent"
			}
			var got string
			if config, err := c.config(); err != nil {
				got = err.Error()
			} else {
				got = config.Host + " " + c.namespace()
			}
			if !strings.Contains(got, tc.want) {
				t.Errorf("got %q, want it to hold %q", got, tc.want)
			}
		})
	}
}
