package app

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"reseat.dev/reseat/internal/policy"
)

func (p *program) newValidateCommand() *cobra.Command {
	var strict bool
	var preset policy.Preset
	cmd := &cobra.Command{
		Use:   "validate FILE...",
		Short: "Check policies offline and print the limits in force",
		Long: `Check policies without a cluster. Each problem is printed with its line and its
fix. For a usable policy, the limits in force follow, and where reseat acts
differently from the tool that the policy was written for.

The exit status is 0 if every policy is usable, and 1 if not. The file "-" is
standard input.`,
		Example: `  reseat validate policy.yaml
  reseat validate --strict policies/*.yaml
  kubectl -n kube-system get configmap descheduler -o yaml | reseat validate -`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			failed, out := 0, cmd.OutOrStdout()
			for i, path := range paths {
				if i > 0 {
					fmt.Fprintln(out)
				}
				loaded, problems := p.loadPolicyArgument(cmd, path, preset)
				printProblems(out, problems)
				if loaded != nil {
					p.printPolicySummary(out, path, loaded)
				}
				if loaded == nil || strict && len(problems) > 0 {
					failed++
				}
			}
			switch {
			case failed == 0:
				return nil
			case strict:
				return fmt.Errorf("errors or warnings in %d of %d files", failed, len(paths))
			default:
				return fmt.Errorf("errors in %d of %d files", failed, len(paths))
			}
		},
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	addPresetFlag(cmd.Flags(), &preset)
	return cmd
}

// loadPolicyArgument loads the named file, or standard input for "-".
func (p *program) loadPolicyArgument(cmd *cobra.Command, path string, preset policy.Preset) (*policy.Policy, []policy.Problem) {
	if path != "-" {
		return preset.LoadFile(path, p.catalog)
	}
	const name = "<stdin>"
	data, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), policy.MaxSize+1))
	if err != nil {
		return nil, []policy.Problem{policy.Unreadable(name, err)}
	}
	return preset.Load(name, data, p.catalog)
}

func printProblems(w io.Writer, problems []policy.Problem) {
	for _, problem := range problems {
		fmt.Fprintln(w, problem)
	}
}

// whatMoves tells when and where pods move, which is up to the program's name and flags and not to the policy.
func (p *program) whatMoves() []string {
	if p.upstream {
		return []string{
			"With --descheduling-interval, pods also move as soon as the cluster changes, and not only on that timer.",
			`Under the name descheduler, pods move in every namespace that is not annotated reseat.dev/enabled: "false" (see --namespace-mode).`,
		}
	}
	return []string{"Pods move when the cluster changes, not on a timer, and only in namespaces annotated reseat.dev/enabled, " +
		"unless reseat runs with --namespace-mode=opt-out or under the name descheduler."}
}

func (p *program) printPolicySummary(w io.Writer, path string, loaded *policy.Policy) {
	section := func(title string, settings []policy.Setting) {
		fmt.Fprintf(w, "\n%s\n", title)
		for _, s := range settings {
			fmt.Fprintf(w, "  %-25s %s\n", s.Name, s.Value)
		}
	}
	name := strconv.Quote(path)
	if path == "-" {
		name = "Standard input"
	}
	fmt.Fprintf(w, "%s is usable, as a %s.\n", name, loaded.Format)
	section("Limits in force, beside --eviction-qps and reseat's own caps", loaded.Summary())
	for i := range loaded.Profiles {
		section(fmt.Sprintf("Profile %q", loaded.Profiles[i].Name), loaded.Profiles[i].Summary())
	}
	tool := "kubernetes-sigs/descheduler"
	if loaded.Format == policy.Koordinator {
		tool = "Koordinator"
	}
	fmt.Fprintf(w, "\nWhere reseat differs from %s\n  - %s\n", tool, strings.Join(append(p.whatMoves(), loaded.Differences...), "\n  - "))
}
