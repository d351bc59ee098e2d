package kindcmd

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/cli"
	"airlift.example/airlift/internal/kinds/backuptarget"
)

func (c commands) newBackup() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup --out FILE",
		Short: "Save the daemon's own state while it runs",
		Long: `Save the daemon's own state while it runs: all resources with their secrets and
CAs, the events and the audit log. Snapshots are not in it.

The file is encrypted, and only the daemon's key file opens it. Keep that apart.
"airlift recover" makes a state directory from the two.`,
		Example: cli.Examples("airlift backup --out airlift-state.age"),
		Args:    cli.Arguments(0, 0),
	}
	out := cmd.Flags().String("out", "", "the file to write")
	cli.RequireFlags(cmd, "out")
	return c.WithDaemon(cmd, func(ctx context.Context, _ []string) error {
		err := c.Files.Replace(*out, 0o600, func(file io.Writer) error {
			data, err := c.Daemon.Open(ctx, http.MethodGet, backuptarget.StatePath, nil)
			if err != nil {
				return err
			}
			defer data.Close()
			_, err = io.Copy(file, data)
			return err
		})
		if err != nil {
			return err
		}
		fmt.Fprintf(c.Stderr, "wrote %s; only the daemon's key file opens it\n", cli.Printable(*out))
		return nil
	})
}
