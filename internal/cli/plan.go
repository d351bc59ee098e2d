package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/view"
)

func (a *App) newPlan() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan -f FILE|DIR|-",
		Short: "Show what apply would do, and change nothing",
		Example: Examples(
			"airlift plan -f cluster.yaml",
			"airlift plan -f team.yaml --prune -l team=web --detailed-exitcode",
		),
		Long: `Show what apply would do, and change nothing.

It checks the resources as apply does, and shows the fields that would change,
the Machines that would be claimed, and the steps in their order. The steps come
from a fresh look at the hosts, and hold as long as nothing else happens.`,
		Args: Arguments(0, 0),
	}
	input := addSubmissionFlags(cmd)
	detailed := cmd.Flags().Bool("detailed-exitcode", false, "exit with 2 if anything would change or any step is due")
	return a.WithDaemon(cmd, func(ctx context.Context, _ []string) error {
		submission, err := a.loadSubmission(input)
		if err != nil {
			return err
		}
		plans, err := a.Daemon.Plan(ctx, submission)
		if err != nil {
			return err
		}
		for _, plan := range plans {
			if err := writeCompactPage(a.Stdout, view.Plan(plan)); err != nil {
				return err
			}
		}
		if *detailed && slices.ContainsFunc(plans, changesAnything) {
			return ErrFindings
		}
		return nil
	})
}

func changesAnything(plan api.Plan) bool {
	return plan.Action != string(admission.Unchanged) || len(plan.Steps) > 0
}
