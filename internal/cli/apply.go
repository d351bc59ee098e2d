package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
)

func (a *App) newApply() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply -f FILE|DIR|-",
		Short: "Create or update resources",
		Example: Examples(
			"airlift apply -f cluster.yaml --wait",
			"airlift apply -f team.yaml --prune --folder team",
		),
		Long: `Create or update resources. All are accepted, or none is.

A document is its resource's whole spec. One without an id is matched by kind,
name and folder.

Resources that the input leaves out stay, unless --prune is given. That deletes
those that are in the --folder and match each --label, except tokens, SSH keys
and what a transaction holds. It asks before it destroys data, and "airlift plan"
shows what it would delete.`,
		Args: Arguments(0, 0),
	}
	input := addSubmissionFlags(cmd)
	yes := cmd.Flags().BoolP("yes", "y", false, "let --prune destroy a cluster's data without asking")
	waiting := a.WaitFlags(cmd)
	return a.WithDaemon(cmd, func(ctx context.Context, _ []string) error {
		submission, err := a.loadSubmission(input)
		if err != nil {
			return err
		}
		if submission.Prune != nil && !*yes {
			if err := a.confirmPrune(ctx, submission); err != nil {
				return err
			}
		}
		return waiting.Follow(ctx, func() ([]api.Result, error) {
			results, err := a.Daemon.Submit(ctx, submission)
			for _, result := range results {
				a.PrintResult(result)
			}
			return results, err
		})
	})
}

// PrintResult tells what a request has done to a resource.
func (a *App) PrintResult(result api.Result) {
	line := fmt.Sprintf("%s %q %s", result.Kind, result.Name, result.Action)
	if a.Remote != nil {
		line = Printable(a.Remote.Result(result))
	}
	fmt.Fprintln(a.Stdout, line)
	if result.Paused && result.Action != string(admission.Unchanged) {
		fmt.Fprintf(a.Stderr, "%s %q is paused, so its hosts wait for `airlift resume`\n", result.Kind, result.Name)
	}
}
