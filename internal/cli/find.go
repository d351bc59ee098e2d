package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/resource"
)

// Find returns the one resource that has the id or the name. One that does not exist gives the code NotFound.
// The kind is as a user may type it, and an empty folder is any.
func (a *App) Find(ctx context.Context, kindName, nameOrID, folder string) (*resource.Resource, error) {
	kind, err := a.Kinds.Kinds().Find(kindName)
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
