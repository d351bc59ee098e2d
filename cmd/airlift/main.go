// Command airlift is Airlift's daemon and its command line.
//
// It gives the client commands this process's streams and files, and adds the commands that work only on the local
// machine: serve, migrate and bundle.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/cli"
	"airlift.example/airlift/internal/cli/kindcmd"
	"airlift.example/airlift/internal/kinds"
)

const help = `Airlift turns bare VMs with no internet into etcd clusters and VPN servers, and keeps them that way.

Build a bundle where there is internet, run "airlift serve" inside the air gap,
and give it resources with "airlift apply".

Environment:
  AIRLIFT_SERVER    the daemon, as --server
  AIRLIFT_TOKEN     the bearer token, for a daemon on TCP
  AIRLIFT_CA_FILE   the CA of the daemon's TLS certificate
  NO_COLOR          turns colours off`

func main() { os.Exit(run()) }

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends a command that is slow to stop.
	context.AfterFunc(ctx, stop)
	return program().Run(ctx, processEnv(), os.Args[1:]...)
}

func program() cli.Program {
	return cli.Program{
		Kinds:      kinds.All(),
		Help:       help,
		More:       []cli.Commands{kindcmd.All, localCommands},
		Completion: true,
	}
}

func localCommands(app *cli.App) []*cobra.Command {
	return []*cobra.Command{newServe(app.Env), newMigrate(app.Env), newRecover(app.Env), newBundle()}
}
