package kindcmd

import (
	"cmp"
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
	return cli.Group("vpn", "Work with a VPN server and its users",
		c.newVpnProfile(), c.newVpnLink(), c.newVpnSessions(), c.newVpnRekey(), c.newVpnReplace())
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
		if status.Rekeys > status.RekeysDone {
			return fmt.Errorf("%s is getting a new key; `airlift wait open-vpn-user %s` waits for it", user, user.Metadata.ID)
		}
		if status.Access != openvpn.AccessActive {
			fmt.Fprintf(c.Stderr, "%s is %s, so the server refuses this profile for now\n", user, status.Access)
		}
		_, err = fmt.Fprint(c.Stdout, status.Config)
		return err
	})
}

const linkNote = `It works until %s%s. It opens a page that says how to connect.
Unless the server has a certificateAuthorityId, a browser warns of its certificate. This checks the server's key:
  curl --fail --insecure --pinnedpubkey '%s' --output %s 'LINK?download'
`

func (c commands) newVpnLink() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "link USER",
		Short:   "Print an HTTPS link to a user's profile, served at the floating IP",
		Example: cli.Examples("airlift vpn link laptop-1 --ttl 1h", "airlift vpn link laptop-1 --ttl 48h --once"),
		Args:    cli.Arguments(1, 1),
	}
	ttl := cmd.Flags().Duration("ttl", 15*time.Minute, "how long the link works; a week at most")
	once := cmd.Flags().Bool("once", false, "end the link at its first download")
	return c.ForResource(openvpn.UserKind, cmd, func(ctx context.Context, user *resource.Resource, _ []string) error {
		var link openvpn.Link
		request := openvpn.LinkRequest{TTL: ttl.String(), Once: *once}
		if err := c.Daemon.Post(ctx, c.Kind(user.Kind), user.Metadata.ID, "link", request, &link); err != nil {
			return err
		}
		fmt.Fprintln(c.Stdout, link.URL)
		limit := ""
		if *once {
			limit = ", for one download"
		}
		until := link.ExpiresAt.Local().Format(time.DateTime + " MST")
		fmt.Fprintf(c.Stderr, linkNote, until, limit, link.PublicKey, cmp.Or(link.FileName, "vpn.ovpn"))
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

func (c commands) newVpnRekey() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rekey USER",
		Short:   "Revoke a user's profile and make a new one, as after a lost laptop",
		Example: cli.Examples("airlift vpn rekey laptop-1 --wait"),
		Long: `Revoke a user's profile and make a new one, as after a lost laptop.

The user's sessions and links end, even on a paused server. Its settings, address
and history stay. If the server has requireTotp, the user must enrol again.`,
		Args: cli.Arguments(1, 1),
	}
	waiting := c.WaitFlags(cmd)
	return c.ForResource(openvpn.UserKind, cmd, func(ctx context.Context, r *resource.Resource, _ []string) error {
		return waiting.Operate(ctx, r, openvpn.VerbRekey, nil, "is getting a new key, and needs a new profile or link")
	})
}
