package admission

import (
	"errors"
	"slices"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// unpackGroups returns the submission's resources and then their children, which are admitted like any others.
func (b *batch) unpackGroups() []*resource.Resource {
	all := slices.Clone(b.Resources)
	b.children = map[*resource.Resource][]*resource.Resource{}
	for _, r := range b.Resources {
		if group, ok := r.Spec.(*resource.Group); ok {
			b.children[r] = group.Children
			group.Children = nil
			all = append(all, b.children[r]...)
		}
	}
	return all
}

// checkChildren runs after all of them have been through admission.
func (b *batch) checkChildren(c *Change) error {
	for _, child := range b.children[c.New] {
		if b.admitted[child.Key()] == "" || child.Status.LastChangeRequest.ID == "" {
			return errRefused // it has its own message
		}
		switch parent, err := b.tx.Parent(child.Key()); {
		case errors.Is(err, store.ErrNotFound):
		case err != nil:
			return err
		case parent.Key() != c.New.Key():
			c.Add("spec", "%s belongs to %s; drop it there first", child, b.rights.Name(parent))
		}
	}
	// Its folder could not be deleted before it, nor it before its children.
	for at := c.New.Metadata.FolderID; at != "" && len(b.children[c.New]) > 0; {
		folder, err := b.tx.Get(at)
		if err != nil {
			return err
		}
		isFolder := func(child *resource.Resource) bool { return child.Key() == folder.Key() }
		if slices.ContainsFunc(b.children[c.New], isFolder) {
			c.Add("metadata.folderId", "a transaction cannot be inside %s, which it holds", folder)
		}
		at = folder.Metadata.FolderID
	}
	return nil
}

// compareChildren tells whether the set or any child has changed, and whether any has a new request.
func (b *batch) compareChildren(r *resource.Resource) (changed, retried bool, err error) {
	if _, isGroup := b.children[r]; !isGroup {
		return false, false, nil
	}
	before, err := b.tx.Children(r.Key())
	requests := map[string]string{}
	for _, child := range before {
		requests[child.Key()] = child.RequestID
	}
	changed = len(before) != len(b.children[r])
	for _, child := range b.children[r] {
		changed = changed || requests[child.Key()] == "" || b.admitted[child.Key()] != Unchanged
		retried = retried || requests[child.Key()] != child.Status.LastChangeRequest.ID
	}
	return changed, retried, err
}

// cascade returns what goes with a resource, each before those to which it may refer.
func cascade(tx *store.Tx, r *resource.Resource) ([]*resource.Resource, error) {
	if group, ok := r.Spec.(*resource.Group); !ok || !group.Cascade {
		return nil, nil
	}
	children, err := tx.Children(r.Key())
	var unordered, ordered []*resource.Resource
	for _, child := range children {
		unordered = append(unordered, child.Resource)
	}
	for _, i := range slices.Backward(dependencyOrder(tx.Kinds(), unordered)) {
		ordered = append(ordered, unordered[i])
	}
	return ordered, err
}
