package main

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/cli"
	"airlift.example/airlift/internal/daemon"
)

func newServe(env cli.Env) *cobra.Command {
	var config daemon.Config
	var bundleFile, trust, urlFile, logFormat string
	cmd := &cobra.Command{
		Use:     "serve --bundle FILE --trust NAME.pub",
		Short:   "Run the daemon",
		Example: cli.Examples("airlift serve --bundle bundle.tar --trust site.pub --listen 127.0.0.1:8080"),
		Args:    cli.Arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			config.Bundle, err = openBundle(bundleFile, trust)
			if err != nil {
				return err
			}
			defer config.Bundle.Close()
			switch logFormat {
			case "text":
				config.Log = slog.New(slog.NewTextHandler(env.Stderr, nil))
			case "json":
				config.Log = slog.New(slog.NewJSONHandler(env.Stderr, nil))
			default:
				return fmt.Errorf("--log-format: %q is neither text nor json", logFormat)
			}
			if urlFile != "" {
				config.DatabaseURL, err = readDatabaseURL(env, urlFile)
				if err != nil {
					return err
				}
			}
			return daemon.Run(cmd.Context(), config)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&config.StateDir, "state-dir", cli.DefaultStateDir, "the directory of the database and the socket")
	flags.StringVar(&config.KeyFile, "key-file", "",
		"the key that encrypts the store's secrets (default secret.key in the state directory)")
	flags.StringVar(&config.SnapshotDir, "snapshot-dir", "",
		"where snapshots are kept (default snapshots in the state directory)")
	flags.StringVar(&bundleFile, "bundle", "", "the bundle to serve from")
	flags.StringVar(&trust, "trust", "", trustUsage)
	flags.StringVar(&config.Listen, "listen", "",
		"also serve the API and the web console on HOST:PORT; beyond loopback it needs TLS")
	flags.StringVar(&config.PublicURL, "public-url", "",
		"where browsers reach --listen, if that is through a proxy or by another name")
	flags.StringVar(&config.TLSCert, "tls-cert", "", "the PEM certificate for --listen")
	flags.StringVar(&config.TLSKey, "tls-key", "", "the PEM key for --listen")
	flags.DurationVar(&config.Resync, "resync", 30*time.Second, "how often each resource is checked and repaired")
	flags.StringVar(&config.HostingCommand, "hosting-command", "",
		"a shell command that makes VMs, in place of the pool of Machines")
	flags.StringVar(&config.SSHAgent, "ssh-agent", "",
		"the socket of an ssh-agent, for keys that were added with --agent")
	flags.StringVar(&urlFile, "database-url-file", "",
		"a file with the URL of a PostgreSQL database, which several daemons can share, in place of SQLite")
	flags.DurationVar(&config.Lease, "lease", 15*time.Second,
		"how long after a daemon's last heartbeat the others take over its resources")
	flags.IntVar(&config.Workers, "workers", 16, "how many clusters, and how many VPN servers, are changed at once")
	flags.DurationVar(&config.Retention, "retention", 7*24*time.Hour, "how long events and finished requests are kept")
	flags.StringVar(&logFormat, "log-format", "text", "text or json")
	cli.RequireFlags(cmd, "bundle", "trust")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}
