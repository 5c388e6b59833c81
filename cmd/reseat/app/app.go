// Package app builds reseat's commands, for reseat itself and for programs that add
// a Strategy to it. docs/extending.md has an example.
package app

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"reseat.dev/reseat/cmd/reseat/terminal"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/strategies"
)

// program is what the options decide, and every command shares.
type program struct {
	version string
	catalog policy.Catalog
	// upstream says that the program runs under upstream's name, with its defaults.
	upstream bool
	// err is what is wrong with the options.
	err error
}

// Option changes the program that NewCommand builds.
type Option func(*program)

// WithVersion sets the version that the program reports. Without one it reports
// what the Go toolchain recorded.
func WithVersion(version string) Option {
	return func(p *program) { p.version = version }
}

// NewCommand returns the root command. Under the name descheduler it has the flags
// and defaults of kubernetes-sigs/descheduler, and under kubectl-reseat it is a
// kubectl plugin.
func NewCommand(options ...Option) *cobra.Command { return commandFor(os.Args[0], options...) }

// commandFor chooses by the name that the program was started under.
func commandFor(path string, options ...Option) *cobra.Command {
	p := &program{catalog: strategies.Catalog}
	for _, option := range options {
		option(p)
	}
	switch strings.TrimSuffix(filepath.Base(path), ".exe") {
	case upstreamName:
		p.upstream = true
		return p.newDropInCommand()
	case pluginName:
		return p.newPluginCommand()
	case pluginCompletionName:
		return p.newPluginCompletionCommand(os.Args[1:])
	}
	return p.newRootCommand()
}

// Run executes the command until it ends or SIGINT or SIGTERM stops it. It prints
// any error, and returns the exit status.
func Run(cmd *cobra.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := cmd.ExecuteContext(ctx); err != nil {
		cmd.PrintErrln("reseat:", terminal.CleanLines(err.Error()))
		return 1
	}
	return 0
}
