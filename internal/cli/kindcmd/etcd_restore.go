package kindcmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/cli"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/view"
)

func (c commands) newEtcdRestore() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore CLUSTER --from SNAPSHOT|latest|FILE | --from-member INSTANCE",
		Short: "Rebuild a cluster from a snapshot, or from a survivor's data",
		Example: cli.Examples(
			"airlift etcd restore kv --from latest --wait",
			"airlift etcd restore kv --from snapshot.db --wait",
			"airlift etcd restore kv --from-member b --wait",
		),
		Long: `Rebuild a cluster from a snapshot, or from a survivor's data.

The data is restored and verified on one host before anything is stopped. The
other instances then join it. Those whose hosts do not answer move to other VMs.

"latest" is the cluster's newest snapshot that is whole and has not failed a
restore drill.

FILE is a snapshot from "etcdctl snapshot save", a member's snap/db or its data
directory, or an ID.age from this daemon's snapshot directory. It may be packed
with gzip, bzip2, zip or tar. A snap/db has no checksum, and may lack the last
writes, which were only in the member's WAL.`,
		Args: cli.Arguments(1, 1),
	}
	from := cmd.Flags().String("from", "", "a snapshot's id, latest, a file, or a member's data directory")
	survivor := cmd.Flags().String("from-member", "", "the instance whose data to use")
	yes := cmd.Flags().BoolP("yes", "y", false, "replace the cluster's data without asking")
	cmd.MarkFlagsOneRequired("from", "from-member")
	cmd.MarkFlagsMutuallyExclusive("from", "from-member")
	waiting := c.WaitFlags(cmd)
	return c.ForResource(etcd.Kind, cmd, func(ctx context.Context, r *resource.Resource, _ []string) error {
		request := etcd.RestoreRequest{Snapshot: *from, FromMember: *survivor, Confirm: true}
		if request.Snapshot == latest {
			about, err := c.latestSnapshot(ctx, r)
			if err != nil {
				return err
			}
			request.Snapshot = about.ID
		}
		source, err := c.findSource(ctx, r, request)
		if err != nil {
			return err
		}
		cluster := cli.Printable(service.WithHosts(r))
		warning := fmt.Sprintf("this replaces all data of %s with %s", cluster, source.description)
		if err := c.Confirm(ctx, *yes, warning, "restore"); err != nil {
			return err
		}
		if *yes {
			fmt.Fprintln(c.Stderr, "restoring", source.description)
		}
		if source.file != nil {
			request.Snapshot, err = c.importFile(ctx, r, source.file)
			if err != nil {
				return err
			}
		}
		return waiting.Operate(ctx, r, api.VerbRestore, request, "is being restored")
	})
}

// restoreSource is where a restore takes its data from.
type restoreSource struct {
	// description tells how old the data is.
	description string
	// file is set if the source is one.
	file *restoreFile
}

func (c commands) findSource(
	ctx context.Context, r *resource.Resource, request etcd.RestoreRequest,
) (restoreSource, error) {
	if request.FromMember != "" {
		description, err := etcd.DescribeSurvivor(r, request.FromMember)
		return restoreSource{description: description}, err
	}
	all, err := c.snapshots(ctx)
	if err != nil {
		return restoreSource{}, err
	}
	for _, s := range all {
		if s.ID == resource.Key(request.Snapshot) {
			description := fmt.Sprintf("the snapshot of %q from %s ago", s.ClusterName, view.Age(s.Time))
			if s.Verification.Failed() {
				description += ", which has failed its restore drill"
			}
			return restoreSource{description: description}, nil
		}
	}
	if c.Remote != nil {
		const problem = "%q is no snapshot's id; a restore from a file needs the program airlift"
		return restoreSource{}, fmt.Errorf(problem, request.Snapshot)
	}
	info, err := c.Files.Stat(request.Snapshot)
	if err != nil {
		return restoreSource{}, fmt.Errorf("%q is no snapshot's id, and no file: %w", request.Snapshot, err)
	}
	file, err := c.inspectFile(ctx, request.Snapshot, info)
	if err != nil {
		return restoreSource{}, err
	}
	return restoreSource{description: cli.Printable(file.description), file: file}, nil
}
