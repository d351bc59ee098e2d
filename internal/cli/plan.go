package cli

import (
	"context"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/view"
)

func (a *App) newPlan() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan -f FILE|DIR|-",
		Short: "Show what apply would do, and change nothing",
		Long: `Show what apply would do, and change nothing.

It checks the resources as apply does, and shows the fields that would change,
the Machines that would be claimed, and the steps in their order. The steps come
from a fresh look at the hosts, and hold as long as nothing else happens.`,
		Args: Arguments(0, 0),
	}
	files := fileFlag(cmd)
	RequireFlags(cmd, "file")
	return a.WithDaemon(cmd, func(ctx context.Context, _ []string) error {
		resources, err := a.loadManifests(*files)
		if err != nil {
			return err
		}
		plans, err := a.Daemon.Plan(ctx, resources...)
		if err != nil {
			return err
		}
		for _, plan := range plans {
			if err := writeCompactPage(a.Stdout, view.Plan(plan)); err != nil {
				return err
			}
		}
		return nil
	})
}
