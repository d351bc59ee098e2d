package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/api"
)

func (a *App) newRefresh() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "refresh KIND NAME|ID | --all",
		Short:   "Bring a resource's hosts to the daemon's playbooks and bundle",
		Example: Examples("airlift refresh {service} kv --wait", "airlift refresh --all --wait"),
		Long: `Bring a resource's hosts to the daemon's playbooks and bundle.

A new Airlift or bundle changes no host by itself, and the status says which
hosts are behind. A service restarts only if its configuration has changed, and
a cluster one member at a time. With --all and --wait, one resource is refreshed
after another, and the first failure stops the rest.`,
		Args:              Arguments(0, 2),
		ValidArgsFunction: a.completeKindThenName,
	}
	folder := FolderFlag(cmd)
	all := cmd.Flags().Bool("all", false, "every resource that runs on hosts")
	waiting := a.WaitFlags(cmd)
	return a.WithDaemon(cmd, func(ctx context.Context, args []string) error {
		targets, err := a.findHostedTargets(ctx, cmd, args, *all, *folder)
		if err != nil {
			return err
		}
		waiting.final = waiting.final && len(targets) == 1
		var refusals []error
		for _, r := range targets {
			err := waiting.Operate(ctx, r, api.VerbRefresh, nil, "is being refreshed")
			if err != nil && waiting.wait {
				return err
			}
			refusals = append(refusals, err)
		}
		return errors.Join(refusals...)
	})
}
