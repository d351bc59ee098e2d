package kindcmd

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/cli"
	"airlift.example/airlift/internal/kinds/openvpn"
)

func (c commands) newVpnSessions() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sessions [SERVER]",
		Short: "List who is connected, past sessions and refused logins",
		Long: `List who is connected, past sessions and refused logins.

The oldest come first, and the open sessions last. The history is kept for 90
days, also for users and servers that have been deleted. RECEIVED and SENT are
as the server counts them.`,
		Example: cli.Examples("airlift vpn sessions", "airlift vpn sessions gate --user laptop-1 --since 720h"),
		Args:    cli.Arguments(0, 1),
	}
	cmd.ValidArgsFunction = c.CompleteName(openvpn.ServerKind)
	user := cmd.Flags().String("user", "", "only those of the user with this name or id")
	since := cmd.Flags().Duration("since", 24*time.Hour, "leave out what ended longer ago than this")
	output := cmd.Flags().StringP("output", "o", "table", "table or json")
	return c.WithDaemon(cmd, func(ctx context.Context, args []string) error {
		if *output != "table" && *output != "json" {
			return fmt.Errorf("--output %q is neither table nor json", *output)
		}
		query := url.Values{"server": args, "user": {*user}, "since": {since.String()}}
		list, err := c.sessions(ctx, query)
		if err != nil {
			return err
		}
		for _, problem := range list.Problems {
			fmt.Fprintln(c.Stderr, "warning:", cli.Printable(problem))
		}
		if *output == "json" {
			encoder := json.NewEncoder(c.Stdout)
			encoder.SetIndent("", "  ")
			return encoder.Encode(list)
		}
		if len(list.Sessions) == 0 {
			return c.explainNoSessions(ctx, query, *since)
		}
		return cli.WriteTable(c.Stdout, openvpn.SessionTable(list.Sessions, time.Local))
	})
}

// sessions returns all pages, oldest first.
func (c commands) sessions(ctx context.Context, query url.Values) (openvpn.SessionList, error) {
	all := openvpn.SessionList{Sessions: []openvpn.Session{}}
	for {
		var page openvpn.SessionList
		if err := c.Daemon.Call(ctx, http.MethodGet, openvpn.SessionsPath+"?"+query.Encode(), nil, &page); err != nil {
			return all, err
		}
		all.Sessions = append(all.Sessions, page.Sessions...)
		all.Problems = page.Problems
		if page.Next == "" {
			slices.Reverse(all.Sessions)
			return all, nil
		}
		query.Set("after", page.Next)
	}
}

// explainNoSessions fails for a name that is misspelled, which must not pass for someone who never connected.
func (c commands) explainNoSessions(ctx context.Context, query url.Values, since time.Duration) error {
	for _, named := range [][2]string{{"server", openvpn.ServerKind}, {"user", openvpn.UserKind}} {
		if name := query.Get(named[0]); name != "" {
			if _, err := c.Find(ctx, named[1], name, ""); err != nil {
				return fmt.Errorf("no sessions in the last %s, and %w", since, err)
			}
		}
	}
	_, err := fmt.Fprintf(c.Stderr, "No sessions in the last %s.\n", since)
	return err
}
