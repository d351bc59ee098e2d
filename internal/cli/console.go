package cli

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
)

func (a *App) newConsole() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "console",
		Short:   "Print a link that logs you in to the web console",
		Example: Examples("airlift console"),
		Long: `Print a link that logs you in to the web console, with the rights that you have
here. It works once, and for a minute. The daemon needs "serve --listen".`,
		Args: Arguments(0, 0),
	}
	return a.WithDaemon(cmd, func(ctx context.Context, _ []string) error {
		var link api.ConsoleLink
		if err := a.Daemon.Call(ctx, http.MethodPost, "/console-link", nil, &link); err != nil {
			return err
		}
		// An address by which this machine has reached the daemon will do for its browser too.
		if !strings.HasPrefix(a.Daemon.Server, client.SocketScheme) {
			link.URL = strings.TrimRight(a.Daemon.Server, "/") + link.Path
		}
		fmt.Fprintln(a.Stdout, link.URL)
		fmt.Fprintln(a.Stderr, "The link works once, for a minute.")
		return nil
	})
}
