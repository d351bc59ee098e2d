package cli

import (
	"context"

	"github.com/spf13/cobra"
)

func (a *App) newDescribe() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "describe KIND NAME|ID",
		Short:             "Show a resource's status, its recent events and a failing task's output",
		Args:              Arguments(2, 2),
		ValidArgsFunction: a.completeKindThenName,
	}
	folder := FolderFlag(cmd)
	return a.WithDaemon(cmd, func(ctx context.Context, args []string) error {
		r, err := a.Find(ctx, args[0], args[1], *folder)
		if err != nil {
			return err
		}
		history, err := a.Daemon.Events(ctx, r.Metadata.ID, 0)
		if err != nil {
			return err
		}
		return writePage(a.Stdout, a.Kinds.Named(r.Kind).View.Page(r, history.Events))
	})
}
