package app

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/kube"
)

const (
	// requestTime bounds the calls that make or withdraw a request.
	requestTime = 30 * time.Second
	// answerTime is how long the question after Ctrl-C waits.
	answerTime = 30 * time.Second
)

// mover is the flags of reseat move.
type mover struct {
	conn      connection
	where     installation
	namespace string
	to        string
	cordon    bool
	withdraw  bool
	wait      bool
	timeout   time.Duration
}

func newMoveCommand() *cobra.Command {
	m := &mover{}
	cmd := &cobra.Command{
		Use:   "move",
		Short: "Ask the controller to move a pod or clear a node, and follow it",
		Long: `Annotate a pod or a node reseat.dev/move: "true", and follow the moves that the
running controller makes. Every rule applies, as to any other move. It exits 0 when
all have moved, and otherwise 1 with the reason for each pod that is held.`,
		Example: "  reseat move pod web-5d9c7b6f4-x2k8p -n shop\n  reseat move pod db-0 --to n3\n  reseat move node n1 --cordon",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("say what to move: 'reseat move pod NAME' or 'reseat move node NAME'")
		},
	}
	pod := &cobra.Command{
		Use: "pod [NAMESPACE/]NAME", Short: "Move one pod to another node", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			namespace, name, qualified := strings.Cut(args[0], "/")
			if !qualified {
				name = namespace
			}
			// kubectl get -o name prints pod/NAME. In a namespace called pod, --namespace says so.
			if !qualified || namespace == "pod" || namespace == "pods" {
				namespace = cmp.Or(m.namespace, m.conn.namespace())
			}
			if cmd.Flags().Changed("to") && m.to == "" {
				return errors.New("--to needs the name of a node")
			}
			if namespace == "" || name == "" || m.namespace != "" && m.namespace != namespace {
				return fmt.Errorf("%q names no pod: write NAME with --namespace, or NAMESPACE/NAME", args[0])
			}
			return m.connect(cmd, &request{namespace: namespace, name: name, to: m.to})
		},
		ValidArgsFunction: m.completing(cluster.KindPod),
	}
	node := &cobra.Command{
		Use: "node NAME", Short: "Move every pod off a node, but for DaemonSet and static pods", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return m.connect(cmd, &request{name: strings.TrimPrefix(args[0], "node/"), cordon: m.cordon})
		},
		ValidArgsFunction: m.completing(cluster.KindNode),
	}
	pod.Flags().StringVarP(&m.namespace, "namespace", "n", "", "namespace of the pod (default: the context's)")
	pod.Flags().StringVar(&m.to, "to", "", "the node to move it to; unless the scheduler would choose that, the controller needs --pin")
	cobra.CheckErr(pod.RegisterFlagCompletionFunc("to", completeNames(func(cmd *cobra.Command) ([]string, error) {
		return m.conn.names(cmd.Context(), cluster.KindNode, "")
	})))
	node.Flags().BoolVar(&m.cordon, "cordon", false, "cordon the node too, so that no replacement can come back")
	flags := cmd.PersistentFlags()
	m.conn.addFlags(flags)
	m.where.addFlags(flags)
	flags.BoolVar(&m.withdraw, "withdraw", false, "take back an earlier request")
	flags.BoolVar(&m.wait, "wait", true, "follow the moves; with --wait=false only the request is made")
	flags.DurationVar(&m.timeout, "timeout", 30*time.Minute, "how long to follow the moves")
	cmd.AddCommand(pod, node)
	return cmd
}

// completing offers names for the one argument.
func (m *mover) completing(kind cluster.Kind) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		namespace := ""
		if kind == cluster.KindPod {
			namespace = cmp.Or(m.namespace, m.conn.namespace())
		}
		return completeNames(func(cmd *cobra.Command) ([]string, error) { return m.conn.names(cmd.Context(), kind, namespace) })(cmd, args, typed)
	}
}

func (m *mover) connect(cmd *cobra.Command, r *request) error {
	switch {
	case m.timeout <= 0:
		return fmt.Errorf("--timeout is %s, and must be above 0", m.timeout)
	case m.withdraw && m.to != "":
		return errors.New("--withdraw and --to don't go together; --withdraw alone takes back any request")
	case m.withdraw && m.cordon:
		return errors.New("--withdraw and --cordon don't go together; to uncordon a node use kubectl")
	}
	client, err := m.conn.clientset()
	if err != nil {
		return err
	}
	return m.run(cmd, client, r)
}

func (m *mover) run(cmd *cobra.Command, client kube.Client, r *request) error {
	r.client = client
	ctx, cancel := context.WithTimeout(cmd.Context(), requestTime)
	defer cancel()
	if m.withdraw {
		return r.withdraw(ctx, cmd.OutOrStdout())
	}
	if err := r.check(ctx); err != nil {
		return err
	}
	r.by = whoAmI(ctx, client)
	if !m.wait {
		err := r.make(ctx, cmd.OutOrStdout())
		if err == nil && r.ofNode() {
			cmd.PrintErrf("Pods that land on it later will be moved too, until you run: %s\n", r.withdrawCommand())
		}
		return err
	}
	namespace, _, err := m.where.findOne(ctx, client)
	if err != nil {
		return err
	}
	f := newFollower(r, state.NewStore(client.CoreV1(), namespace), cmd.OutOrStdout())
	if err := f.begin(ctx); err != nil {
		return err
	}
	if err := r.make(ctx, cmd.OutOrStdout()); err != nil {
		return err
	}
	err = f.follow(cmd.Context(), m.timeout)
	if cmd.Context().Err() != nil {
		return offerToWithdraw(cmd, r)
	}
	// With no error, whatever is left on the node came after the request.
	fulfilled := f.cleared || err == nil
	if !fulfilled && !errors.Is(err, errRequestGone) {
		return fmt.Errorf("%w\nThe request stands. To take it back: %s", err, r.withdrawCommand())
	}
	if fulfilled {
		err = errors.Join(err, r.fulfil(cmd.Context()))
	}
	return err
}

// offerToWithdraw leaves the request as it is unless somebody answers.
func offerToWithdraw(cmd *cobra.Command, r *request) error {
	cmd.PrintErr("\nWithdraw the request? Pods that have been evicted stay moved. [Y/n] ")
	if !agrees(cmd.InOrStdin()) {
		cmd.PrintErrln()
		return fmt.Errorf("interrupted\nThe request stands. To take it back: %s", r.withdrawCommand())
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(cmd.Context()), requestTime)
	defer cancel()
	return errors.Join(errors.New("interrupted"), r.withdraw(ctx, cmd.OutOrStdout()))
}

func agrees(in io.Reader) bool {
	answer := make(chan bool, 1)
	go func() {
		line, err := bufio.NewReader(in).ReadString('\n')
		word := strings.ToLower(strings.TrimSpace(line))
		answer <- word == "y" || word == "yes" || word == "" && err == nil
	}()
	select {
	case agreed := <-answer:
		return agreed
	case <-time.After(answerTime):
		return false
	}
}
