package app

import (
	"github.com/spf13/cobra"

	"reseat.dev/reseat/cmd/reseat/report"
)

func (p *program) newPlanCommand() *cobra.Command {
	q := p.newInquiry()
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show what would move, where to, and what is held",
		Long: `Show every move that reseat would make from now on, the pods that it would hold and
why, and each node's load before and after. It asks the controller's own planner,
needs only read access, and changes nothing.

Unless given a policy, it uses the one that the running controller has published.`,
		Example: `  # What would move now
  reseat plan

  # What would move if a node came back, or if there were one more like it
  reseat plan --uncordon worker-3
  reseat plan --add-node worker-3

  # Try a policy before installing it
  reseat plan --policy-config-file policy.yaml

  # Without handing over credentials
  kubectl get nodes,pods,namespaces,pdb,deploy,rs,sts,svc,pc -A -o yaml | reseat plan --from -`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return q.answer(cmd, func(s *report.Situation) (document, error) { return s.Plan(q.namespace, q.progress.Sayf), nil })
		},
	}
	q.addFlags(cmd)
	q.addNamespaceFlags(cmd, "list only this namespace's moves and holds", "list those of every namespace, which is the default")
	return cmd
}
