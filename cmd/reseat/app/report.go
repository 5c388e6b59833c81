package app

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"reseat.dev/reseat/cmd/reseat/audit"
	"reseat.dev/reseat/controller/state"
)

// reporting is the flags of reseat report.
type reporting struct {
	connection   connection
	installation installation
	files        []string
	output       outputFormat
	filter       audit.Filter
	since        time.Duration
}

func newReportCommand() *cobra.Command {
	var r reporting
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Sum up what has moved, or would have, and what that cost",
		Long: `Sum up moves by namespace, workload, strategy and outcome, with their downtime and the
commonest holds. It reads the last moves from the controller's state. Its JSON log covers
any length of time, holds, and dry runs too.`,
		Example: `  reseat report -n shop --since 24h
  kubectl logs -n reseat -l app.kubernetes.io/name=reseat --tail=-1 | reseat report --from -`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if r.since < 0 {
				return fmt.Errorf("--since is %s, and can't be negative", r.since)
			} else if r.since > 0 {
				r.filter.Since = time.Now().Add(-r.since)
			}
			read := r.readState
			if len(r.files) > 0 {
				read = r.readLogs
			}
			report, err := read(cmd)
			if err != nil {
				return err
			}
			return r.output.print(cmd.OutOrStdout(), report)
		},
	}
	flags := cmd.Flags()
	r.connection.addFlags(flags)
	r.installation.addFlags(flags)
	flags.StringArrayVar(&r.files, "from", nil, `read the controller's JSON log in place of its state; "-" is standard input; may be repeated`)
	flags.StringVarP(&r.filter.Namespace, "namespace", "n", "", "count only this namespace's pods")
	flags.DurationVar(&r.since, "since", 0, "count only this much of the recent past, in hours at most: a week is 168h")
	flags.VarP(&r.output, "output", "o", "json, yaml or wide")
	return cmd
}

func (r *reporting) readLogs(cmd *cobra.Command) (*audit.Report, error) {
	var names []string
	for _, path := range r.files {
		names = append(names, fileName(path))
	}
	log := audit.NewLog(strings.Join(names, ", "), r.filter)
	for _, path := range r.files {
		if err := readInto(log.Read, path, cmd.InOrStdin()); err != nil {
			return nil, fmt.Errorf("--from %s: %w", path, err)
		}
	}
	return log.Report()
}

func (r *reporting) readState(cmd *cobra.Command) (*audit.Report, error) {
	client, err := r.connection.clientset()
	if err != nil {
		return nil, err
	}
	namespace, _, err := r.installation.findOne(cmd.Context(), client)
	if err != nil {
		return nil, err
	}
	store := state.NewStore(client.CoreV1(), namespace)
	saved, err := store.Read(cmd.Context())
	if errors.Is(err, state.ErrMissing) {
		return nil, fmt.Errorf("there is no %s. A dry run writes none, so pass --from its JSON log", store)
	} else if err != nil {
		return nil, err
	}
	return audit.OfState(store.String(), &saved, r.filter), nil
}
