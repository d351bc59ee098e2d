package kindcmd

import (
	"context"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/cli"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/resource"
)

func (c commands) newEtcd() *cobra.Command {
	return cli.Group("etcd", "Work with an etcd cluster",
		c.newEtcdEnv(), c.newEtcdClientCert(), c.newEtcdReplace(), c.newEtcdRotateCA(),
		c.newEtcdSnapshot(), c.newSnapshots(), c.newEtcdRestore(), c.newEtcdRebuild(), c.newEtcdRestart())
}

func (c commands) newEtcdReplace() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "replace CLUSTER INSTANCE",
		Short:   "Move an instance to another VM, also when its own is gone for good",
		Example: cli.Examples("airlift etcd replace kv b --wait", "airlift etcd replace kv b --to vm-7"),
		Long: `Move an instance to another VM, also when its own is gone for good.

A live member leaves after its successor has joined, and a dead one before. The
old VM is wiped once etcd has confirmed the removal, or when it answers again.`,
		Args: cli.Arguments(2, 2),
	}
	to := cmd.Flags().String("to", "", "the free Machine to move to, in place of the pool's choice")
	waiting := c.WaitFlags(cmd)
	return c.ForResource(etcd.Kind, cmd, func(ctx context.Context, r *resource.Resource, args []string) error {
		request := etcd.ReplaceRequest{Instance: args[0]}
		if *to != "" {
			chosen, err := c.Find(ctx, machine.Kind, *to, "")
			if err != nil {
				return err
			}
			request.MachineID = chosen.Metadata.ID
		}
		return waiting.Operate(ctx, r, api.VerbReplace, request, "is replacing instance "+args[0])
	})
}

func (c commands) newEtcdRebuild() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rebuild CLUSTER INSTANCE",
		Short:   "Give a member a new copy of the data, on the same host",
		Example: cli.Examples("airlift etcd rebuild kv b --wait"),
		Long: `Give a member a new copy of the data, on the same host.

The member is removed and joins again as a learner, once the others are a healthy
quorum. Its old data stays on the host as member.removed.`,
		Args: cli.Arguments(2, 2),
	}
	waiting := c.WaitFlags(cmd)
	return c.ForResource(etcd.Kind, cmd, func(ctx context.Context, r *resource.Resource, args []string) error {
		request := etcd.RebuildRequest{Instance: args[0]}
		return waiting.Operate(ctx, r, etcd.VerbRebuild, request, "is rebuilding instance "+args[0])
	})
}

func (c commands) newEtcdRestart() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "restart CLUSTER [INSTANCE]",
		Short:   "Restart the members one at a time, or only one",
		Example: cli.Examples("airlift etcd restart kv --reboot --wait"),
		Long: `Restart the members one at a time, or only one.

Each waits until all others are healthy, and the leader first hands over. A
cluster of one serves no client meanwhile.`,
		Args: cli.Arguments(1, 2),
	}
	reboot := cmd.Flags().Bool("reboot", false, "reboot each member's host")
	waiting := c.WaitFlags(cmd)
	return c.ForResource(etcd.Kind, cmd, func(ctx context.Context, r *resource.Resource, args []string) error {
		request := etcd.RestartRequest{Reboot: *reboot}
		subject := "its members"
		if len(args) > 0 {
			request.Instance = args[0]
			subject = "instance " + args[0]
		}
		doing := "is restarting "
		if *reboot {
			doing = "is rebooting "
		}
		return waiting.Operate(ctx, r, etcd.VerbRestart, request, doing+subject)
	})
}

func (c commands) newEtcdRotateCA() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rotate-ca CLUSTER [--finish]",
		Short:   "Roll to a new CA, and trust both until --finish",
		Example: cli.Examples("airlift etcd rotate-ca kv --wait", "airlift etcd rotate-ca kv --finish --wait"),
		Long: `Roll to a new CA, and trust both until --finish.

In between, clients that know only the old CA keep working. Give them all the
new status.caCert, and new client certificates, before you finish.`,
		Args: cli.Arguments(1, 1),
	}
	finish := cmd.Flags().Bool("finish", false, "stop trusting the former CA")
	waiting := c.WaitFlags(cmd)
	return c.ForResource(etcd.Kind, cmd, func(ctx context.Context, r *resource.Resource, _ []string) error {
		doing := "is rolling to a new CA"
		if *finish {
			doing = "is dropping its former CA"
		}
		return waiting.Operate(ctx, r, etcd.VerbRotateCA, etcd.RotateCARequest{Finish: *finish}, doing)
	})
}
