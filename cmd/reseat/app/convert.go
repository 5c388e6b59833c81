package app

import (
	"errors"

	"github.com/spf13/cobra"

	"reseat.dev/reseat/internal/policy"
)

func (p *program) newConvertCommand() *cobra.Command {
	var preset policy.Preset
	cmd := &cobra.Command{
		Use:   "convert [FILE]",
		Short: "Print a policy in any accepted form as one plain policy",
		Long: `Print a policy as a plain descheduler/v1alpha2 DeschedulerPolicy, as reseat
understands it. Policies that mean the same give the same text. Warnings go to
standard error. The file "-" is standard input. A preset is printed in full.`,
		Example: `  reseat convert values.yaml > policy.yaml
  reseat convert --preset homelab
  kubectl -n kube-system get configmap descheduler -o yaml | reseat convert -`,
		Args: func(cmd *cobra.Command, args []string) error {
			if preset != "" {
				return cobra.MaximumNArgs(1)(cmd, args)
			}
			return cobra.ExactArgs(1)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			loaded := preset.Policy(p.catalog)
			if len(args) > 0 {
				var problems []policy.Problem
				loaded, problems = p.loadPolicyArgument(cmd, args[0], preset)
				printProblems(cmd.ErrOrStderr(), problems)
			}
			if loaded == nil {
				return errors.New("the policy has errors, so it was not converted")
			}
			text, err := policy.Marshal(loaded, p.catalog)
			if err != nil {
				return err
			}
			_, err = cmd.OutOrStdout().Write(text)
			return err
		},
	}
	addPresetFlag(cmd.Flags(), &preset)
	return cmd
}
