package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/view"
)

// Find returns the one resource that has the id or the name. One that does not exist gives the code NotFound.
// The kind is as a user may type it, and an empty folder is any.
func (a *App) Find(ctx context.Context, kindName, nameOrID, folder string) (*resource.Resource, error) {
	kind, err := a.Kinds.Find(kindName)
	if err != nil {
		return nil, err
	}
	if resource.IsID(nameOrID) {
		r, err := a.Daemon.Get(ctx, kind, nameOrID)
		if !client.HasCode(err, api.CodeNotFound) {
			return r, err
		}
	}
	var matches []*resource.Resource
	// To a list, an empty name is no filter at all.
	if nameOrID != "" {
		matches, err = a.List(ctx, kind, folder, client.Filter{Name: nameOrID})
		if err != nil {
			return nil, err
		}
	}
	switch len(matches) {
	case 0:
		message := fmt.Sprintf("no %s has the name or id %q", kind.Name, nameOrID)
		return nil, &client.Error{Code: api.CodeNotFound, Message: message}
	case 1:
		return matches[0], nil
	}
	var ids []string
	for _, r := range matches {
		ids = append(ids, r.Metadata.ID)
	}
	return nil, fmt.Errorf("%q is the name of several of kind %s (%s); give an id",
		nameOrID, kind.Name, strings.Join(ids, ", "))
}

// SplitTarget turns a first argument KIND/NAME into the two arguments KIND and NAME.
func SplitTarget(args []string) []string {
	if len(args) == 0 {
		return args
	}
	kind, name, joined := strings.Cut(args[0], "/")
	if !joined {
		return args
	}
	return append([]string{kind, name}, args[1:]...)
}

// ForTarget is WithDaemon for a command that begins with KIND NAME or KIND/NAME, and has up to more arguments after
// that. It adds --folder.
func (a *App) ForTarget(cmd *cobra.Command, more int, run ResourceFunc) *cobra.Command {
	folder := FolderFlag(cmd)
	cmd.ValidArgsFunction = a.completeKindThenName
	cmd.Args = func(cmd *cobra.Command, args []string) error { return Arguments(2, 2+more)(cmd, SplitTarget(args)) }
	return a.WithDaemon(cmd, func(ctx context.Context, args []string) error {
		args = SplitTarget(args)
		r, err := a.Find(ctx, args[0], args[1], *folder)
		if err != nil {
			return err
		}
		return run(ctx, r, args[2:])
	})
}

// Title names a resource as KIND/NAME, which every command takes.
func (a *App) Title(kind, name string) string { return a.Kind(kind).Segment + "/" + name }

// View returns a kind's, showing references by name.
func (a *App) View(ctx context.Context, kind string) view.View {
	if a.names == nil {
		a.names = a.Daemon.Names(ctx)
	}
	return a.Kinds.Named(kind).View.WithNames(a.names)
}

// List returns the resources that pass the filter and, unless that is empty, are in the folder with the name or id.
func (a *App) List(
	ctx context.Context, kind resource.Kind, folder string, filter client.Filter,
) ([]*resource.Resource, error) {
	if folder != "" {
		found, err := a.Find(ctx, resource.KindFolder, folder, "")
		if err != nil {
			return nil, err
		}
		filter.FolderID = found.Metadata.ID
	}
	return a.Daemon.List(ctx, kind, filter)
}

// SortByName keeps the order of resources that have the same name.
func SortByName(resources []*resource.Resource) {
	slices.SortStableFunc(resources, func(a, b *resource.Resource) int {
		return strings.Compare(a.Metadata.Name, b.Metadata.Name)
	})
}

// WithSecrets reads a resource again, now with its secrets. It fails if the caller may not see them.
func (a *App) WithSecrets(ctx context.Context, r *resource.Resource) (*resource.Resource, error) {
	whole, err := a.Daemon.WithSecrets().Get(ctx, a.Kind(r.Kind), r.Metadata.ID)
	if err != nil {
		return nil, err
	}
	if len(whole.Secrets()) == 0 {
		return nil, fmt.Errorf("no policy gives you the action readSecrets on %s", r)
	}
	return whole, nil
}
