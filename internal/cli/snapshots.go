package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/atomicfile"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/snapshot"
)

func (a *app) newEtcdSnapshot() *cobra.Command {
	cmd := &cobra.Command{Use: "snapshot CLUSTER", Short: "Save a verified snapshot in the daemon's care, and print its id", Args: arguments(1, 1)}
	out := cmd.Flags().String("out", "", "also export it to this file, unencrypted")
	waiting := waitFlags{wait: true}
	cmd.Flags().DurationVar(&waiting.timeout, "timeout", time.Hour, "how long to wait; the daemon goes on regardless")
	return a.about(etcd.Kind, cmd, func(daemon *client.Client, r *resource.Resource, _ []string) error {
		var accepted api.Accepted
		err := waiting.follow(cmd, daemon, func() (results []api.Result, err error) {
			accepted, err = daemon.Order(cmd.Context(), kindNamed(r.Kind), r.Metadata.ID, etcd.VerbSnapshot, nil)
			return []api.Result{{Kind: r.Kind, Name: r.Metadata.Name, Accepted: accepted}}, err
		})
		if err != nil {
			return err
		}
		if fmt.Fprintln(cmd.OutOrStdout(), accepted.RequestID); *out == "" {
			return nil
		}
		return export(cmd.Context(), daemon, accepted.RequestID, *out)
	})
}

func export(ctx context.Context, daemon *client.Client, id, path string) error {
	return atomicfile.Replace(path, 0o600, func(w io.Writer) error { return daemon.ExportSnapshot(ctx, id, w) })
}

func (a *app) newSnapshots() *cobra.Command {
	list := &cobra.Command{
		Use: "list [CLUSTER]", Short: "List snapshots, also those of clusters that are gone", Args: arguments(0, 1),
		RunE: a.withClient(func(cmd *cobra.Command, daemon *client.Client, args []string) error {
			all, err := daemon.Snapshots(cmd.Context(), "")
			if err != nil {
				return err
			}
			rows := [][]string{{"ID", "CLUSTER", "AGE", "SIZE", "REVISION", "VERSION", "REASON"}}
			for _, s := range all {
				if len(args) == 0 || slices.Contains([]string{s.ClusterName, s.ClusterID}, args[0]) {
					rows = append(rows, []string{s.ID, s.ClusterName, age(s.Time), fmt.Sprintf("%.1f MB", float64(s.Size)/1e6), revisionOf(s), s.Version, s.Reason})
				}
			}
			return writeTable(cmd.OutOrStdout(), "", rows)
		}),
	}
	var out string
	exporting := &cobra.Command{
		Use: "export SNAPSHOT --out FILE", Short: "Write a snapshot unencrypted, as etcdutl reads it", Args: arguments(1, 1),
		RunE: a.withClient(func(cmd *cobra.Command, daemon *client.Client, args []string) error {
			return export(cmd.Context(), daemon, args[0], out)
		}),
	}
	exporting.Flags().StringVar(&out, "out", "", "the file to write")
	requireFlags(exporting, "out")
	var yes bool
	deleting := &cobra.Command{
		Use: "delete SNAPSHOT", Short: "Delete a snapshot for good", Args: arguments(1, 1),
		RunE: a.withClient(func(cmd *cobra.Command, daemon *client.Client, args []string) error {
			if err := confirm(cmd, yes, "this destroys the snapshot "+args[0], "delete"); err != nil {
				return err
			}
			return daemon.DeleteSnapshot(cmd.Context(), args[0])
		}),
	}
	deleting.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return group("snapshots", "List, export and delete snapshots", list, exporting, deleting)
}

func revisionOf(s snapshot.Info) string {
	if s.Revision == 0 {
		return ""
	}
	return fmt.Sprint(s.Revision)
}
