package kc

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/cli"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/view"
)

// commands are those that kc alone has, or has in its own way.
func (r *round) commands(app *cli.App) []*cobra.Command {
	return []*cobra.Command{
		newGet(app), newAPIResources(app), r.newEdit(app), app.NewWait(r.await),
		r.newLogin(app), r.newLogout(app), r.newConfig(),
	}
}

func (r *round) await(_ context.Context, awaited cli.Awaited, timeout time.Duration) error {
	r.waiting = &waiting{Awaited: &awaited, Until: time.Now().Add(timeout)}
	return nil
}

func newAPIResources(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use: "api-resources", Short: "List the kinds of resource", Example: cli.Examples("kc api-resources"),
		Args: cli.Arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			table := view.Table{Headings: []string{"NAME", "KIND", "ALIASES", "GROUP"}}
			for _, d := range app.Kinds {
				group := ""
				if d.Group != "" {
					group = d.Group + "-all"
				}
				table.Rows = append(table.Rows, []string{d.Segment, d.Name, strings.Join(d.Aliases, ","), group})
			}
			return cli.WriteTable(app.Stdout, table)
		},
	}
}

func (r *round) newEdit(app *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "edit KIND NAME|ID", Short: "Change a resource in an editor", Example: cli.Examples("kc edit {service} kv"),
	}
	edited := r.request.EditApply
	if edited == nil {
		return app.ForTarget(cmd, 0, func(ctx context.Context, target *resource.Resource, _ []string) error {
			text, err := app.EditableText(ctx, target)
			if err == nil {
				r.reply.Edit = &Edit{Type: target.Kind, ResourceID: target.Metadata.ID, Content: text}
			}
			return err
		})
	}
	// The name in the arguments may have changed meanwhile, so this round goes by the id.
	cli.FolderFlag(cmd)
	return app.WithDaemon(cmd, func(ctx context.Context, _ []string) error {
		if _, err := app.ApplyEdit(ctx, edited.ResourceID, edited.Content); err != nil {
			edited.Error = err.Error()
			r.reply.Edit = edited
		}
		return nil
	})
}

func (r *round) newLogin(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use: "login", Short: "Check that the token works", Example: cli.Examples("kc login"), Args: cli.Arguments(0, 0),
		Run: func(*cobra.Command, []string) {
			fmt.Fprintf(app.Stdout, "Logged in as %s. The token is valid.\n", cli.Printable(r.call.User.Name))
		},
	}
}

func (r *round) newLogout(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use: "logout", Short: "Forget the saved token; it stays valid until it is revoked",
		Example: cli.Examples("kc logout"), Args: cli.Arguments(0, 0),
		Run: func(*cobra.Command, []string) {
			r.loggingOut = true
			fmt.Fprintln(app.Stdout, "Logged out.")
		},
	}
}

func (r *round) newConfig() *cobra.Command {
	command := func(use, short, example string, order func(args []string) Config) *cobra.Command {
		count := strings.Count(use, " ")
		return &cobra.Command{
			Use: use, Short: short, Example: cli.Examples("kc config " + example), Args: cli.Arguments(count, count),
			Run: func(_ *cobra.Command, args []string) { r.reply.Config = new(order(args)) },
		}
	}
	return cli.Group("config", "Show and change kc's profiles",
		command("view", "Show the active profile", "view",
			func([]string) Config { return Config{Action: "read"} }),
		command("get-contexts", "List the profiles", "get-contexts",
			func([]string) Config { return Config{Action: "list"} }),
		command("use-context PROFILE", "Make a profile the active one", "use-context staging",
			func(args []string) Config { return Config{Action: "use", Profile: args[0]} }),
		command("set-server URL", "Set the active profile's server", "set-server https://airlift.example.com:8443",
			func(args []string) Config { return Config{Action: "write", Server: &args[0]} }),
		command("set-token TOKEN", "Set the active profile's token", `set-token "$(cat token)"`,
			func(args []string) Config { return Config{Action: "write", Token: &args[0]} }),
	)
}
