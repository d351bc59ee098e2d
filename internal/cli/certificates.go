package cli

import (
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/atomicfile"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/resource"
)

// The names are those of kubeadm's documentation.
const caName, certificateName, keyName = "ca.crt", "apiserver-etcd-client.crt", "apiserver-etcd-client.key"

func (a *app) newEtcdRotateCA() *cobra.Command {
	cmd := &cobra.Command{
		Use: "rotate-ca CLUSTER [--finish]", Short: "Roll to a new CA, and trust both until --finish", Args: arguments(1, 1),
		Long: `Roll to a new CA, and trust both until --finish.

In between, clients that know only the old CA keep working. Give them all the
new status.caCert, and new client certificates, before you finish.`,
	}
	finish := cmd.Flags().Bool("finish", false, "stop trusting the former CA")
	var waiting waitFlags
	waiting.register(cmd)
	return a.about(etcd.Kind, cmd, func(daemon *client.Client, r *resource.Resource, _ []string) error {
		doing := map[bool]string{false: "is rolling to a new CA", true: "is dropping its former CA"}[*finish]
		return waiting.order(cmd, daemon, r, etcd.VerbRotateCA, etcd.RotateCARequest{Finish: *finish}, doing)
	})
}

func (a *app) newEtcdClientCert() *cobra.Command {
	cmd := &cobra.Command{Use: "client-cert CLUSTER", Short: "Write a CA, a client certificate and its key, as kubeadm asks for them", Args: arguments(1, 1)}
	dir := cmd.Flags().String("out", ".", "the directory to write to")
	name := cmd.Flags().String("name", "root", "the common name, which is the user if you turn on etcd's own accounts")
	return a.about(etcd.Kind, cmd, func(daemon *client.Client, r *resource.Resource, _ []string) error {
		// Kubernetes keeps its own CA under this very name.
		if kept, err := os.ReadFile(filepath.Join(*dir, caName)); err == nil && !isAirliftCA(kept) {
			return fmt.Errorf("%s is not an etcd CA of Airlift's, and is not overwritten; choose another --out", filepath.Join(*dir, caName))
		}
		if err := writeClientCert(cmd.Context(), daemon, r, *name, *dir); err != nil {
			return err
		}
		for _, line := range [][2]string{{"caFile", caName}, {"certFile", certificateName}, {"keyFile", keyName}} {
			fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", line[0], filepath.Join(*dir, line[1]))
		}
		return nil
	})
}

func isAirliftCA(text []byte) bool {
	block, _ := pem.Decode(text)
	return block != nil && bytes.Contains(block.Bytes, []byte("Airlift etcd CA"))
}

func writeClientCert(ctx context.Context, daemon *client.Client, r *resource.Resource, name, dir string) error {
	issued, err := daemon.ClientCert(ctx, r.Metadata.ID, name)
	if err != nil {
		return err
	}
	return errors.Join(
		os.MkdirAll(dir, 0o755),
		atomicfile.Write(filepath.Join(dir, caName), 0o644, []byte(issued.CACert)),
		atomicfile.Write(filepath.Join(dir, certificateName), 0o644, []byte(issued.Certificate)),
		atomicfile.Write(filepath.Join(dir, keyName), 0o600, []byte(issued.Key)))
}
