package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/atomicfile"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
)

func (a *app) newEtcd() *cobra.Command {
	return group("etcd", "Work with an etcd cluster", a.newEtcdEnv(), a.newEtcdReplace(),
		a.newEtcdSnapshot(), a.newSnapshots(), a.newEtcdRestore(), a.newEtcdRotateCA(), a.newEtcdClientCert())
}

func (a *app) newEtcdReplace() *cobra.Command {
	var waiting waitFlags
	cmd := &cobra.Command{
		Use:   "replace CLUSTER INSTANCE",
		Short: "Move an instance to another VM, also when its own is gone for good",
		Long: `Move an instance to another VM, also when its own is gone for good.

A live member leaves after its successor has joined, and a dead one before. The
old VM is wiped once etcd has confirmed the removal, or when it answers again.`,
		Args: arguments(2, 2),
	}
	waiting.register(cmd)
	return a.about(etcd.Kind, cmd, func(daemon *client.Client, r *resource.Resource, args []string) error {
		return waiting.order(cmd, daemon, r, api.VerbReplace, etcd.ReplaceRequest{Instance: args[0]}, "is replacing instance "+args[0])
	})
}

func (a *app) newEtcdEnv() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "env CLUSTER",
		Short:   "Print the shell exports that etcdctl needs: endpoints, CA and login",
		Example: `  eval "$(airlift etcd env kv)"; etcdctl put greeting hello`,
		Args:    arguments(1, 1),
	}
	caFile := cmd.Flags().String("ca-file", "", "where to write the CA certificate (default in ~/.cache/airlift/etcd)")
	public := cmd.Flags().Bool("public", false, "print the public endpoints, for a client outside the VPC")
	return a.about(etcd.Kind, cmd, func(daemon *client.Client, r *resource.Resource, _ []string) error {
		spec := r.Spec.(*etcd.Spec)
		if resource.StatusOf[etcd.Status](r) == nil {
			return fmt.Errorf("%s has no members yet; see `airlift describe etcd %s`", r, r.Metadata.ID)
		}
		if *public && !spec.CreatePublicIPv4 {
			return fmt.Errorf("%s has no public addresses; it was made without createPublicIpv4", r)
		}
		path, err := saveCA(r, *caFile)
		if err != nil {
			return err
		}
		login, err := loginOf(cmd.Context(), daemon, r, strings.TrimSuffix(path, ".pem")+"-client")
		if err != nil {
			return err
		}
		for _, variable := range append([][2]string{{"ENDPOINTS", endpoints(r, *public)}, {"CACERT", path}}, login...) {
			fmt.Fprintf(cmd.OutOrStdout(), "export ETCDCTL_%s='%s'\n", variable[0], strings.ReplaceAll(variable[1], "'", `'\''`))
		}
		return nil
	})
}

// loginOf returns etcdctl's variables for a login. A client certificate is written to dir.
func loginOf(ctx context.Context, daemon *client.Client, r *resource.Resource, dir string) ([][2]string, error) {
	if r.Spec.(*etcd.Spec).ClientAuth == etcd.AuthCertificate {
		return [][2]string{{"CERT", filepath.Join(dir, certificateName)}, {"KEY", filepath.Join(dir, keyName)}}, writeClientCert(ctx, daemon, r, "root", dir)
	}
	r, err := withSecrets(ctx, daemon, r)
	if err != nil {
		return nil, err
	}
	return [][2]string{{"USER", "root"}, {"PASSWORD", r.Spec.(*etcd.Spec).RootPassword}}, nil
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
	return path, atomicfile.Write(path, 0o644, []byte(service.CommonOf(cluster).CACert))
}
