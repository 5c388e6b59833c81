package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"reseat.dev/reseat/cmd/reseat/app"
)

// commands lists the commands, their aliases and their flags, under each name that the program answers to.
func commands() ([]string, error) {
	defer func(own string) { os.Args[0] = own }(os.Args[0])
	var lines []string
	for _, program := range []string{"reseat", "descheduler", "kubectl-reseat"} {
		os.Args[0] = program
		lines = append(lines, describe(app.NewCommand())...)
	}
	return lines, nil
}

func describe(cmd *cobra.Command) []string {
	path := cmd.CommandPath()
	lines := []string{path}
	for _, alias := range cmd.Aliases {
		lines = append(lines, path+" alias "+alias)
	}
	for _, flags := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
		flags.VisitAll(func(flag *pflag.Flag) {
			lines = append(lines, fmt.Sprintf("%s --%s %s %q", path, flag.Name, flag.Value.Type(), flag.DefValue))
			if flag.Shorthand != "" {
				lines = append(lines, fmt.Sprintf("%s -%s is --%s", path, flag.Shorthand, flag.Name))
			}
		})
	}
	for _, child := range cmd.Commands() {
		lines = append(lines, describe(child)...)
	}
	return lines
}
