package kindcmd

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/cli"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/resource"
)

func (c commands) newMachine() *cobra.Command {
	return cli.Group("machine", "Work with Machines", c.newMachineAccept(), c.newMachineDrain(), c.newMachineUndrain())
}

func (c commands) newMachineDrain() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "drain MACHINE",
		Short:   "Take a Machine out of service, for maintenance",
		Example: cli.Examples("airlift machine drain vm-2"),
		Long: `Take a Machine out of service, for maintenance.

Its etcd member hands over leadership and stops, and stays down through a boot.
That is refused unless the other members are seen to keep the quorum. Airlift
then leaves the host alone, and goes on caring for the others. A free Machine is
only kept from being claimed. The command returns once the host is drained.`,
		Args: cli.Arguments(1, 1),
	}
	// A script that goes on to patch the host must not be able to miss a refusal.
	waiting := c.AlwaysWait(cmd, 10*time.Minute, "how long to wait; the daemon goes on regardless")
	cmd.Flags().Bool("wait", true, "has no effect, since a drain is always waited for")
	return c.ForResource(machine.Kind, cmd, func(ctx context.Context, r *resource.Resource, _ []string) error {
		return waiting.OperateAll(ctx, []*resource.Resource{r}, api.VerbDrain, "drained")
	})
}

func (c commands) newMachineUndrain() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "undrain MACHINE",
		Short:   "Put a drained Machine back in service",
		Example: cli.Examples("airlift machine undrain vm-2 --wait"),
		Long: `Put a drained Machine back in service.

With --wait the command returns once its etcd member has caught up.`,
		Args: cli.Arguments(1, 1),
	}
	waiting := c.WaitFlags(cmd)
	return c.ForResource(machine.Kind, cmd, func(ctx context.Context, r *resource.Resource, _ []string) error {
		return waiting.Operate(ctx, r, api.VerbUndrain, nil, "is returning to service")
	})
}

func (c commands) newMachineAccept() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "accept MACHINE...",
		Short:   "Go on with hosts that are ahead of a store from an old backup",
		Example: cli.Examples("airlift machine accept vm-1 vm-2 vm-3"),
		Long: `Go on with hosts that are ahead of a store from an old backup.

Their services are then brought to the specs that this store has, so apply the
current manifests first.`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: c.CompleteName(machine.Kind),
	}
	folder := cli.FolderFlag(cmd)
	waiting := c.AlwaysWait(cmd, 10*time.Minute, "how long to wait for the hosts")
	return c.WithDaemon(cmd, func(ctx context.Context, args []string) error {
		machines, err := c.findMachines(ctx, args, *folder)
		if err != nil {
			return err
		}
		return waiting.OperateAll(ctx, machines, machine.VerbAccept, "accepted")
	})
}

// findMachines returns the named ones, or without names all.
func (c commands) findMachines(ctx context.Context, names []string, folder string) ([]*resource.Resource, error) {
	if len(names) == 0 {
		return c.allMachines(ctx, folder)
	}
	var machines []*resource.Resource
	for _, name := range names {
		r, err := c.Find(ctx, machine.Kind, name, folder)
		if err != nil {
			return nil, err
		}
		machines = append(machines, r)
	}
	return machines, nil
}

func (c commands) allMachines(ctx context.Context, folder string) ([]*resource.Resource, error) {
	machines, err := c.List(ctx, c.Kind(machine.Kind), folder, client.Filter{})
	if err != nil {
		return nil, err
	}
	if len(machines) == 0 {
		return nil, errors.New("no Machine is registered; describe them to `airlift apply`")
	}
	cli.SortByName(machines)
	return machines, nil
}
