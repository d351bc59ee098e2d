package kindcmd

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/cli"
	"airlift.example/airlift/internal/kinds/openvpn"
	"airlift.example/airlift/internal/resource"
)

func (c commands) newVpn() *cobra.Command {
	return cli.Group("vpn", "Work with a VPN server and its users", c.newVpnProfile(), c.newVpnLink(), c.newVpnReplace())
}

func (c commands) newVpnProfile() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "profile USER",
		Short:   "Print a user's .ovpn file, which holds the private key",
		Example: "  (umask 077; airlift vpn profile laptop-1 >laptop-1.ovpn)",
		Args:    cli.Arguments(1, 1),
	}
	return c.ForResource(openvpn.UserKind, cmd, func(ctx context.Context, user *resource.Resource, _ []string) error {
		if resource.StatusOf[openvpn.UserStatus](user) == nil || user.Deleting() {
			return fmt.Errorf("%s has no profile to show; see `airlift describe open-vpn-user %s`", user, user.Metadata.ID)
		}
		user, err := c.WithSecrets(ctx, user)
		if err != nil {
			return err
		}
		status := resource.StatusOrZero[openvpn.UserStatus](user)
		if status.Access != openvpn.AccessActive {
			fmt.Fprintf(c.Stderr, "%s is %s, so the server refuses this profile for now\n", user, status.Access)
		}
		_, err = fmt.Fprint(c.Stdout, status.Config)
		return err
	})
}

const linkNote = `It works until %s. Its certificate is from the VPN's own CA, so a browser will warn; ` +
	`this checks the server's key:
  curl --fail --insecure --pinnedpubkey '%s' --output vpn.ovpn LINK
`

func (c commands) newVpnLink() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "link USER",
		Short:   "Print an HTTPS link to a user's profile, served at the floating IP",
		Example: cli.Examples("airlift vpn link laptop-1 --ttl 1h"),
		Args:    cli.Arguments(1, 1),
	}
	ttl := cmd.Flags().Duration("ttl", 15*time.Minute, "how long the link works; a week at most")
	return c.ForResource(openvpn.UserKind, cmd, func(ctx context.Context, user *resource.Resource, _ []string) error {
		var link openvpn.Link
		request := openvpn.LinkRequest{TTL: ttl.String()}
		if err := c.Daemon.Post(ctx, c.Kind(user.Kind), user.Metadata.ID, "link", request, &link); err != nil {
			return err
		}
		fmt.Fprintln(c.Stdout, link.URL)
		fmt.Fprintf(c.Stderr, linkNote, link.ExpiresAt.Local().Format(time.DateTime+" MST"), link.PublicKey)
		return nil
	})
}

func (c commands) newVpnReplace() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "replace SERVER",
		Short:   "Move a server to another VM; its profiles stay good",
		Example: cli.Examples("airlift vpn replace gate --wait"),
		Long: `Move a server to another VM; its profiles stay good.

The present VM serves until the server is seen to work on the new one, and is
then wiped. The request is refused if no fit Machine is free.`,
		Args: cli.Arguments(1, 1),
	}
	waiting := c.WaitFlags(cmd)
	return c.ForResource(openvpn.ServerKind, cmd, func(ctx context.Context, r *resource.Resource, _ []string) error {
		return waiting.Operate(ctx, r, api.VerbReplace, nil, "is moving to another VM")
	})
}
