package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/client"
)

// completeKindThenName completes the arguments KIND and NAME.
func (a *App) completeKindThenName(
	cmd *cobra.Command, args []string, typed string,
) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return a.CompleteName(args[0])(cmd, args[1:], typed)
	}
	var segments []string
	for _, kind := range a.Kinds {
		segments = append(segments, kind.Segment)
	}
	return segments, cobra.ShellCompDirectiveNoFileComp
}

// CompleteName completes a first argument that names a resource of the kind.
func (a *App) CompleteName(kindName string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.namesOf(cmd.Context(), kindName), cobra.ShellCompDirectiveNoFileComp
	}
}

// namesOf returns nothing if the daemon cannot be asked.
func (a *App) namesOf(ctx context.Context, kindName string) []string {
	kind, err := a.Kinds.Find(kindName)
	if err != nil {
		return nil
	}
	if err := a.connect(); err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	resources, _ := a.Daemon.List(ctx, kind, client.Filter{})
	var names []string
	for _, r := range resources {
		names = append(names, Printable(r.Metadata.Name))
	}
	return names
}
