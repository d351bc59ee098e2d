package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/kinds/openvpn"
	"airlift.example/airlift/internal/resource"
)

func (a *app) newVpn() *cobra.Command {
	return group("vpn", "Work with a VPN server and its users", a.newVpnProfile(), a.newVpnLink(), a.newVpnReplace())
}

func (a *app) newVpnProfile() *cobra.Command {
	cmd := &cobra.Command{
		Use: "profile USER", Short: "Print a user's .ovpn file, which holds the private key", Args: arguments(1, 1),
		Example: "  (umask 077; airlift vpn profile laptop-1 >laptop-1.ovpn)",
	}
	return a.about(openvpn.UserKind, cmd, func(daemon *client.Client, user *resource.Resource, _ []string) error {
		if resource.StatusOf[openvpn.UserStatus](user) == nil || user.Deleting() {
			return fmt.Errorf("%s has no profile to show; see `airlift describe open-vpn-user %s`", user, user.Metadata.ID)
		}
		user, err := withSecrets(cmd.Context(), daemon, user)
		if err != nil {
			return err
		}
		if resource.StatusOrZero[openvpn.UserStatus](user).Access != openvpn.AccessActive {
			fmt.Fprintf(cmd.ErrOrStderr(), "%s is %s, so the server refuses this profile for now\n", user, resource.StatusOrZero[openvpn.UserStatus](user).Access)
		}
		_, err = fmt.Fprint(cmd.OutOrStdout(), resource.StatusOrZero[openvpn.UserStatus](user).Config)
		return err
	})
}

func (a *app) newVpnLink() *cobra.Command {
	cmd := &cobra.Command{Use: "link USER", Short: "Print an HTTPS link to a user's profile, served at the floating IP", Args: arguments(1, 1)}
	ttl := cmd.Flags().Duration("ttl", 15*time.Minute, "how long the link works; a week at most")
	return a.about(openvpn.UserKind, cmd, func(daemon *client.Client, user *resource.Resource, _ []string) error {
		link, err := daemon.Link(cmd.Context(), user.Metadata.ID, *ttl)
		if err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), link.URL)
		fmt.Fprintf(cmd.ErrOrStderr(), "It works until %s. Its certificate is from the VPN's own CA, so a browser will warn; this checks the server's key:\n"+
			"  curl --fail --insecure --pinnedpubkey '%s' --output vpn.ovpn LINK\n", link.ExpiresAt.Local().Format(time.DateTime+" MST"), link.PublicKey)
		return nil
	})
}

func (a *app) newVpnReplace() *cobra.Command {
	var waiting waitFlags
	cmd := &cobra.Command{Use: "replace SERVER", Short: "Move a server to another VM; its profiles stay good", Args: arguments(1, 1)}
	cmd.Long = `Move a server to another VM; its profiles stay good.

The present VM serves until the server is seen to work on the new one, and is
then wiped. The request is refused if no fit Machine is free.`
	waiting.register(cmd)
	return a.about(openvpn.ServerKind, cmd, func(daemon *client.Client, server *resource.Resource, _ []string) error {
		return waiting.order(cmd, daemon, server, api.VerbReplace, nil, "is moving to another VM")
	})
}
