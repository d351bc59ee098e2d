// Package kindcmd holds the client commands that belong to one kind, such as `etcd restore` and `vpn profile`.
// Like the generic ones, they reach the outside only through their cli.Env.
package kindcmd

import (
	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/cli"
)

// commands gives this package's commands the App's methods.
type commands struct{ *cli.App }

// All is a cli.Commands, for a program that has all of Airlift's kinds.
func All(app *cli.App) []*cobra.Command {
	c := commands{app}
	return []*cobra.Command{
		c.newCheck(), c.newMachine(), c.newSSHKey(), c.newToken(), c.newEtcd(), c.newVpn(), c.newSupportBundle(),
		c.newImport(), c.newBackup(),
	}
}
