// Package cli holds the commands of `airlift`. Results go to stdout; progress
// and errors go to stderr.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/resource"
)

const (
	defaultStateDir = "/var/lib/airlift"
	defaultServer   = "unix://" + defaultStateDir + "/" + api.SocketName
)

// Main runs the process's command line, and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends a command that is slow to stop.
	context.AfterFunc(ctx, stop)
	err := newRoot().ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	for line := range strings.SplitSeq(strings.TrimSpace(err.Error()), "\n") {
		fmt.Fprintln(os.Stderr, "airlift:", printable(line))
	}
	return 1
}

// app holds the flags that all commands share.
type app struct {
	server string
}

func newRoot() *cobra.Command {
	a := &app{}
	root := &cobra.Command{
		Use:   "airlift",
		Short: "Turn bare VMs with no internet into etcd clusters and VPN servers, and keep them that way",
		Long: `Airlift turns bare VMs with no internet into etcd clusters and VPN servers, and keeps them that way.

Build a bundle where there is internet, run "airlift serve" inside the air gap,
and give it resources with "airlift apply".

Environment:
  AIRLIFT_SERVER    the daemon, as --server
  AIRLIFT_TOKEN     the bearer token, for a daemon on TCP
  AIRLIFT_CA_FILE   the CA of the daemon's TLS certificate`,
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.PersistentFlags().StringVar(&a.server, "server", "", "the daemon: unix://PATH or a URL (default $AIRLIFT_SERVER, then "+defaultServer+")")
	root.AddCommand(newBundle(), newServe(), newMigrate(), a.newApply(), a.newPlan(), a.newGet(), a.newDescribe(), a.newDelete(),
		a.newPause(), a.newResume(), a.newCheck(), a.newMachine(), a.newSSHKey(), a.newToken(), a.newAudit(), newSchema(), a.newEtcd(), a.newVpn(),
		&cobra.Command{
			Use:   "version",
			Short: "Print Airlift's version",
			Args:  arguments(0, 0),
			Run: func(cmd *cobra.Command, _ []string) {
				fmt.Fprintf(cmd.OutOrStdout(), "airlift %s (%s, %s/%s)\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			},
		})
	return root
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return "devel"
}

func (a *app) client() (*client.Client, error) {
	return client.New(client.Config{
		Server: cmp.Or(a.server, os.Getenv("AIRLIFT_SERVER"), defaultServer),
		Token:  os.Getenv("AIRLIFT_TOKEN"),
		CAFile: os.Getenv("AIRLIFT_CA_FILE"),
		Kinds:  knownKinds(),
	})
}

// withClient makes the body of a command that needs the daemon.
func (a *app) withClient(run func(*cobra.Command, *client.Client, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		daemon, err := a.client()
		if err != nil {
			return err
		}
		return run(cmd, daemon, args)
	}
}

// about completes a command whose first argument names a resource of the kind.
func (a *app) about(kind string, cmd *cobra.Command, run func(*client.Client, *resource.Resource, []string) error) *cobra.Command {
	folder := cmd.Flags().StringP("folder", "n", "", folderUsage)
	cmd.ValidArgsFunction = a.completeName(kind)
	cmd.RunE = a.withClient(func(cmd *cobra.Command, daemon *client.Client, args []string) error {
		r, err := find(cmd.Context(), daemon, kind, args[0], *folder)
		if err != nil {
			return err
		}
		return run(daemon, r, args[1:])
	})
	return cmd
}

// group makes a command that only holds others. By default cobra would take a mistyped one for a success.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}

func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return errors.New("usage: " + cmd.UseLine())
		}
		return nil
	}
}

func requireFlags(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
}
