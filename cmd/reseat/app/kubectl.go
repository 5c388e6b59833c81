package app

import (
	"regexp"

	"github.com/spf13/cobra"
)

// The names under which kubectl looks for a plugin, and for its completion.
const (
	pluginName           = "kubectl-reseat"
	pluginCompletionName = "kubectl_complete-reseat"
)

// ownCommand matches the program's name where an example calls it.
var ownCommand = regexp.MustCompile(`(?m)(^ *|\| )reseat `)

// newPluginCommand is the root command as kubectl runs it.
func (p *program) newPluginCommand() *cobra.Command {
	root := p.newRootCommand()
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl reseat"}
	// Whoever types just "kubectl reseat" expects help, and not evictions.
	run := root.RunE
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if !cmd.Flags().Changed("once") && !cmd.Flags().Changed("dry-run") {
			return cmd.Help()
		}
		return run(cmd, args)
	}
	root.Example = "  reseat plan\n  reseat explain pod NAME\n  reseat run"
	for commands := []*cobra.Command{root}; len(commands) > 0; commands = append(commands[1:], commands[0].Commands()...) {
		commands[0].Example = ownCommand.ReplaceAllString(commands[0].Example, "${1}kubectl reseat ")
	}
	return root
}

// newPluginCompletionCommand answers kubectl's request for the words that may follow args.
func (p *program) newPluginCompletionCommand(args []string) *cobra.Command {
	root := p.newPluginCommand()
	root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, args...))
	return root
}
