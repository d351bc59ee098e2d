package client

import (
	"context"
	"strings"

	"airlift.example/airlift/internal/resource"
)

// Names returns a function that gives the name of the resource with an id, or the id if that cannot be read.
// The function asks the daemon once for each id, and is not safe for concurrent use.
func (c *Client) Names(ctx context.Context) func(kind, id string) string {
	known := map[string]string{"": ""}
	return func(kind, id string) string {
		if name, ok := known[id]; ok {
			return name
		}
		known[id] = id
		if r, err := c.withoutSecrets().Get(ctx, c.Kinds.Named(kind), id); err == nil {
			known[id] = r.Metadata.Name
		}
		return known[id]
	}
}

func (c *Client) withoutSecrets() *Client {
	plain := *c
	plain.secrets = false
	return &plain
}

// MakeEditable leaves of a resource what a person would write: no status, and references by name wherever that is
// not ambiguous. The id and the generation stay, for the edit to be applied to.
func (c *Client) MakeEditable(ctx context.Context, r *resource.Resource) {
	written := map[string]string{}
	for _, part := range append([]*resource.Resource{r}, resource.ChildrenOf(r)...) {
		part.Status = resource.Status{}
		for _, reference := range part.References() {
			id := *reference.Value
			if written[id] == "" {
				written[id] = c.Spelling(ctx, reference.Kind, id)
			}
			*reference.Value = written[id]
		}
	}
}

// Spelling returns a resource's name if that is its alone, and otherwise its id.
func (c *Client) Spelling(ctx context.Context, kind, id string) string {
	name := c.Names(ctx)(kind, id)
	if name == "" || resource.IsID(name) || name != strings.TrimSpace(name) {
		return id
	}
	namesakes, err := c.withoutSecrets().List(ctx, c.Kinds.Named(kind), Filter{Name: name})
	if err != nil || len(namesakes) != 1 {
		return id
	}
	return name
}
