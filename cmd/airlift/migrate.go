package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/cli"
	"airlift.example/airlift/internal/store"
)

func newMigrate(env cli.Env) *cobra.Command {
	var stateDir, urlFile string
	cmd := &cobra.Command{
		Use:     "migrate --database-url-file FILE",
		Short:   "Move the daemon's state from SQLite to an empty PostgreSQL database",
		Example: cli.Examples("airlift migrate --database-url-file /etc/airlift/database.url"),
		Long: `Move the daemon's state from SQLite to an empty PostgreSQL database, all or nothing.

Stop the daemon first. The key file and the snapshots stay where they are, and
the old database is kept as airlift.db.migrated.`,
		Args: cli.Arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			url, err := readDatabaseURL(env, urlFile)
			if err != nil {
				return err
			}
			moved, err := store.Move(cmd.Context(), stateDir, url)
			if err != nil {
				return err
			}
			fmt.Fprintf(env.Stdout, "moved %d resources; now start the daemon with --database-url-file %s\n",
				moved, urlFile)
			return nil
		},
	}
	cmd.Flags().StringVar(&stateDir, "state-dir", cli.DefaultStateDir, "the daemon's state directory")
	cmd.Flags().StringVar(&urlFile, "database-url-file", "", "a file that holds the database's postgres:// URL")
	cli.RequireFlags(cmd, "database-url-file")
	return cmd
}

// readDatabaseURL takes nothing but a URL: for any other text the driver would fall back on a local server.
func readDatabaseURL(env cli.Env, path string) (string, error) {
	text, err := env.ReadInput(path)
	if err != nil {
		return "", err
	}
	url := strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))
	if !strings.HasPrefix(url, "postgres://") && !strings.HasPrefix(url, "postgresql://") {
		return "", fmt.Errorf("%s must hold a URL such as postgres://USER:PASSWORD@HOST/DATABASE", path)
	}
	return url, nil
}
