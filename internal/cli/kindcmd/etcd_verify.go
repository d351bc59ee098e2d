package kindcmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/cli"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/snapshot"
)

// latest stands for a cluster's newest good snapshot.
const latest = "latest"

func (c commands) newSnapshotsVerify() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify SNAPSHOT",
		Short: "Run a restore drill: restore a snapshot in isolation, start etcd on it and read it through",
		Long: `Run a restore drill: restore a snapshot in isolation, start etcd on it and read it
through. That happens on a follower's host, beside the member, which it does not
touch. The result shows in "airlift etcd snapshots list".`,
		Example: cli.Examples(
			"airlift etcd snapshots verify 01k3v5x7z9b1d3f5h7k9m1p3r5",
			"airlift etcd snapshots verify latest --on kv",
		),
		Args: cli.Arguments(1, 1),
	}
	on := cmd.Flags().String("on", "", "the cluster whose host to use (default the snapshot's own)")
	folder := cli.FolderFlag(cmd)
	waiting := c.AlwaysWait(cmd, time.Hour, "how long to wait; the daemon goes on regardless")
	return c.WithDaemon(cmd, func(ctx context.Context, args []string) error {
		cluster, about, err := c.findDrill(ctx, args[0], *on, *folder)
		if err != nil {
			return err
		}
		err = waiting.Follow(ctx, func() ([]api.Result, error) {
			result, err := c.Submit(ctx, cluster, etcd.VerbVerify, etcd.VerifyRequest{Snapshot: about.ID})
			return []api.Result{result}, err
		})
		if err != nil {
			// That is the state of the request, which would here be taken for the cluster's.
			if _, cause, failed := strings.Cut(err.Error(), string(resource.UnableToReconcile)+": "); failed {
				return errors.New(cause)
			}
			return err
		}
		about, err = c.findSnapshot(ctx, about.ID)
		if err != nil || about.Verification == nil {
			return err
		}
		fmt.Fprintf(c.Stdout, "snapshot %s is good: etcd started on it and read its %d keys\n",
			about.ID, about.Verification.Keys)
		return nil
	})
}

func (c commands) findDrill(ctx context.Context, id, on, folder string) (*resource.Resource, snapshot.Info, error) {
	if id == latest && on == "" {
		return nil, snapshot.Info{}, fmt.Errorf("with %s, name the cluster with --on", latest)
	}
	if id == latest {
		cluster, err := c.Find(ctx, etcd.Kind, on, folder)
		if err != nil {
			return nil, snapshot.Info{}, err
		}
		about, err := c.latestSnapshot(ctx, cluster)
		return cluster, about, err
	}
	about, err := c.findSnapshot(ctx, id)
	if err != nil {
		return nil, about, err
	}
	if on != "" {
		cluster, err := c.Find(ctx, etcd.Kind, on, folder)
		return cluster, about, err
	}
	cluster, err := c.Find(ctx, etcd.Kind, about.ClusterID, "")
	if err != nil {
		return nil, about, fmt.Errorf("%w; if the snapshot's cluster is gone, name another with --on", err)
	}
	return cluster, about, nil
}

func (c commands) findSnapshot(ctx context.Context, id string) (snapshot.Info, error) {
	all, err := c.snapshots(ctx)
	if err != nil {
		return snapshot.Info{}, err
	}
	at := slices.IndexFunc(all, func(s snapshot.Info) bool { return s.ID == resource.Key(id) })
	if at < 0 {
		return snapshot.Info{}, fmt.Errorf("no snapshot has the id %q; see `airlift etcd snapshots list`", id)
	}
	return all[at], nil
}

func (c commands) latestSnapshot(ctx context.Context, cluster *resource.Resource) (snapshot.Info, error) {
	var reply etcd.LatestSnapshot
	if err := c.Daemon.Post(ctx, c.Kind(etcd.Kind), cluster.Metadata.ID, etcd.VerbLatest, nil, &reply); err != nil {
		return snapshot.Info{}, err
	}
	for _, reason := range reply.Skipped {
		fmt.Fprintln(c.Stderr, "warning: a newer snapshot is passed over:", reason)
	}
	return reply.Snapshot, nil
}
