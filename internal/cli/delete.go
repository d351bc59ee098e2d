package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/kinds"
	"airlift.example/airlift/internal/manifest"
	"airlift.example/airlift/internal/resource"
)

type deleteFlags struct {
	files        []string
	folder       string
	yes, abandon bool
	waitFlags
}

func (a *app) newDelete() *cobra.Command {
	var f deleteFlags
	cmd := &cobra.Command{
		Use:               "delete KIND NAME|ID | -f FILE",
		Short:             "Delete resources, and remove them from their hosts",
		Args:              arguments(0, 2),
		ValidArgsFunction: a.completeKindThenName,
		RunE:              a.withClient(f.run),
	}
	cmd.Flags().StringArrayVarP(&f.files, "file", "f", nil, fileUsage)
	cmd.Flags().StringVarP(&f.folder, "folder", "n", "", folderUsage)
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "destroy a cluster's data without asking")
	cmd.Flags().BoolVar(&f.abandon, "abandon", false, "forget a Machine whose host will never return, without cleaning it")
	cmd.MarkFlagsMutuallyExclusive("file", "folder")
	cmd.MarkFlagsMutuallyExclusive("file", "abandon")
	f.register(cmd)
	return cmd
}

func (f *deleteFlags) run(cmd *cobra.Command, daemon *client.Client, args []string) (err error) {
	targets := make([]*resource.Resource, 1)
	switch {
	case len(args) == 2 && len(f.files) == 0:
		targets[0], err = find(cmd.Context(), daemon, args[0], args[1], f.folder)
	case len(args) == 0 && len(f.files) > 0:
		targets, err = f.findListed(cmd, daemon)
	default:
		err = errors.New("usage: " + cmd.UseLine())
	}
	if err != nil {
		return err
	}
	if err := f.confirm(cmd, targets); err != nil {
		return err
	}
	return f.follow(cmd, daemon, func() (requests []api.Result, err error) {
		for _, r := range targets {
			accepted, err := daemon.Delete(cmd.Context(), kindNamed(r.Kind), r.Metadata.ID, f.abandon)
			if err != nil {
				return nil, err
			}
			requests = append(requests, api.Result{Kind: r.Kind, Name: r.Metadata.Name, Action: "is being deleted", Paused: r.Status.Paused, Accepted: accepted})
			printResult(cmd, requests[len(requests)-1])
		}
		return requests, nil
	})
}

// findListed returns the stored resources that the manifests describe, users before what they use.
func (f *deleteFlags) findListed(cmd *cobra.Command, daemon *client.Client) ([]*resource.Resource, error) {
	listed, err := manifest.Load(knownKinds(), f.files, cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	var targets []*resource.Resource
	for _, document := range slices.Backward(listed) {
		r, err := findDocument(cmd.Context(), daemon, document)
		if client.HasCode(err, api.CodeNotFound) {
			fmt.Fprintf(cmd.ErrOrStderr(), "%s does not exist\n", document)
			continue
		}
		if err != nil {
			return nil, err
		}
		targets = append(targets, r)
	}
	order := knownKinds()
	slices.SortStableFunc(targets, func(a, b *resource.Resource) int { return order.Rank(b.Kind) - order.Rank(a.Kind) })
	return targets, nil
}

// findDocument matches as apply does: a namesake in another folder is another resource.
func findDocument(ctx context.Context, daemon *client.Client, document *resource.Resource) (*resource.Resource, error) {
	metadata := document.Metadata
	if metadata.ID != "" {
		return daemon.Get(ctx, kindNamed(document.Kind), metadata.ID)
	}
	if document.Kind != resource.KindFolder {
		return find(ctx, daemon, document.Kind, metadata.Name, cmp.Or(metadata.FolderID, resource.DefaultFolderID))
	}
	folder, err := find(ctx, daemon, document.Kind, metadata.Name, metadata.FolderID)
	if err == nil && metadata.FolderID == "" && folder.Metadata.FolderID != "" {
		return nil, &client.Error{Code: api.CodeNotFound}
	}
	return folder, err
}

func (f *deleteFlags) confirm(cmd *cobra.Command, targets []*resource.Resource) error {
	var losses []string
	for _, r := range targets {
		if transaction, ok := r.Spec.(*resource.Group); ok && transaction.Cascade {
			targets = append(slices.Clone(targets), transaction.Children...)
		}
	}
	for _, r := range targets {
		if warn := kinds.All().Named(r.Kind).DeleteWarning; warn != nil {
			losses = append(losses, printable(warn(r)))
		}
	}
	return confirm(cmd, f.yes || len(losses) == 0, strings.Join(losses, "\n"), "delete")
}
