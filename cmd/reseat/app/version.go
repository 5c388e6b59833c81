package app

import (
	"encoding/json"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

// build describes this binary. Its JSON form is a stable format.
type build struct {
	Version   string `json:"version"`
	Commit    string `json:"commit,omitempty"`
	GoVersion string `json:"goVersion"`
	Platform  string `json:"platform"`
}

// build falls back on what the Go toolchain recorded from version control.
func (p *program) build() build {
	b := build{Version: "devel", GoVersion: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		if v := info.Main.Version; v != "" && v != "(devel)" {
			b.Version = v
		}
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				b.Commit = setting.Value
			}
		}
	}
	if p.version != "" {
		b.Version = p.version
	}
	return b
}

func (p *program) newVersionCommand() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  reseat version\n  reseat version -o json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			text, err := p.build().format(output)
			if err != nil {
				return err
			}
			_, err = cmd.OutOrStdout().Write(text)
			return err
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "json or yaml")
	return cmd
}

func (b build) format(output string) ([]byte, error) {
	switch output {
	case "":
		return fmt.Appendf(nil, "reseat %s (%s, %s)\n", b.Version, b.GoVersion, b.Platform), nil
	case "json":
		text, err := json.MarshalIndent(b, "", "  ")
		return append(text, '\n'), err
	case "yaml":
		return yaml.Marshal(b)
	}
	return nil, fmt.Errorf("--output is %q, and must be json or yaml", output)
}
