package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/resource"
)

func (a *App) newPause() *cobra.Command {
	cmd := a.newPauseOrResume(api.VerbPause, "Stop all work on a resource's hosts, for maintenance")
	cmd.Long = `Stop all work on a resource's hosts, for maintenance.

The command returns once the step under way has ended. The resource is still
observed and shows its pending steps. It stays paused through apply and through
a restart of the daemon, until "airlift resume".`
	return cmd
}

func (a *App) newResume() *cobra.Command {
	return a.newPauseOrResume(api.VerbResume, "Let the work on a paused resource go on")
}

func (a *App) newPauseOrResume(verb, short string) *cobra.Command {
	cmd := &cobra.Command{
		Use:               verb + " KIND NAME|ID | --all",
		Short:             short,
		Example:           Examples("airlift "+verb+" {service} kv", "airlift "+verb+" --all"),
		Args:              Arguments(0, 2),
		ValidArgsFunction: a.completeKindThenName,
	}
	folder := FolderFlag(cmd)
	all := cmd.Flags().Bool("all", false, "every resource that runs on hosts")
	waiting := a.AlwaysWait(cmd, 10*time.Minute, "how long to wait for the step under way")

	return a.WithDaemon(cmd, func(ctx context.Context, args []string) error {
		targets, err := a.findHostedTargets(ctx, cmd, args, *all, *folder)
		if err != nil {
			return err
		}
		for _, r := range targets {
			if r.Status.Step != "" {
				fmt.Fprintf(a.Stderr, "%s is still %s\n", r, Printable(r.Status.Step))
			}
		}
		return waiting.OperateAll(ctx, targets, verb, verb+"d")
	})
}

// findHostedTargets is for a command that takes KIND NAME or --all.
func (a *App) findHostedTargets(
	ctx context.Context, cmd *cobra.Command, args []string, all bool, folder string,
) ([]*resource.Resource, error) {
	args = SplitTarget(args)
	if all && len(args) == 0 {
		return a.listHosted(ctx, folder)
	}
	if all || len(args) != 2 {
		return nil, usageError(cmd)
	}
	r, err := a.Find(ctx, args[0], args[1], folder)
	if err != nil {
		return nil, err
	}
	if !a.Kind(r.Kind).Hosted {
		return nil, fmt.Errorf("%s runs nothing on hosts, so there is nothing to %s; name the service that uses it",
			r, cmd.Name())
	}
	return []*resource.Resource{r}, nil
}

func (a *App) listHosted(ctx context.Context, folder string) ([]*resource.Resource, error) {
	var all []*resource.Resource
	for _, kind := range a.Kinds.Kinds().Hosted() {
		found, err := a.List(ctx, kind, folder, client.Filter{})
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}
