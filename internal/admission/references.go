package admission

import (
	"slices"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/resource"
)

// resolve turns a name into an id. An id stays as it was spelled.
func (b *batch) resolve(c *Change, reference resource.Reference) error {
	value := *reference.Value
	if value == "" {
		c.Add(reference.Path, "is required")
		return errRefused
	}
	matches, err := b.find(reference.Kind, value)
	if err != nil {
		return err
	}
	matches = slices.DeleteFunc(matches, func(target *resource.Resource) bool {
		return !c.keeps(target) && !b.knows(c, target)
	})
	targetRefused := b.refused[[2]string{reference.Kind, value}] ||
		b.refused[[2]string{reference.Kind, resource.Key(value)}]
	switch {
	case len(matches) == 0 && targetRefused:
		// The target's own problem is reported, and this one would only bury it.
	case len(matches) == 0:
		c.Add(reference.Path, "no %s has the name or id %q", reference.Kind, value)
	case len(matches) > 1:
		c.Add(reference.Path, "%q is the name of several of kind %s (%s); give an id",
			value, reference.Kind, joinIDs(matches))
	case reference.Kind != resource.KindFolder && !c.keeps(matches[0]) && !b.rights.Allow(access.Use, matches[0]):
		return b.forbid(c, reference.Path, "no policy lets you use %s", matches[0])
	case matches[0].Deleting():
		c.Add(reference.Path, "%s is being deleted", b.rights.Name(matches[0]))
	default:
		if matches[0].Key() != resource.Key(value) {
			*reference.Value = matches[0].Metadata.ID
		}
		return nil
	}
	return errRefused
}

// find is Tx.Find for what many resources of a batch refer to.
func (b *batch) find(kind, idOrName string) ([]*resource.Resource, error) {
	found, known := b.targets[kind][idOrName]
	if known {
		return slices.Clone(found), nil
	}
	found, err := b.tx.Find(kind, idOrName)
	if err != nil {
		return nil, err
	}
	if b.targets[kind] == nil {
		b.targets[kind] = map[string][]*resource.Resource{}
	}
	b.targets[kind][idOrName] = found
	return slices.Clone(found), nil
}

// keeps tells whether the stored resource already refers to target. A reference that stays as it was needs no rights.
func (c *Change) keeps(target *resource.Resource) bool {
	if c.Old != nil && c.kept == nil {
		c.kept = map[string]bool{}
		for _, reference := range c.Old.References() {
			c.kept[resource.Key(*reference.Value)] = true
		}
	}
	return c.kept[target.Key()]
}

// knows also counts a folder in which the resource may be put, since that is judged by the resource.
func (b *batch) knows(c *Change, target *resource.Resource) bool {
	if b.rights.Allow(access.Read, target) {
		return true
	}
	placed := *c.New
	placed.Metadata.FolderID = target.Metadata.ID
	return target.Kind == resource.KindFolder &&
		(b.rights.Allow(access.Create, &placed) || b.rights.Allow(access.Update, &placed))
}

// authorize judges an update both before and after, so that no move or relabelling crosses a policy's limit.
func (b *batch) authorize(c *Change) error {
	switch {
	case c.Old == nil && !b.rights.Allow(access.Create, c.New):
		return b.forbid(c, "metadata", "no policy lets you create it")
	case c.Old == nil:
		return nil
	case !b.rights.Allow(access.Update, c.Old):
		return b.forbid(c, "metadata", "no policy lets you update it")
	case !b.rights.Allow(access.Update, c.New):
		return b.forbid(c, "metadata", "no policy lets you give it that folder, name or labels")
	}
	for _, action := range []access.Action{access.ReadSecrets, access.Delete, access.Use} {
		if !b.rights.Allow(action, c.Old) && b.rights.Allow(action, c.New) {
			return b.forbid(c, "metadata", "that folder, name or labels would give you the action %s on it, which you lack",
				action)
		}
	}
	return nil
}

func (b *batch) forbid(c *Change, path, format string, args ...any) error {
	b.reason = Forbidden
	c.Add(path, format, args...)
	return errRefused
}
