package kindcmd

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/cli"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/kinds/iam"
	"airlift.example/airlift/internal/resource"
)

func (c commands) newToken() *cobra.Command {
	return cli.Group("token", "Manage the bearer tokens of the TCP listener",
		c.newTokenCreate(), c.NewList(iam.TokenKind, "List the tokens", "airlift token list"), c.newTokenRevoke())
}

func (c commands) newTokenCreate() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "create [NAME]",
		Short:   "Make a UserToken and print its secret, which is never shown again",
		Example: cli.Examples("airlift token create ci --user deployer --ttl 720h"),
		Args:    cli.Arguments(0, 1),
	}
	user := cmd.Flags().String("user", "", "the User that it acts as (default admin, who may do anything)")
	ttl := cmd.Flags().Duration("ttl", 0, "how long it works (default for ever)")
	folder := cmd.Flags().StringP("folder", "n", "", "the folder to put it in")
	return c.WithDaemon(cmd, func(ctx context.Context, args []string) error {
		spec := &iam.TokenSpec{UserID: cmp.Or(*user, iam.AdminUserID)}
		if *ttl != 0 {
			spec.ExpiresAt = new(time.Now().Add(*ttl).UTC().Format(time.RFC3339))
		}
		r := c.Kind(iam.TokenKind).New()
		r.Spec = spec
		// With an id of its own it never replaces a token of the same name that is in use.
		r.Metadata = resource.Metadata{ID: resource.NewID(), Name: "token", FolderID: *folder}
		if len(args) > 0 {
			r.Metadata.Name = args[0]
		}
		if _, err := c.Daemon.Apply(ctx, r); err != nil {
			return err
		}
		issued, err := c.Daemon.One(ctx, http.MethodPost, client.Path(c.Kind(r.Kind), r.Metadata.ID)+"/issue")
		if err != nil {
			return err
		}
		fmt.Fprintf(c.Stderr, "%s created with the id %s; its secret is shown only now\n", r, r.Metadata.ID)
		if *user == "" {
			fmt.Fprintln(c.Stderr, "it acts as the user admin; --user names another")
		}
		fmt.Fprintln(c.Stdout, resource.StatusOrZero[iam.TokenStatus](issued).Token)
		return nil
	})
}

func (c commands) newTokenRevoke() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "revoke NAME|ID",
		Short:             "Delete a UserToken; it stops working at once",
		Example:           cli.Examples("airlift token revoke ci"),
		Args:              cli.Arguments(1, 1),
		ValidArgsFunction: c.CompleteName(iam.TokenKind),
	}
	return c.WithDaemon(cmd, func(ctx context.Context, args []string) error {
		r, err := c.Find(ctx, iam.TokenKind, args[0], "")
		if err != nil {
			return err
		}
		if _, err := c.Daemon.Delete(ctx, c.Kind(r.Kind), r.Metadata.ID, false); err != nil {
			return err
		}
		fmt.Fprintln(c.Stdout, r, "revoked")
		return nil
	})
}
