package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
)

func (a *App) newApply() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply -f FILE|DIR|-",
		Short: "Create or update resources",
		Long: `Create or update resources. All are accepted, or none is.

A document is its resource's whole spec. One without an id is matched by kind,
name and folder. Resources that the input leaves out are never deleted.`,
		Args: Arguments(0, 0),
	}
	files := fileFlag(cmd)
	waiting := a.WaitFlags(cmd)
	RequireFlags(cmd, "file")
	return a.WithDaemon(cmd, func(ctx context.Context, _ []string) error {
		resources, err := a.loadManifests(*files)
		if err != nil {
			return err
		}
		return waiting.Follow(ctx, func() ([]api.Result, error) {
			results, err := a.Daemon.Apply(ctx, resources...)
			for _, result := range results {
				a.PrintResult(result)
			}
			return results, err
		})
	})
}

// PrintResult tells what a request has done to a resource.
func (a *App) PrintResult(result api.Result) {
	fmt.Fprintf(a.Stdout, "%s %q %s\n", result.Kind, result.Name, result.Action)
	if result.Paused && result.Action != string(admission.Unchanged) {
		fmt.Fprintf(a.Stderr, "%s %q is paused, so its hosts wait for `airlift resume`\n", result.Kind, result.Name)
	}
}
