// Package labcli holds the commands of `airlift-lab`.
package labcli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/lab"
)

// Main runs the process's command line, and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := newRoot().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "airlift-lab:", err)
		return 1
	}
	return 0
}

// app holds the flags that all commands share.
type app struct {
	name string
}

func newRoot() *cobra.Command {
	a := &app{}
	root := &cobra.Command{
		Use:           "airlift-lab",
		Short:         "Run test hosts, with real systemd and sshd and no route out, on this machine",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.PersistentFlags().StringVar(&a.name, "lab", cmp.Or(os.Getenv("AIRLIFT_LAB"), "default"),
		"the lab's name, or set AIRLIFT_LAB; several can run side by side")
	root.AddCommand(a.newUp(), a.newDown(), newClean(), a.newKey(), a.newExec(), a.newBoot(), a.newList(), a.newHosting())
	root.AddCommand(a.newForward())
	root.AddCommand(a.newHostActions()...)
	return root
}

// inLab makes the body of a command that needs the lab to be up.
func (a *app) inLab(run func(*cobra.Command, *lab.Lab, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		l, err := lab.Open(a.name)
		if err != nil {
			return err
		}
		return run(cmd, l, args)
	}
}

func (a *app) newUp() *cobra.Command {
	return &cobra.Command{
		Use: "up", Short: "Make a lab, with no hosts yet", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			l, err := lab.Create(cmd.Context(), a.name, lab.Options{Progress: cmd.ErrOrStderr()})
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "lab %s is up; its hosts accept the key %s\n", l.Name, l.KeyFile())
			}
			return err
		},
	}
}

func (a *app) newDown() *cobra.Command {
	return &cobra.Command{
		Use: "down", Short: "End the lab's hosts and all that runs inside it, and remove its files", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return lab.Remove(cmd.Context(), a.name) },
	}
}

func newClean() *cobra.Command {
	return &cobra.Command{
		Use: "clean", Short: "Remove the labs that a crashed test or a reboot left behind", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			removed, err := lab.Clean(cmd.Context())
			for _, name := range removed {
				fmt.Fprintln(cmd.OutOrStdout(), "removed lab", name)
			}
			return err
		},
	}
}

func (a *app) newKey() *cobra.Command {
	return &cobra.Command{
		Use: "key", Short: "Print the path of the SSH key that the lab's hosts accept", Args: cobra.NoArgs,
		RunE: a.inLab(func(cmd *cobra.Command, l *lab.Lab, _ []string) error {
			fmt.Fprintln(cmd.OutOrStdout(), l.KeyFile())
			return nil
		}),
	}
}

func (a *app) newExec() *cobra.Command {
	var hostName, vpc, client string
	var outside bool
	cmd := &cobra.Command{
		Use:   "exec [--host NAME | --vpc NAME | --outside | --client NAME] COMMAND [ARGUMENT...]",
		Short: "Run a command inside the lab's network, or on one of its hosts",
		Args:  cobra.MinimumNArgs(1),
		RunE: a.inLab(func(cmd *cobra.Command, l *lab.Lab, args []string) error {
			place := l.Router(vpc)
			if outside {
				place = l.Outside()
			}
			if client != "" {
				var err error
				if place, err = l.Client(cmd.Context(), client); err != nil {
					return err
				}
			}
			command := place.Command(cmd.Context(), args[0], args[1:]...)
			if hostName != "" {
				host, err := l.Host(hostName)
				if err != nil {
					return err
				}
				if command, err = host.Command(cmd.Context(), args[0], args[1:]...); err != nil {
					return err
				}
			}
			return become(command)
		}),
	}
	cmd.Flags().StringVar(&hostName, "host", "", "run on this host, as root, without its network or sshd")
	cmd.Flags().StringVar(&vpc, "vpc", "", "run inside this named VPC")
	cmd.Flags().BoolVar(&outside, "outside", false, "run outside every VPC, at "+lab.OutsideAddress)
	cmd.Flags().StringVar(&client, "client", "", "run in a network of this name, which reaches only public addresses")
	cmd.MarkFlagsMutuallyExclusive("host", "vpc", "outside", "client")
	cmd.Flags().SetInterspersed(false)
	return cmd
}

// become replaces this process, so that signals and the exit status are the command's own.
func become(command *exec.Cmd) error {
	if command.Err != nil {
		return command.Err
	}
	return syscall.Exec(command.Path, command.Args, command.Environ())
}
