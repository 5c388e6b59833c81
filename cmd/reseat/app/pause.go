package app

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/internal/kube"
)

const (
	pauseTimeout = 30 * time.Second
	// confirmationTime is how long pause waits for a leader to say that it obeys.
	confirmationTime = 2 * time.Second
)

func newPauseCommand() *cobra.Command {
	var (
		conn   connection
		where  installation
		reason string
	)
	cmd := &cobra.Command{
		Use:   "pause",
		Short: "Stop all evictions until reseat resume",
		Long: `Stop all evictions within a second. The pause outlives restarts, failover and
upgrades, and can be set while no controller is running. Unless --state-namespace
names one, every reseat in the cluster is paused.`,
		Example: "  reseat pause\n  reseat pause --reason 'storage migration'",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := conn.clientset()
			if err != nil {
				return err
			}
			return pauseAll(cmd, client, where, reason)
		},
	}
	conn.addFlags(cmd.Flags())
	where.addFlags(cmd.Flags())
	cmd.Flags().StringVar(&reason, "reason", "", "why, for whoever finds it paused")
	return cmd
}

func pauseAll(cmd *cobra.Command, client kube.Client, where installation, reason string) error {
	ctx, cancel := context.WithTimeout(cmd.Context(), pauseTimeout)
	defer cancel()
	namespaces, guessed, err := where.find(ctx, client)
	if err != nil {
		return fmt.Errorf("not paused: %w", err)
	}
	if guessed {
		cmd.PrintErrf("Warning: found no reseat in this cluster. Only one that keeps its state in %s will see this pause. For any other, pass --state-namespace with its namespace.\n", namespaces[0])
	}
	by := whoAmI(ctx, client)
	var failures []error
	var paused []*state.Store
	for _, namespace := range namespaces {
		store := state.NewStore(client.CoreV1(), namespace)
		was, err := store.Pause(ctx, by, reason)
		switch {
		case err != nil:
			err = fmt.Errorf("not paused: %w", err)
		case was.Paused:
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Already paused%s (%s).\n", pauseOrigin(&was), store)
		default:
			paused = append(paused, store)
		}
		failures = append(failures, err)
	}
	for _, store := range paused {
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "Paused (%s). %s\n", store, effectOfPause(ctx, store))
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// effectOfPause promises only what a leader has confirmed, because one that may not read the state goes on evicting.
func effectOfPause(ctx context.Context, store *state.Store) string {
	ctx, cancel := context.WithTimeout(ctx, confirmationTime)
	defer cancel()
	if store.AwaitObeyed(ctx) {
		return "Nothing is evicted until `reseat resume`."
	}
	return "No running reseat has confirmed it.\n" +
		"Any that may read this ConfigMap obeys until `reseat resume`. One that never could logs \"reseat pause has no effect\", and must be stopped."
}

func newResumeCommand() *cobra.Command {
	var (
		conn  connection
		where installation
	)
	cmd := &cobra.Command{
		Use:     "resume",
		Short:   "Lift a pause and close the breaker",
		Long:    "Let evictions start again, after reseat pause or after failed replacements have tripped the breaker.",
		Example: "  reseat resume",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := conn.clientset()
			if err != nil {
				return err
			}
			return resumeOne(cmd, client, where)
		},
	}
	conn.addFlags(cmd.Flags())
	where.addFlags(cmd.Flags())
	return cmd
}

func resumeOne(cmd *cobra.Command, client kube.Client, where installation) error {
	ctx, cancel := context.WithTimeout(cmd.Context(), pauseTimeout)
	defer cancel()
	namespace, stray, err := where.findOne(ctx, client)
	if err != nil {
		return err
	}
	if stray.Paused {
		if err := resume(ctx, cmd, client, defaultStateNamespace()); err != nil {
			return err
		}
	}
	return resume(ctx, cmd, client, namespace)
}

func resume(ctx context.Context, cmd *cobra.Command, client kube.Client, namespace string) error {
	store := state.NewStore(client.CoreV1(), namespace)
	if _, err := store.Read(ctx); errors.Is(err, state.ErrMissing) {
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Nothing to resume: there is no %s.\n", store)
		return err
	}
	was, err := store.Resume(ctx, whoAmI(ctx, client))
	switch {
	case err != nil:
	case was.Paused:
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Resumed (%s). It was paused%s.\n", store, pauseOrigin(&was))
	default:
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "It was not paused (%s). If the breaker was open, it is now closed.\n", store)
	}
	return err
}

// pauseOrigin quotes what others wrote, so that it stays text in a terminal.
func pauseOrigin(pause *state.Pause) string {
	var text string
	if pause.By != "" {
		text += fmt.Sprintf(" by %q", pause.By)
	}
	if !pause.PausedAt.IsZero() {
		text += " at " + pause.PausedAt.Format(time.RFC3339)
	}
	if pause.Reason != "" {
		text += fmt.Sprintf(": %q", pause.Reason)
	}
	return text
}

// whoAmI returns "" rather than hold up a pause.
func whoAmI(ctx context.Context, client kube.Client) string {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	review, err := client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return ""
	}
	return review.Status.UserInfo.Username
}
