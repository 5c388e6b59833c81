package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

// newRootCommand is the run command under the program's own name, with all the
// others beneath it.
func newRootCommand() *cobra.Command {
	root := withSubcommands(newRunCommand())
	root.Use, root.Short = "reseat", "An event-driven descheduler for Kubernetes"
	return root
}

func withSubcommands(root *cobra.Command) *cobra.Command {
	root.Args = nil // so that a mistyped command gets a suggestion
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see '%s --help')", err, cmd.CommandPath())
	})
	root.AddCommand(
		newRunCommand(),
		newPlanCommand(),
		newExplainCommand(),
		newValidateCommand(),
		newConvertCommand(),
		newMoveCommand(),
		newPauseCommand(),
		newResumeCommand(),
		newCleanupCommand(),
		newVersionCommand(),
	)
	return root
}
