package kindcmd

import (
	"context"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/cli"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/resource"
)

func (c commands) newEtcd() *cobra.Command {
	return cli.Group("etcd", "Work with an etcd cluster",
		c.newEtcdEnv(), c.newEtcdClientCert(), c.newEtcdReplace(), c.newEtcdRotateCA(),
		c.newEtcdSnapshot(), c.newSnapshots(), c.newEtcdRestore())
}

func (c commands) newEtcdReplace() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replace CLUSTER INSTANCE",
		Short: "Move an instance to another VM, also when its own is gone for good",
		Long: `Move an instance to another VM, also when its own is gone for good.

A live member leaves after its successor has joined, and a dead one before. The
old VM is wiped once etcd has confirmed the removal, or when it answers again.`,
		Args: cli.Arguments(2, 2),
	}
	waiting := c.WaitFlags(cmd)
	return c.ForResource(etcd.Kind, cmd, func(ctx context.Context, r *resource.Resource, args []string) error {
		request := etcd.ReplaceRequest{Instance: args[0]}
		return waiting.Operate(ctx, r, api.VerbReplace, request, "is replacing instance "+args[0])
	})
}

func (c commands) newEtcdRotateCA() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate-ca CLUSTER [--finish]",
		Short: "Roll to a new CA, and trust both until --finish",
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
