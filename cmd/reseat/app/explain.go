package app

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"reseat.dev/reseat/cmd/reseat/report"
	"reseat.dev/reseat/cmd/reseat/terminal"
	"reseat.dev/reseat/cmd/reseat/whatif"
	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/internal/cluster"
)

func (p *program) newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "explain",
		Short:   "Say why a pod moves, moved or stays, or how a node stands",
		Example: "  reseat explain pod web-7d4b9c-x2x7q -n shop\n  reseat explain node worker-3",
		// Anything else is a mistake, whose flags should not hide that.
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			return fmt.Errorf("can't explain %q: use '%[2]s pod NAME' or '%[2]s node NAME'", args[0], cmd.CommandPath())
		},
	}
	cmd.AddCommand(p.newExplainPodCommand(), p.newExplainNodeCommand())
	return cmd
}

// explaining gives a command its one argument, the name of an object of the kind.
func (q *inquiry) explaining(cmd *cobra.Command, kind cluster.Kind, ask func(s *report.Situation, name string) (document, error)) *cobra.Command {
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 || args[0] == "" {
			return fmt.Errorf("name one %s: %s NAME", cmd.Name(), cmd.CommandPath())
		}
		return nil
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return q.completing(kind)(cmd, args, typed)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return q.answer(cmd, func(s *report.Situation) (document, error) { return ask(s, args[0]) })
	}
	q.addFlags(cmd)
	return cmd
}

func (p *program) newExplainPodCommand() *cobra.Command {
	q := p.newInquiry()
	cmd := q.explaining(&cobra.Command{
		Use:     "pod NAME",
		Aliases: []string{"pods", "po"},
		Short:   "Say why a pod moves, moved or stays",
		Long: `Say which strategies want a pod moved, what each rule answers, where the scheduler
would put its replacement, and which setting would change the result.

For a pod that is gone, it tells of the move that took it. For a Pending pod, it
says why no node fits.`,
		Example: `  # Why does this pod stay, or why was it evicted?
  reseat explain pod web-7d4b9c-x2x7q -n shop

  # The same, as plan prints names
  reseat explain pod shop/web-7d4b9c-x2x7q

  # Would it move if a node came back?
  reseat explain pod shop/web-7d4b9c-x2x7q --uncordon worker-3`,
	}, cluster.KindPod, q.explainPod)
	q.addNamespaceFlags(cmd, "the pod's namespace (default: the context's)", "look for the pod in every namespace")
	return cmd
}

func (p *program) newExplainNodeCommand() *cobra.Command {
	q := p.newInquiry()
	q.measuresNodes = true
	return q.explaining(&cobra.Command{
		Use:     "node NAME",
		Aliases: []string{"nodes", "no"},
		Short:   "Show a node's load, and what would leave or arrive",
		Long: `Show what a node has, what is requested and measured of that, whether it is
settling, and which pods would leave it, arrive on it or be held on it.`,
		Example: `  reseat explain node worker-3

  # What would leave if it were tainted?
  reseat explain node worker-3 --taint worker-3:retired:NoSchedule`,
	}, cluster.KindNode, func(s *report.Situation, name string) (document, error) {
		name = strings.TrimPrefix(name, "node/")
		node := s.Cluster.Node(name)
		if node == nil {
			return nil, whatif.NoSuchNode(s.Cluster, name)
		}
		return s.Node(node), nil
	})
}

func (q *inquiry) explainPod(s *report.Situation, name string) (document, error) {
	namespace := q.podNamespace()
	// kubectl get -o name prints pod/NAME, and plan prints NAMESPACE/NAME.
	if prefix, rest, cut := strings.Cut(name, "/"); cut {
		if name = rest; prefix != "pod" || s.Cluster.Namespace(prefix).Name != "" {
			namespace = prefix
		}
	}
	known := knownPods(s)
	matches := slices.DeleteFunc(slices.Clone(known), func(full string) bool {
		return full != namespace+"/"+name && (namespace != "" || !strings.HasSuffix(full, "/"+name))
	})
	if len(matches) > 1 {
		return nil, fmt.Errorf("several namespaces have a pod %s: name one of %s", name, strings.Join(matches, ", "))
	}
	if len(matches) == 1 {
		namespace, _, _ = strings.Cut(matches[0], "/")
		if doc, found := s.Pod(namespace, name); found {
			return doc, nil
		}
	}
	problem := fmt.Sprintf("there is no pod %q", name)
	if namespace != "" {
		problem += fmt.Sprintf(" in the namespace %q", namespace)
	}
	if s.Source.State != "" {
		problem += fmt.Sprintf(", and none of the controller's last %d moves took one", state.MaxRecent)
	}
	return nil, errors.New(problem + terminal.Suggest(name, known))
}

// knownPods lists those that exist or are remembered, as NAMESPACE/NAME.
func knownPods(s *report.Situation) []string {
	var names []string
	for object := range s.Cluster.All(cluster.KindPod) {
		if pod, ok := object.(*cluster.Pod); ok && !pod.Assumed {
			names = append(names, pod.String())
		}
	}
	for _, record := range s.Records() {
		names = append(names, record.Namespace+"/"+record.Pod)
		if record.Replacement != "" {
			names = append(names, record.Namespace+"/"+record.Replacement)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
