package app

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// newRootCommand is the run command under the program's own name, with all the
// others beneath it.
func (p *program) newRootCommand() *cobra.Command {
	root := p.withSubcommands(p.newRunCommand())
	root.Use, root.Short = "reseat", "An event-driven descheduler for Kubernetes"
	return root
}

func (p *program) withSubcommands(root *cobra.Command) *cobra.Command {
	root.Args = nil // so that a mistyped command gets a suggestion
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentPreRunE = func(*cobra.Command, []string) error { return p.err }
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		// pflag's message would quote the token.
		if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && strings.HasPrefix(unknown.GetSpecifiedShortnames(), "token") {
			err = errors.New("write --token with two dashes")
		}
		return fmt.Errorf("%w (see '%s --help')", err, cmd.CommandPath())
	})
	root.AddCommand(
		p.newRunCommand(),
		p.newPlanCommand(),
		p.newExplainCommand(),
		p.newValidateCommand(),
		p.newConvertCommand(),
		newReportCommand(),
		newMoveCommand(),
		newPauseCommand(),
		newResumeCommand(),
		newCleanupCommand(),
		p.newVersionCommand(),
	)
	return root
}
