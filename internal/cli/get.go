package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/manifest"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/view"
)

// Listing holds the flags that choose resources and their format.
type Listing struct {
	*App
	Output      string
	Folder      *string
	Labels      []string
	showSecrets bool
}

func outputFormats() []string { return []string{"table", "wide", "json", "yaml", "name"} }

func (a *App) newGet() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get all | KIND[,KIND...] | KIND NAME|ID... | KIND/NAME...",
		Short: "Show resources: by name, of some kinds, or all",
		Example: Examples(
			"airlift get all",
			"airlift get {service},machine -o wide",
			"airlift get {service}/kv -o yaml",
			"airlift get machine -l rack=a --watch",
		),
		Args: func(cmd *cobra.Command, args []string) error {
			return Arguments(1, max(1, len(args)))(cmd, args)
		},
		ValidArgsFunction: a.completeKindThenName,
	}
	l := a.ListingFlags(cmd)
	watch := cmd.Flags().BoolP("watch", "w", false, "go on to show each change, until interrupted")
	return a.WithDaemon(cmd, func(ctx context.Context, args []string) error {
		if *watch {
			return l.watch(ctx, args)
		}
		return l.run(ctx, args)
	})
}

// NewList makes a command `list`, which is `get` with its KIND filled in.
func (a *App) NewList(kind, short, example string) *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: short, Example: Examples(example),
		Args: Arguments(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
	}
	l := a.ListingFlags(cmd)
	return a.WithDaemon(cmd, func(ctx context.Context, _ []string) error { return l.run(ctx, []string{kind}) })
}

// ListingFlags adds --folder, --label, --output and --show-secrets.
func (a *App) ListingFlags(cmd *cobra.Command) *Listing {
	l := &Listing{App: a, Folder: FolderFlag(cmd)}
	cmd.Flags().StringVarP(&l.Output, "output", "o", "table", strings.Join(outputFormats(), ", "))
	cmd.Flags().StringArrayVarP(&l.Labels, "label", "l", nil,
		"a label selector, as in kubectl: K=V, K!=V, 'K in (A,B)', 'K notin (A,B)', K or !K; "+
			"* in a value matches anything")
	cmd.Flags().BoolVar(&l.showSecrets, "show-secrets", false, "include keys and passwords in json and yaml")
	if a.completion {
		formats := cobra.FixedCompletions(outputFormats(), cobra.ShellCompDirectiveNoFileComp)
		must(cmd.RegisterFlagCompletionFunc("output", formats))
	}
	return l
}

// Begin checks the flags and the arguments.
func (l *Listing) Begin(args []string) (Selection, error) {
	if !slices.Contains(outputFormats(), l.Output) {
		return Selection{}, fmt.Errorf("--output %q is none of %s", l.Output, strings.Join(outputFormats(), ", "))
	}
	if l.showSecrets {
		l.Daemon = l.Daemon.WithSecrets()
	}
	return l.ParseSelection(args)
}

func (l *Listing) run(ctx context.Context, args []string) error {
	selection, err := l.Begin(args)
	if err != nil {
		return err
	}
	resources, err := l.Select(ctx, selection, *l.Folder, l.Labels)
	if err != nil {
		return err
	}
	return l.Write(ctx, selection, resources)
}

// Write shows resources that are in the order of their kinds.
func (l *Listing) Write(ctx context.Context, selection Selection, resources []*resource.Resource) error {
	switch {
	case l.Output == "yaml":
		return manifest.WriteYAML(l.Stdout, resources...)
	case l.Output == "json" && len(selection.Named) == 1:
		return WriteJSON(l.Stdout, resources[0])
	case l.Output == "json":
		return WriteJSON(l.Stdout, resources)
	case len(resources) == 0 && len(selection.Kinds) == 1:
		fmt.Fprintf(l.Stderr, "no %s found\n", selection.Kinds[0].Name)
	case len(resources) == 0:
		fmt.Fprintln(l.Stderr, "no resources found")
	case l.Output == "name":
		for _, r := range resources {
			fmt.Fprintln(l.Stdout, Printable(l.Title(r.Kind, r.Metadata.Name)))
		}
	default:
		return l.writeTables(ctx, selection, resources)
	}
	return nil
}

func (l *Listing) writeTables(ctx context.Context, selection Selection, resources []*resource.Resource) error {
	separator := ""
	for _, kind := range selection.Kinds {
		table := l.table(ctx, selection, kind.Name, resources)
		if len(table.Rows) == 0 {
			continue
		}
		fmt.Fprint(l.Stdout, separator)
		separator = "\n"
		if err := WriteTable(l.Stdout, table); err != nil {
			return err
		}
	}
	return nil
}

// table has those of the resources that are of the kind.
func (l *Listing) table(ctx context.Context, s Selection, kind string, resources []*resource.Resource) view.Table {
	ofKind := slices.DeleteFunc(slices.Clone(resources), func(r *resource.Resource) bool { return r.Kind != kind })
	table := l.View(ctx, kind).Table(ofKind, l.Output == "wide")
	if len(s.Kinds) > 1 {
		for _, row := range table.Rows {
			row[0] = l.Title(kind, row[0])
		}
	}
	return table
}
