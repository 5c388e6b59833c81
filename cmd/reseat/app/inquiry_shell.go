package app

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"reseat.dev/reseat/cmd/reseat/terminal"
	"reseat.dev/reseat/cmd/reseat/whatif"
	"reseat.dev/reseat/internal/cluster"
)

// The titles under which --help lists the flags.
const (
	generalFlags    = "Flags"
	whatIfFlags     = "What-if flags, which change only the model and may be repeated"
	controllerFlags = "The controller's flags, which default to what it has published"
	connectionFlags = "Connection flags, as in kubectl"
)

var flagGroups = []string{generalFlags, whatIfFlags, controllerFlags, connectionFlags}

// groupFlags adds the sets to the command, and has --help list them apart.
func groupFlags(cmd *cobra.Command, sets map[string]*pflag.FlagSet) {
	for _, title := range flagGroups[1:] {
		cmd.Flags().AddFlagSet(sets[title])
	}
	cmd.SetUsageFunc(func(cmd *cobra.Command) error {
		general := pflag.NewFlagSet(generalFlags, pflag.ContinueOnError)
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if !slices.ContainsFunc(flagGroups[1:], func(title string) bool { return sets[title].Lookup(flag.Name) != nil }) {
				general.AddFlag(flag)
			}
		})
		text := fmt.Sprintf("Usage:\n  %s\n\nExamples:\n%s\n", cmd.UseLine(), cmd.Example)
		for i, set := range []*pflag.FlagSet{general, sets[whatIfFlags], sets[controllerFlags], sets[connectionFlags]} {
			text += fmt.Sprintf("\n%s:\n%s", flagGroups[i], set.FlagUsagesWrapped(120))
		}
		_, err := io.WriteString(cmd.OutOrStderr(), text)
		return err
	})
}

func (q *inquiry) completeFlags(cmd *cobra.Command) {
	completions := map[string]cobra.CompletionFunc{
		"output":          cobra.FixedCompletions(outputFormats, cobra.ShellCompDirectiveNoFileComp),
		"state-namespace": q.completing(cluster.KindNamespace),
		"context": func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			raw, _ := q.connection.loader().RawConfig() // Tab is no place for an error
			return slices.Sorted(maps.Keys(raw.Contexts)), cobra.ShellCompDirectiveNoFileComp
		},
	}
	for _, flag := range whatif.Flags {
		completions[flag] = q.completing(cluster.KindNode)
	}
	for flag, complete := range completions {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, complete))
	}
}

// completing offers the names of nodes, namespaces or pods.
func (q *inquiry) completing(kind cluster.Kind) cobra.CompletionFunc {
	return completeNames(func(cmd *cobra.Command) ([]string, error) { return q.names(cmd, kind) })
}

func (q *inquiry) names(cmd *cobra.Command, kind cluster.Kind) ([]string, error) {
	namespace := ""
	if kind == cluster.KindPod {
		namespace = q.podNamespace()
	}
	if len(q.files) > 0 {
		q.progress = terminal.NewProgress(io.Discard)
		dump, err := q.dump(strings.NewReader(""))
		if err != nil {
			return nil, err
		}
		return namesOf(dump.Cluster, kind, namespace), nil
	}
	return q.connection.names(cmd.Context(), kind, namespace)
}

// podNamespace is where to look for a pod, or "" for everywhere. A file has no current namespace.
func (q *inquiry) podNamespace() string {
	switch {
	case q.allNamespaces:
		return ""
	case len(q.files) > 0:
		return q.namespace
	}
	return cmp.Or(q.namespace, q.connection.namespace())
}
