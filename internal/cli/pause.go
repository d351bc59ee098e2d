package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/resource"
)

func (a *app) newPause() *cobra.Command {
	return a.newSwitch(api.VerbPause, "Stop all work on a resource's hosts, for maintenance", `Stop all work on a resource's hosts, for maintenance.

The command returns once the step under way has ended. The resource is still
observed and shows its pending steps. It stays paused through apply and through
a restart of the daemon, until "airlift resume".`)
}

func (a *app) newResume() *cobra.Command {
	return a.newSwitch(api.VerbResume, "Let the work on a paused resource go on", "")
}

func (a *app) newSwitch(verb, short, long string) *cobra.Command {
	var folder string
	var all bool
	waiting := waitFlags{wait: true, quiet: true}
	cmd := &cobra.Command{
		Use: verb + " KIND NAME|ID | --all", Short: short, Long: long,
		Args:              arguments(0, 2),
		ValidArgsFunction: a.completeKindThenName,
		RunE: a.withClient(func(cmd *cobra.Command, daemon *client.Client, args []string) error {
			if all != (len(args) == 0) || len(args) == 1 {
				return errors.New("usage: " + cmd.UseLine())
			}
			targets, err := findHosted(cmd.Context(), daemon, args, folder)
			if err != nil {
				return err
			}
			for _, r := range targets {
				if r.Status.Step != "" {
					fmt.Fprintf(cmd.ErrOrStderr(), "%s is still %s\n", r, printable(r.Status.Step))
				}
			}
			return waiting.orderAll(cmd, daemon, targets, verb, verb+"d")
		}),
	}
	cmd.Flags().StringVarP(&folder, "folder", "n", "", folderUsage)
	cmd.Flags().BoolVar(&all, "all", false, "every resource that runs on hosts")
	cmd.Flags().DurationVar(&waiting.timeout, "timeout", 10*time.Minute, "how long to wait for the step under way")
	return cmd
}

// findHosted returns the resource that KIND and NAME name, or without them all that run on hosts.
func findHosted(ctx context.Context, daemon *client.Client, args []string, folder string) (targets []*resource.Resource, err error) {
	if len(args) > 0 {
		r, err := find(ctx, daemon, args[0], args[1], folder)
		if err == nil && !kindNamed(r.Kind).Hosted {
			err = fmt.Errorf("%s runs nothing on hosts, so it cannot be paused; pause the service that uses it", r)
		}
		return []*resource.Resource{r}, err
	}
	for _, kind := range knownKinds() {
		if kind.Hosted {
			found, err := list(ctx, daemon, kind, folder, client.Filter{})
			if err != nil {
				return nil, err
			}
			targets = append(targets, found...)
		}
	}
	return targets, nil
}
