package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/manifest"
)

const fileUsage = "a manifest, a directory of them, or - for stdin; may be repeated"

func (a *app) newApply() *cobra.Command {
	var files []string
	var waiting waitFlags
	cmd := &cobra.Command{
		Use:   "apply -f FILE|DIR|-",
		Short: "Create or update resources",
		Long: `Create or update resources. All are accepted, or none is.

A document is its resource's whole spec. One without an id is matched by kind,
name and folder. Resources that the input leaves out are never deleted.`,
		Args: arguments(0, 0),
		RunE: a.withClient(func(cmd *cobra.Command, daemon *client.Client, _ []string) error {
			resources, err := manifest.Load(knownKinds(), files, cmd.InOrStdin())
			if err != nil {
				return err
			}
			return waiting.follow(cmd, daemon, func() ([]api.Result, error) {
				results, err := daemon.Apply(cmd.Context(), resources...)
				for _, result := range results {
					printResult(cmd, result)
				}
				return results, err
			})
		}),
	}
	cmd.Flags().StringArrayVarP(&files, "file", "f", nil, fileUsage)
	waiting.register(cmd)
	requireFlags(cmd, "file")
	return cmd
}

func printResult(cmd *cobra.Command, result api.Result) {
	fmt.Fprintf(cmd.OutOrStdout(), "%s %q %s\n", result.Kind, result.Name, result.Action)
	if result.Paused && result.Action != string(admission.Unchanged) {
		fmt.Fprintf(cmd.ErrOrStderr(), "%s %q is paused, so its hosts wait for `airlift resume`\n", result.Kind, result.Name)
	}
}
