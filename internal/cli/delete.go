package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/resource"
)

func (a *App) newDelete() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "delete KIND NAME|ID | -f FILE",
		Short:             "Delete resources, and remove them from their hosts",
		Example:           Examples("airlift delete {service} kv --wait", "airlift delete -f team.yaml"),
		Args:              Arguments(0, 2),
		ValidArgsFunction: a.completeKindThenName,
	}
	files := fileFlag(cmd)
	folder := FolderFlag(cmd)
	yes := cmd.Flags().BoolP("yes", "y", false, "destroy a cluster's data without asking")
	abandon := cmd.Flags().Bool("abandon", false, "forget a Machine whose host will never return, without cleaning it")
	cmd.MarkFlagsMutuallyExclusive("file", "folder")
	cmd.MarkFlagsMutuallyExclusive("file", "abandon")
	waiting := a.WaitFlags(cmd)

	findTargets := func(ctx context.Context, args []string) ([]*resource.Resource, error) {
		args = SplitTarget(args)
		switch {
		case len(args) == 2 && len(*files) == 0:
			r, err := a.Find(ctx, args[0], args[1], *folder)
			return []*resource.Resource{r}, err
		case len(args) == 0 && len(*files) > 0:
			return a.findListed(ctx, *files)
		}
		return nil, usageError(cmd)
	}
	return a.WithDaemon(cmd, func(ctx context.Context, args []string) error {
		targets, err := findTargets(ctx, args)
		if err != nil {
			return err
		}
		if losses := a.lossesOf(targets); len(losses) > 0 {
			if err := a.Confirm(ctx, *yes, strings.Join(losses, "\n"), "delete"); err != nil {
				return err
			}
		}
		return waiting.Follow(ctx, func() ([]api.Result, error) { return a.deleteAll(ctx, targets, *abandon) })
	})
}

func (a *App) deleteAll(ctx context.Context, targets []*resource.Resource, abandon bool) ([]api.Result, error) {
	var results []api.Result
	for _, r := range targets {
		accepted, err := a.Daemon.Delete(ctx, a.Kind(r.Kind), r.Metadata.ID, abandon)
		if err != nil {
			return nil, err
		}
		result := resultOf(r, "is being deleted", accepted)
		a.PrintResult(result)
		results = append(results, result)
	}
	return results, nil
}

// findListed returns the stored resources that the manifests describe, users before what they use.
func (a *App) findListed(ctx context.Context, files []string) ([]*resource.Resource, error) {
	listed, err := a.loadManifests(files)
	if err != nil {
		return nil, err
	}
	var targets []*resource.Resource
	for _, document := range slices.Backward(listed) {
		r, err := a.findDocument(ctx, document)
		if client.HasCode(err, api.CodeNotFound) {
			fmt.Fprintf(a.Stderr, "%s does not exist\n", document)
			continue
		}
		if err != nil {
			return nil, err
		}
		targets = append(targets, r)
	}
	order := a.Kinds.Kinds()
	slices.SortStableFunc(targets, func(x, y *resource.Resource) int { return order.Rank(y.Kind) - order.Rank(x.Kind) })
	return targets, nil
}

// findDocument matches as apply does: one of the same name in another folder is another resource.
func (a *App) findDocument(ctx context.Context, document *resource.Resource) (*resource.Resource, error) {
	metadata := document.Metadata
	if metadata.ID != "" {
		return a.Daemon.Get(ctx, a.Kind(document.Kind), metadata.ID)
	}
	if document.Kind != resource.KindFolder {
		return a.Find(ctx, document.Kind, metadata.Name, cmp.Or(metadata.FolderID, resource.DefaultFolderID))
	}
	folder, err := a.Find(ctx, document.Kind, metadata.Name, metadata.FolderID)
	if err != nil {
		return nil, err
	}
	wantsTopLevel := metadata.FolderID == ""
	if wantsTopLevel && folder.Metadata.FolderID != "" {
		return nil, &client.Error{Code: api.CodeNotFound}
	}
	return folder, nil
}

// lossesOf returns printable warnings.
func (a *App) lossesOf(targets []*resource.Resource) []string {
	var losses []string
	for _, r := range targets {
		for _, loss := range a.Kinds.Losses(r) {
			losses = append(losses, Printable(loss))
		}
	}
	return losses
}
