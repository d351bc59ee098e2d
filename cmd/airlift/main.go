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

func main() { os.Exit(run()) }

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends a command that is slow to stop.
	context.AfterFunc(ctx, stop)
	program := cli.Program{Kinds: kinds.All(), More: []cli.Commands{kindcmd.All, localCommands}, Completion: true}
	return program.Run(ctx, processEnv(), os.Args[1:]...)
}

func localCommands(app *cli.App) []*cobra.Command {
	return []*cobra.Command{newServe(app.Env), newMigrate(app.Env), newBundle()}
}
