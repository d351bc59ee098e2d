package cli

import (
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/daemon"
)

func newServe() *cobra.Command {
	var config daemon.Config
	var bundleFile, trust string
	cmd := &cobra.Command{
		Use:   "serve --bundle FILE --trust NAME.pub",
		Short: "Run the daemon",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if config.Bundle, err = openBundle(bundleFile, trust); err != nil {
				return err
			}
			defer config.Bundle.Close()
			config.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
			return daemon.Run(cmd.Context(), config)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&config.StateDir, "state-dir", defaultStateDir, "the directory of the database and the socket")
	flags.StringVar(&config.KeyFile, "key-file", "", "the key that encrypts the store's secrets (default secret.key in the state directory)")
	flags.StringVar(&config.SnapshotDir, "snapshot-dir", "", "where snapshots are kept (default snapshots in the state directory)")
	flags.StringVar(&bundleFile, "bundle", "", "the bundle to serve from")
	flags.StringVar(&trust, "trust", "", trustUsage)
	flags.StringVar(&config.Listen, "listen", "", "also serve on HOST:PORT, to holders of a token; beyond loopback it needs TLS")
	flags.StringVar(&config.TLSCert, "tls-cert", "", "the PEM certificate for --listen")
	flags.StringVar(&config.TLSKey, "tls-key", "", "the PEM key for --listen")
	flags.DurationVar(&config.Resync, "resync", 30*time.Second, "how often each resource is checked and repaired")
	flags.StringVar(&config.HostingCommand, "hosting-command", "", "a shell command that makes VMs, in place of the pool of Machines")
	flags.StringVar(&config.SSHAgent, "ssh-agent", "", "the socket of an ssh-agent, for keys that were added with --agent")
	requireFlags(cmd, "bundle", "trust")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}
