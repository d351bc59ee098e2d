package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/manifest"
	"airlift.example/airlift/internal/resource"
)

type getCommand struct {
	*App
	output      string
	folder      *string
	labels      []string
	showSecrets bool
}

func outputFormats() []string { return []string{"table", "wide", "json", "yaml"} }

func (a *App) newGet() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "get KIND [NAME|ID]",
		Short:             "Show one resource, or all of a kind",
		Args:              Arguments(1, 2),
		ValidArgsFunction: a.completeKindThenName,
	}
	return a.WithDaemon(cmd, a.getFlags(cmd).run)
}

// NewList makes a command `list`, which is `get` with its KIND filled in.
func (a *App) NewList(kind, short string) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: short, Args: Arguments(0, 0), ValidArgsFunction: cobra.NoFileCompletions}
	get := a.getFlags(cmd)
	return a.WithDaemon(cmd, func(ctx context.Context, _ []string) error { return get.run(ctx, []string{kind}) })
}

func (a *App) getFlags(cmd *cobra.Command) *getCommand {
	g := &getCommand{App: a, folder: FolderFlag(cmd)}
	cmd.Flags().StringVarP(&g.output, "output", "o", "table", strings.Join(outputFormats(), ", "))
	cmd.Flags().StringArrayVarP(&g.labels, "label", "l", nil,
		"a label selector, as in kubectl: K=V, K!=V, 'K in (A,B)', 'K notin (A,B)', K or !K; "+
			"* in a value matches anything")
	cmd.Flags().BoolVar(&g.showSecrets, "show-secrets", false, "include keys and passwords in json and yaml")
	if a.completion {
		formats := cobra.FixedCompletions(outputFormats(), cobra.ShellCompDirectiveNoFileComp)
		must(cmd.RegisterFlagCompletionFunc("output", formats))
	}
	return g
}

func (g *getCommand) run(ctx context.Context, args []string) error {
	kind, err := g.Kinds.Kinds().Find(args[0])
	if err != nil {
		return err
	}
	if !slices.Contains(outputFormats(), g.output) {
		return fmt.Errorf("--output %q is none of %s", g.output, strings.Join(outputFormats(), ", "))
	}
	if g.showSecrets {
		g.Daemon = g.Daemon.WithSecrets()
	}
	if len(args) == 2 {
		return g.showOne(ctx, kind, args[1])
	}
	resources, err := g.List(ctx, kind, *g.folder, client.Filter{Selectors: g.labels})
	if err != nil {
		return err
	}
	SortByName(resources)
	return g.write(kind, resources)
}

func (g *getCommand) showOne(ctx context.Context, kind resource.Kind, nameOrID string) error {
	if len(g.labels) > 0 {
		return errors.New("give a name or --label, not both")
	}
	r, err := g.Find(ctx, kind.Name, nameOrID, *g.folder)
	if err != nil {
		return err
	}
	if g.output == "json" {
		return writeJSON(g.Stdout, r)
	}
	return g.write(kind, []*resource.Resource{r})
}

func (g *getCommand) write(kind resource.Kind, resources []*resource.Resource) error {
	switch {
	case g.output == "yaml":
		return manifest.WriteYAML(g.Stdout, resources...)
	case g.output == "json":
		return writeJSON(g.Stdout, resources)
	case len(resources) == 0:
		fmt.Fprintf(g.Stderr, "no %s found\n", kind.Name)
		return nil
	default:
		return WriteTable(g.Stdout, g.Kinds.Named(kind.Name).View.Table(resources, g.output == "wide"))
	}
}
