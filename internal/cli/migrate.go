package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/store"
)

func newMigrate() *cobra.Command {
	var stateDir, urlFile string
	cmd := &cobra.Command{
		Use:   "migrate --database-url-file FILE",
		Short: "Move the daemon's state from SQLite to an empty PostgreSQL database",
		Long: `Move the daemon's state from SQLite to an empty PostgreSQL database, all or nothing.

Stop the daemon first. The key file and the snapshots stay where they are, and
the old database is kept as airlift.db.migrated.`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			url, err := readDatabaseURL(cmd, urlFile)
			if err != nil {
				return err
			}
			moved, err := store.Move(cmd.Context(), stateDir, url)
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "moved %d resources; now start the daemon with --database-url-file %s\n", moved, urlFile)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&stateDir, "state-dir", defaultStateDir, "the daemon's state directory")
	cmd.Flags().StringVar(&urlFile, "database-url-file", "", "a file that holds the database's postgres:// URL")
	requireFlags(cmd, "database-url-file")
	return cmd
}

// readDatabaseURL takes nothing but a URL: for any other text the driver would fall back on a local server.
func readDatabaseURL(cmd *cobra.Command, path string) (string, error) {
	text, err := readInput(cmd, path)
	url := strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))
	if err == nil && !strings.HasPrefix(url, "postgres://") && !strings.HasPrefix(url, "postgresql://") {
		err = fmt.Errorf("%s must hold a URL such as postgres://USER:PASSWORD@HOST/DATABASE", path)
	}
	return url, err
}
