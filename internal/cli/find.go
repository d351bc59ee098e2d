package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/kinds"
	"airlift.example/airlift/internal/resource"
)

const folderUsage = "look only in this folder, by name or id"

// find returns the one resource that has the id or the name. A resource that
// does not exist gives the code NotFound.
func find(ctx context.Context, daemon *client.Client, kindName, nameOrID, folder string) (*resource.Resource, error) {
	kind, err := knownKinds().Find(kindName)
	if err != nil {
		return nil, err
	}
	if resource.IsID(nameOrID) {
		if r, err := daemon.Get(ctx, kind, nameOrID); !client.HasCode(err, api.CodeNotFound) {
			return r, err
		}
	}
	var matches []*resource.Resource
	// To a list, an empty name is no filter at all.
	if nameOrID != "" {
		if matches, err = list(ctx, daemon, kind, folder, client.Filter{Name: nameOrID}); err != nil {
			return nil, err
		}
	}
	switch len(matches) {
	case 0:
		return nil, &client.Error{Code: api.CodeNotFound, Message: fmt.Sprintf("no %s has the name or id %q", kind.Name, nameOrID)}
	case 1:
		return matches[0], nil
	}
	var ids []string
	for _, r := range matches {
		ids = append(ids, r.Metadata.ID)
	}
	return nil, fmt.Errorf("%q is the name of several of kind %s (%s); give an id", nameOrID, kind.Name, strings.Join(ids, ", "))
}

func list(ctx context.Context, daemon *client.Client, kind resource.Kind, folder string, filter client.Filter) ([]*resource.Resource, error) {
	if folder != "" {
		found, err := find(ctx, daemon, resource.KindFolder, folder, "")
		if err != nil {
			return nil, err
		}
		filter.FolderID = found.Metadata.ID
	}
	return daemon.List(ctx, kind, filter)
}

func knownKinds() resource.Kinds { return kinds.All().Kinds() }

// kindNamed is for names that are known to be right.
func kindNamed(name string) resource.Kind { return knownKinds().Named(name) }

// completeKindThenName completes the arguments KIND and NAME.
func (a *app) completeKindThenName(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return a.completeName(args[0])(cmd, args[1:], typed)
	}
	var segments []string
	for _, kind := range knownKinds() {
		segments = append(segments, kind.Segment)
	}
	return segments, cobra.ShellCompDirectiveNoFileComp
}

// completeName offers nothing if the daemon cannot be asked.
func (a *app) completeName(kindName string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		kind, kindErr := knownKinds().Find(kindName)
		daemon, clientErr := a.client()
		var names []string
		if len(args) == 0 && kindErr == nil && clientErr == nil {
			ctx, cancel := context.WithTimeout(cmd.Context(), time.Second)
			defer cancel()
			resources, _ := daemon.List(ctx, kind, client.Filter{})
			for _, r := range resources {
				names = append(names, printable(r.Metadata.Name))
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

// withSecrets reads a resource again, now with its secrets. It fails if the caller may not see them.
func withSecrets(ctx context.Context, daemon *client.Client, r *resource.Resource) (*resource.Resource, error) {
	whole, err := daemon.WithSecrets().Get(ctx, kindNamed(r.Kind), r.Metadata.ID)
	if err == nil && len(whole.Secrets()) == 0 {
		err = fmt.Errorf("no policy gives you the action readSecrets on %s", r)
	}
	return whole, err
}
