package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/registry"
	"airlift.example/airlift/internal/resource"
)

// App is one run of a Program. Commands are built from it.
type App struct {
	Env
	Kinds registry.Descriptors
	// Daemon is set for the body of a command that was made by WithDaemon or ForResource.
	Daemon *client.Client

	server     string
	completion bool
	names      func(kind, id string) string
}

// Kind is for a name that is known to be right.
func (a *App) Kind(name string) resource.Kind { return a.Kinds.Named(name).Kind }

func (a *App) connect() error {
	daemon, err := client.New(client.Config{
		Server:    cmp.Or(a.server, a.Getenv("AIRLIFT_SERVER"), defaultServer),
		Token:     a.Getenv("AIRLIFT_TOKEN"),
		Transport: a.Transport,
		Kinds:     a.Kinds.Kinds(),
	})
	a.Daemon = daemon
	return err
}

// WithDaemon gives a command a body that needs the daemon, and returns the command.
func (a *App) WithDaemon(cmd *cobra.Command, run func(ctx context.Context, args []string) error) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := a.connect(); err != nil {
			return err
		}
		return run(cmd.Context(), args)
	}
	return cmd
}

// ResourceFunc is the body of a command about one resource. It gets the arguments that follow the resource's name.
type ResourceFunc func(ctx context.Context, r *resource.Resource, args []string) error

// ForResource is WithDaemon for a command whose first argument names a resource of the kind. It adds --folder.
func (a *App) ForResource(kind string, cmd *cobra.Command, run ResourceFunc) *cobra.Command {
	folder := FolderFlag(cmd)
	cmd.ValidArgsFunction = a.CompleteName(kind)
	return a.WithDaemon(cmd, func(ctx context.Context, args []string) error {
		r, err := a.Find(ctx, kind, args[0], *folder)
		if err != nil {
			return err
		}
		return run(ctx, r, args[1:])
	})
}

// FolderFlag adds the flag that narrows a search by name.
func FolderFlag(cmd *cobra.Command) *string {
	return cmd.Flags().StringP("folder", "n", "", "look only in this folder, by name or id")
}

// Group makes a command that only holds others. By default cobra would take a mistyped one for a success.
func Group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

// Arguments checks how many a command has.
func Arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return usageError(cmd)
		}
		return nil
	}
}

func usageError(cmd *cobra.Command) error { return errors.New("usage: " + cmd.UseLine()) }

// RequireFlags marks flags that the command already has.
func RequireFlags(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		must(cmd.MarkFlagRequired(name))
	}
}

// must is for an error that only a mistake in a command's definition can cause.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
