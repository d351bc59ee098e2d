package cli

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/kinds/iam"
	"airlift.example/airlift/internal/resource"
)

// newList is `get` with its KIND filled in.
func (a *app) newList(kind, short string) *cobra.Command {
	cmd := a.newGet()
	get := cmd.RunE
	cmd.Use, cmd.Short, cmd.Args, cmd.ValidArgsFunction = "list", short, arguments(0, 0), cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return get(cmd, []string{kind}) }
	return cmd
}

func (a *app) newToken() *cobra.Command {
	var user, folder string
	var ttl time.Duration
	create := &cobra.Command{
		Use:   "create [NAME]",
		Short: "Make a UserToken and print its secret, which is never shown again",
		Args:  arguments(0, 1),
		RunE: a.withClient(func(cmd *cobra.Command, daemon *client.Client, args []string) error {
			r := kindNamed(iam.TokenKind).New()
			// With an id of its own it never replaces a namesake that is in use.
			r.Metadata = resource.Metadata{ID: resource.NewID(), Name: append(args, "token")[0], FolderID: folder}
			spec := &iam.TokenSpec{UserID: cmp.Or(user, iam.AdminUserID)}
			if r.Spec = spec; ttl != 0 {
				spec.ExpiresAt = new(time.Now().Add(ttl).UTC().Format(time.RFC3339))
			}
			if _, err := daemon.Apply(cmd.Context(), r); err != nil {
				return err
			}
			token, err := daemon.IssueToken(cmd.Context(), r.Metadata.ID)
			if err == nil {
				fmt.Fprintf(cmd.ErrOrStderr(), "%s created with the id %s; its secret is shown only now\n", r, r.Metadata.ID)
				if user == "" {
					fmt.Fprintln(cmd.ErrOrStderr(), "it acts as the user admin; --user names another")
				}
				fmt.Fprintln(cmd.OutOrStdout(), token)
			}
			return err
		}),
	}
	create.Flags().StringVar(&user, "user", "", "the User that it acts as (default admin, who may do anything)")
	create.Flags().DurationVar(&ttl, "ttl", 0, "how long it works (default for ever)")
	create.Flags().StringVarP(&folder, "folder", "n", "", "the folder to put it in")
	revoke := &cobra.Command{
		Use:               "revoke NAME|ID",
		Short:             "Delete a UserToken; it stops working at once",
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeName(iam.TokenKind),
		RunE: a.withClient(func(cmd *cobra.Command, daemon *client.Client, args []string) error {
			r, err := find(cmd.Context(), daemon, iam.TokenKind, args[0], "")
			if err != nil {
				return err
			}
			if _, err = daemon.Delete(cmd.Context(), kindNamed(r.Kind), r.Metadata.ID, false); err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), r, "revoked")
			}
			return err
		}),
	}
	return group("token", "Manage the bearer tokens of the TCP listener",
		create, a.newList(iam.TokenKind, "List the tokens"), revoke)
}
