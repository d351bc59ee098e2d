package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/manifest"
	"airlift.example/airlift/internal/resource"
)

type getFlags struct {
	output, folder string
	labels         []string
	showSecrets    bool
}

func outputFormats() []string { return []string{"table", "wide", "json", "yaml"} }

func (a *app) newGet() *cobra.Command {
	var f getFlags
	cmd := &cobra.Command{
		Use:               "get KIND [NAME|ID]",
		Short:             "Show one resource, or all of a kind",
		Args:              arguments(1, 2),
		ValidArgsFunction: a.completeKindThenName,
		RunE:              a.withClient(f.run),
	}
	cmd.Flags().StringVarP(&f.output, "output", "o", "table", strings.Join(outputFormats(), ", "))
	cmd.Flags().StringArrayVarP(&f.labels, "label", "l", nil,
		"a label selector, as in kubectl: K=V, K!=V, 'K in (A,B)', 'K notin (A,B)', K or !K; * in a value matches anything")
	cmd.Flags().StringVarP(&f.folder, "folder", "n", "", folderUsage)
	cmd.Flags().BoolVar(&f.showSecrets, "show-secrets", false, "include keys and passwords in json and yaml")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(outputFormats(), cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

func (f *getFlags) run(cmd *cobra.Command, daemon *client.Client, args []string) error {
	kind, err := knownKinds().Find(args[0])
	if err != nil {
		return err
	}
	if !slices.Contains(outputFormats(), f.output) {
		return fmt.Errorf("--output %q is none of %s", f.output, strings.Join(outputFormats(), ", "))
	}
	if f.showSecrets {
		daemon = daemon.WithSecrets()
	}
	one := len(args) == 2
	resources := make([]*resource.Resource, 1)
	switch {
	case one && len(f.labels) > 0:
		err = errors.New("give a name or --label, not both")
	case one:
		resources[0], err = find(cmd.Context(), daemon, kind.Name, args[1], f.folder)
	default:
		resources, err = list(cmd.Context(), daemon, kind, f.folder, client.Filter{Selectors: f.labels})
	}
	if err != nil {
		return err
	}
	slices.SortStableFunc(resources, func(a, b *resource.Resource) int { return cmp.Compare(a.Metadata.Name, b.Metadata.Name) })

	switch out := cmd.OutOrStdout(); {
	case f.output == "yaml":
		return manifest.WriteYAML(out, resources...)
	case f.output == "json" && one:
		return writeJSON(out, resources[0])
	case f.output == "json":
		return writeJSON(out, resources)
	case len(resources) == 0:
		fmt.Fprintf(cmd.ErrOrStderr(), "no %s found\n", kind.Name)
		return nil
	default:
		return writeTable(out, "", tableOf(resources, f.output == "wide"))
	}
}

func writeJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
