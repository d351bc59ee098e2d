package kindcmd

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/cli"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/snapshot"
)

func (c commands) newEtcdSnapshot() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "snapshot CLUSTER",
		Short:   "Save a verified snapshot in the daemon's care, and print its id",
		Example: cli.Examples("airlift etcd snapshot kv --out kv.db"),
		Args:    cli.Arguments(1, 1),
	}
	out := cmd.Flags().String("out", "", "also export it to this file, unencrypted")
	waiting := c.AlwaysWait(cmd, time.Hour, "how long to wait; the daemon goes on regardless")
	return c.ForResource(etcd.Kind, cmd, func(ctx context.Context, r *resource.Resource, _ []string) error {
		var id string
		err := waiting.Follow(ctx, func() ([]api.Result, error) {
			result, err := c.Submit(ctx, r, etcd.VerbSnapshot, nil)
			id = result.RequestID // a snapshot has the id of the request for it
			return []api.Result{result}, err
		})
		if err != nil {
			return err
		}
		fmt.Fprintln(c.Stdout, id)
		if *out == "" {
			return nil
		}
		return c.exportSnapshot(ctx, id, *out)
	})
}

func (c commands) newSnapshots() *cobra.Command {
	return cli.Group("snapshots", "List, verify, export and delete snapshots",
		c.newSnapshotsList(), c.newSnapshotsVerify(), c.newSnapshotsExport(), c.newSnapshotsDelete())
}

func (c commands) newSnapshotsList() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list [CLUSTER]",
		Short:   "List snapshots, also those of clusters that are gone",
		Example: cli.Examples("airlift etcd snapshots list kv"),
		Args:    cli.Arguments(0, 1),
	}
	return c.WithDaemon(cmd, func(ctx context.Context, args []string) error {
		all, err := c.snapshots(ctx)
		if err != nil {
			return err
		}
		var shown []snapshot.Info
		for _, s := range all {
			if len(args) == 0 || args[0] == s.ClusterName || args[0] == s.ClusterID {
				shown = append(shown, s)
			}
		}
		return cli.WriteTable(c.Stdout, etcd.SnapshotTable(shown))
	})
}

func (c commands) newSnapshotsExport() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "export SNAPSHOT --out FILE",
		Short:   "Write a snapshot unencrypted, as etcdutl reads it",
		Example: cli.Examples("airlift etcd snapshots export 01k3v5x7z9b1d3f5h7k9m1p3r5 --out kv.db"),
		Args:    cli.Arguments(1, 1),
	}
	out := cmd.Flags().String("out", "", "the file to write")
	cli.RequireFlags(cmd, "out")
	return c.WithDaemon(cmd, func(ctx context.Context, args []string) error {
		return c.exportSnapshot(ctx, args[0], *out)
	})
}

func (c commands) newSnapshotsDelete() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete SNAPSHOT",
		Short:   "Delete a snapshot for good, with its copies on BackupTargets",
		Example: cli.Examples("airlift etcd snapshots delete 01k3v5x7z9b1d3f5h7k9m1p3r5"),
		Args:    cli.Arguments(1, 1),
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	return c.WithDaemon(cmd, func(ctx context.Context, args []string) error {
		if err := c.Confirm(ctx, *yes, "this destroys the snapshot "+args[0]+" and its copies", "delete"); err != nil {
			return err
		}
		return c.Daemon.Call(ctx, http.MethodDelete, snapshotRoute(args[0]), nil, &struct{}{})
	})
}

func snapshotRoute(id string) string { return "/snapshots/" + url.PathEscape(id) }

// snapshots lists those of all clusters, oldest first.
func (c commands) snapshots(ctx context.Context) ([]snapshot.Info, error) {
	var reply etcd.SnapshotList
	err := c.Daemon.Call(ctx, http.MethodGet, "/snapshots", nil, &reply)
	return reply.Snapshots, err
}

func (c commands) exportSnapshot(ctx context.Context, id, path string) error {
	return c.Files.Replace(path, 0o600, func(file io.Writer) error {
		data, err := c.Daemon.Open(ctx, http.MethodGet, snapshotRoute(id), nil)
		if err != nil {
			return err
		}
		defer data.Close()
		if _, err := io.Copy(file, data); err != nil {
			return fmt.Errorf("%w; if the snapshot is damaged, the daemon's log says so", err)
		}
		return nil
	})
}
