package kc

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/cli"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/resource"
)

// getCommand differs from airlift's in that it lists one folder unless it is told otherwise.
type getCommand struct {
	*cli.Listing
	allFolders, quiet bool
}

func newGet(app *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "get all | KIND[,KIND...] | KIND NAME|ID...",
		Aliases: []string{"ls", "list"},
		Short:   "Show resources: by name, or those in a folder",
		Example: cli.Examples("kc get {service} -A", "kc get network-all -n team", "kc get {service} kv -o yaml"),
		Args:    cobra.MinimumNArgs(1),
	}
	g := &getCommand{Listing: app.ListingFlags(cmd)}
	cmd.Flags().BoolVarP(&g.allFolders, "all-folders", "A", false, "list all folders, in place of the default one")
	cmd.Flags().BoolVarP(&g.quiet, "quiet", "q", false, "print only the ids")
	cmd.MarkFlagsMutuallyExclusive("folder", "all-folders")
	return app.WithDaemon(cmd, g.run)
}

func (g *getCommand) run(ctx context.Context, args []string) error {
	selection, err := g.Begin(args)
	if err != nil {
		return err
	}
	resources, err := g.Select(ctx, selection, *g.Folder, g.Labels)
	if err != nil {
		g.listNamesakes(ctx, selection)
		return err
	}
	if len(selection.Named) == 0 && !g.allFolders && *g.Folder == "" {
		resources = g.inDefaultFolder(resources)
	}
	switch {
	case g.quiet:
		for _, r := range resources {
			fmt.Fprintln(g.Stdout, r.Metadata.ID)
		}
		return nil
	case g.Output == "json" && len(selection.Named) != 1:
		return cli.WriteJSON(g.Stdout, map[string]any{"apiVersion": resource.APIVersion, "kind": "List", "items": resources})
	}
	return g.Write(ctx, selection, resources)
}

// inDefaultFolder also keeps the folders at the top, which are in none.
func (g *getCommand) inDefaultFolder(all []*resource.Resource) []*resource.Resource {
	kept := []*resource.Resource{}
	for _, r := range all {
		if folder := resource.Key(r.Metadata.FolderID); folder == "" || folder == resource.DefaultFolderID {
			kept = append(kept, r)
		}
	}
	if others := len(all) - len(kept); others > 0 {
		fmt.Fprintf(g.Stderr, "other folders hold %d more; -A lists all\n", others)
	}
	return kept
}

// listNamesakes shows the resources that an ambiguous name stands for. The command fails anyway.
func (g *getCommand) listNamesakes(ctx context.Context, selection cli.Selection) {
	for _, target := range selection.Named {
		matches, err := g.List(ctx, target.Kind, *g.Folder, client.Filter{Name: target.NameOrID})
		if err == nil && target.NameOrID != "" && len(matches) > 1 {
			_ = cli.WriteTable(g.Stderr, g.View(ctx, target.Kind.Name).Table(matches, true))
		}
	}
}
