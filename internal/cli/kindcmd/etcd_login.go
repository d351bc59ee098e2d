package kindcmd

import (
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/cli"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/resource"
)

// The names are those of kubeadm's documentation.
const (
	caName          = "ca.crt"
	certificateName = "apiserver-etcd-client.crt"
	keyName         = "apiserver-etcd-client.key"
)

// variable is one of etcdctl's, without the prefix ETCDCTL_.
type variable struct{ name, value string }

func (c commands) newEtcdEnv() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "env CLUSTER",
		Short:   "Print the shell exports that etcdctl needs: endpoints, CA and login",
		Example: `  eval "$(airlift etcd env kv)"; etcdctl put greeting hello`,
		Args:    cli.Arguments(1, 1),
	}
	caFile := cmd.Flags().String("ca-file", "", "where to write the CA certificate (default in ~/.cache/airlift/etcd)")
	public := cmd.Flags().Bool("public", false, "print the public endpoints, for a client outside the VPC")
	return c.ForResource(etcd.Kind, cmd, func(ctx context.Context, r *resource.Resource, _ []string) error {
		status := resource.StatusOf[etcd.Status](r)
		if status == nil {
			return fmt.Errorf("%s has no members yet; see `airlift describe etcd %s`", r, r.Metadata.ID)
		}
		if *public && !r.Spec.(*etcd.Spec).CreatePublicIPv4 {
			return fmt.Errorf("%s has no public addresses; it was made without createPublicIpv4", r)
		}
		path, err := c.saveCA(r, status.CACert, *caFile)
		if err != nil {
			return err
		}
		login, err := c.loginOf(ctx, r, strings.TrimSuffix(path, ".pem")+"-client")
		if err != nil {
			return err
		}
		variables := append([]variable{{"ENDPOINTS", status.ClientURLs(*public)}, {"CACERT", path}}, login...)
		for _, v := range variables {
			fmt.Fprintf(c.Stdout, "export ETCDCTL_%s='%s'\n", v.name, strings.ReplaceAll(v.value, "'", `'\''`))
		}
		return nil
	})
}

// saveCA writes the cluster's CA certificate, since etcdctl takes it only as a file. It returns the absolute path.
func (c commands) saveCA(cluster *resource.Resource, certificate, path string) (string, error) {
	if path == "" {
		cache, err := c.Files.CacheDir()
		if err != nil {
			return "", fmt.Errorf("%w; give --ca-file", err)
		}
		path = filepath.Join(cache, "airlift", "etcd", filepath.Base(cluster.Key())+"-ca.pem")
	}
	path, err := c.Files.Abs(path)
	if err != nil {
		return "", err
	}
	if err := c.Files.MkdirAll(filepath.Dir(path)); err != nil {
		return "", err
	}
	return path, c.WriteFile(path, 0o644, certificate)
}

// loginOf returns etcdctl's variables for a login. A client certificate is written to dir.
func (c commands) loginOf(ctx context.Context, r *resource.Resource, dir string) ([]variable, error) {
	if r.Spec.(*etcd.Spec).ClientAuth == etcd.AuthCertificate {
		if err := c.writeClientCert(ctx, r, "root", dir); err != nil {
			return nil, err
		}
		return []variable{{"CERT", filepath.Join(dir, certificateName)}, {"KEY", filepath.Join(dir, keyName)}}, nil
	}
	r, err := c.WithSecrets(ctx, r)
	if err != nil {
		return nil, err
	}
	return []variable{{"USER", "root"}, {"PASSWORD", r.Spec.(*etcd.Spec).RootPassword}}, nil
}

func (c commands) newEtcdClientCert() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "client-cert CLUSTER",
		Short:   "Write a CA, a client certificate and its key, as kubeadm asks for them",
		Example: cli.Examples("airlift etcd client-cert kv --out /etc/kubernetes/pki/etcd"),
		Args:    cli.Arguments(1, 1),
	}
	dir := cmd.Flags().String("out", ".", "the directory to write to")
	name := cmd.Flags().String("name", "root", "the common name, which is the user if you turn on etcd's own accounts")
	return c.ForResource(etcd.Kind, cmd, func(ctx context.Context, r *resource.Resource, _ []string) error {
		// Kubernetes keeps its own CA under this very name.
		caPath := filepath.Join(*dir, caName)
		existing, err := c.ReadFile(caPath)
		if err == nil && !isAirliftCA(existing) {
			return fmt.Errorf("%s is not an etcd CA of Airlift's, and is not overwritten; choose another --out", caPath)
		}
		if err := c.writeClientCert(ctx, r, *name, *dir); err != nil {
			return err
		}
		fmt.Fprintln(c.Stdout, "caFile:", caPath)
		fmt.Fprintln(c.Stdout, "certFile:", filepath.Join(*dir, certificateName))
		fmt.Fprintln(c.Stdout, "keyFile:", filepath.Join(*dir, keyName))
		return nil
	})
}

func isAirliftCA(text []byte) bool {
	block, _ := pem.Decode(text)
	return block != nil && bytes.Contains(block.Bytes, []byte("Airlift etcd CA"))
}

func (c commands) writeClientCert(ctx context.Context, r *resource.Resource, name, dir string) error {
	var issued etcd.ClientCert
	request := etcd.ClientCertRequest{Name: name}
	if err := c.Daemon.Post(ctx, c.Kind(r.Kind), r.Metadata.ID, "client-cert", request, &issued); err != nil {
		return err
	}
	if err := c.Files.MkdirAll(dir); err != nil {
		return err
	}
	if err := c.WriteFile(filepath.Join(dir, caName), 0o644, issued.CACert); err != nil {
		return err
	}
	if err := c.WriteFile(filepath.Join(dir, certificateName), 0o644, issued.Certificate); err != nil {
		return err
	}
	return c.WriteFile(filepath.Join(dir, keyName), 0o600, issued.Key)
}
