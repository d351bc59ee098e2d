package cli

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/snapshot"
)

func (a *app) newEtcdRestore() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore CLUSTER --from SNAPSHOT|FILE | --from-member INSTANCE",
		Short: "Rebuild a cluster from a snapshot, or from a survivor's data",
		Long: `Rebuild a cluster from a snapshot, or from a survivor's data.

The data is restored and verified on one host before anything is stopped. The
other instances then join it. Those whose hosts do not answer move to other VMs.`,
		Args: arguments(1, 1),
	}
	from := cmd.Flags().String("from", "", "a snapshot's id, or a file from `etcdctl snapshot save`")
	survivor := cmd.Flags().String("from-member", "", "the instance whose data to use")
	yes := cmd.Flags().BoolP("yes", "y", false, "replace the cluster's data without asking")
	cmd.MarkFlagsOneRequired("from", "from-member")
	cmd.MarkFlagsMutuallyExclusive("from", "from-member")
	var waiting waitFlags
	waiting.register(cmd)
	return a.about(etcd.Kind, cmd, func(daemon *client.Client, r *resource.Resource, _ []string) error {
		asked := etcd.RestoreRequest{Snapshot: *from, FromMember: *survivor, Confirm: true}
		source, file, err := describeSource(cmd.Context(), daemon, r, asked)
		if err != nil {
			return err
		}
		warning := fmt.Sprintf("this replaces all data of %s with %s", printable(service.WithHosts(r)), source)
		if err := confirm(cmd, *yes, warning, "restore"); err != nil {
			return err
		}
		if *yes {
			fmt.Fprintln(cmd.ErrOrStderr(), "restoring", source)
		}
		if file != nil {
			if asked.Snapshot, err = importFile(cmd.Context(), daemon, r, *from, file); err != nil {
				return err
			}
		}
		return waiting.order(cmd, daemon, r, api.VerbRestore, asked, "is being restored")
	})
}

// describeSource tells the data's age. file is set if the source is one.
func describeSource(ctx context.Context, daemon *client.Client, r *resource.Resource, asked etcd.RestoreRequest) (text string, file os.FileInfo, err error) {
	if asked.FromMember != "" {
		text, err = describeSurvivor(r, asked.FromMember)
		return text, nil, err
	}
	all, err := daemon.Snapshots(ctx, "")
	if at := slices.IndexFunc(all, func(s snapshot.Info) bool { return s.ID == resource.Key(asked.Snapshot) }); at >= 0 || err != nil {
		if err != nil {
			return "", nil, err
		}
		return fmt.Sprintf("the snapshot of %q from %s ago", all[at].ClusterName, age(all[at].Time)), nil, nil
	}
	if file, err = os.Stat(asked.Snapshot); err != nil {
		return "", nil, fmt.Errorf("%q is no snapshot's id, and no file: %w", asked.Snapshot, err)
	}
	return fmt.Sprintf("the file %s, last modified %s ago", asked.Snapshot, age(file.ModTime())), file, nil
}

func importFile(ctx context.Context, daemon *client.Client, r *resource.Resource, path string, info os.FileInfo) (id string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	about, err := daemon.ImportSnapshot(ctx, r.Metadata.ID, info.ModTime(), file)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return about.ID, nil
}
