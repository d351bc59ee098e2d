package cli

import (
	"context"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/resource"
)

func (a *App) newDescribe() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "describe KIND NAME|ID",
		Short:   "Show a resource's status, its recent events and a failing task's output",
		Example: Examples("airlift describe {service} kv"),
	}
	return a.ForTarget(cmd, 0, func(ctx context.Context, r *resource.Resource, _ []string) error {
		history, err := a.Daemon.Events(ctx, r.Metadata.ID, 0)
		if err != nil {
			return err
		}
		return writePage(a.Stdout, a.View(ctx, r.Kind).Page(r, history.Events))
	})
}
