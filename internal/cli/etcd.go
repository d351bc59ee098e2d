package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/atomicfile"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/resource"
)

func (a *app) newEtcd() *cobra.Command {
	return group("etcd", "Work with an etcd cluster", a.newEtcdEnv(), a.newEtcdReplace())
}

func (a *app) newEtcdReplace() *cobra.Command {
	var folder string
	var waiting waitFlags
	cmd := &cobra.Command{
		Use:   "replace CLUSTER INSTANCE",
		Short: "Move an instance to another VM, also when its own is gone for good",
		Long: `Move an instance to another VM, also when its own is gone for good.

A live member leaves after its successor has joined, and a dead one before. The
old VM is wiped once etcd has confirmed the removal, or when it answers again.`,
		Args:              arguments(2, 2),
		ValidArgsFunction: a.completeName(resource.KindEtcd),
		RunE: a.withClient(func(cmd *cobra.Command, daemon *client.Client, args []string) error {
			r, err := find(cmd.Context(), daemon, resource.KindEtcd, args[0], folder)
			if err != nil {
				return err
			}
			return waiting.follow(cmd, daemon, func() ([]api.Result, error) {
				accepted, err := daemon.Order(cmd.Context(), kindNamed(r.Kind), r.Metadata.ID, api.VerbReplace, api.Replace{Instance: args[1]})
				if err != nil {
					return nil, err
				}
				result := api.Result{Kind: r.Kind, Name: r.Metadata.Name, Action: "is replacing instance " + args[1], Paused: r.Status.Paused, Accepted: accepted}
				printResult(cmd, result)
				return []api.Result{result}, nil
			})
		}),
	}
	cmd.Flags().StringVarP(&folder, "folder", "n", "", folderUsage)
	waiting.register(cmd)
	return cmd
}

func (a *app) newEtcdEnv() *cobra.Command {
	var folder, caFile string
	var public bool
	env := &cobra.Command{
		Use:               "env CLUSTER",
		Short:             "Print the shell exports that etcdctl needs: endpoints, CA and login",
		Example:           `  eval "$(airlift etcd env kv)"; etcdctl put greeting hello`,
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeName(resource.KindEtcd),
		RunE: a.withClient(func(cmd *cobra.Command, daemon *client.Client, args []string) error {
			r, err := find(cmd.Context(), daemon, resource.KindEtcd, args[0], folder)
			if err != nil {
				return err
			}
			if r.Status.EtcdStatus == nil {
				return fmt.Errorf("%s has no members yet; see `airlift describe etcd %s`", r, r.Metadata.ID)
			}
			if public && !r.Spec.(*resource.Etcd).CreatePublicIPv4 {
				return fmt.Errorf("%s has no public addresses; it was made without createPublicIpv4", r)
			}
			path, err := saveCA(r, caFile)
			if err != nil {
				return err
			}
			for _, variable := range [][2]string{
				{"ENDPOINTS", endpoints(r.Status, public)},
				{"CACERT", path},
				{"USER", "root"},
				{"PASSWORD", r.Spec.(*resource.Etcd).RootPassword},
			} {
				fmt.Fprintf(cmd.OutOrStdout(), "export ETCDCTL_%s='%s'\n", variable[0], strings.ReplaceAll(variable[1], "'", `'\''`))
			}
			return nil
		}),
	}
	env.Flags().StringVarP(&folder, "folder", "n", "", folderUsage)
	env.Flags().StringVar(&caFile, "ca-file", "", "where to write the CA certificate (default in ~/.cache/airlift/etcd)")
	env.Flags().BoolVar(&public, "public", false, "print the public endpoints, for a client outside the VPC")
	return env
}

// saveCA writes the cluster's CA certificate, since etcdctl takes it only as a file.
func saveCA(cluster *resource.Resource, path string) (string, error) {
	if path == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("%w; give --ca-file", err)
		}
		path = filepath.Join(cache, "airlift", "etcd", filepath.Base(cluster.Key())+"-ca.pem")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	return path, atomicfile.Write(path, 0o644, []byte(cluster.Status.CACert))
}
