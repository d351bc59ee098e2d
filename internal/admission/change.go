package admission

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// errRefused ends the admission of one resource; the rest of the batch is still checked.
var errRefused = errors.New("refused")

// Change is one resource on its way in.
type Change struct {
	// Old is nil for a new resource.
	Old, New *resource.Resource
	Tx       *store.Tx
	// Whole is Submission.Whole.
	Whole bool
	// Rights are the submitter's. A message names another resource through them.
	Rights access.Rights
	// Results are those of the kind's slow checks.
	Results *Results
	resource.Problems
	// forbidden says that one of the problems is a lack of rights.
	forbidden bool
	// kept holds the ids to which Old refers, once keeps has been asked.
	kept map[string]bool
}

// Forbid is Add for a problem that is a lack of rights.
func (c *Change) Forbid(path, format string, args ...any) {
	c.forbidden = true
	c.Add(path, format, args...)
}

type batch struct {
	*Service
	Submission
	tx     *store.Tx
	rights access.Rights
	// children is by group.
	children map[*resource.Resource][]*resource.Resource
	admitted map[string]Action
	reason   Reason
	// refused holds the kind with the name, and with the id, of each refused resource.
	refused map[[2]string]bool
	// targets holds what references were found to mean, by kind and then by name or id.
	targets map[string]map[string][]*resource.Resource
}

func (b *batch) admit(c *Change) (Action, error) {
	c.New.CheckSizes(&c.Problems)
	if len(c.Problems) > 0 {
		return "", errRefused
	}
	if err := b.identify(c); err != nil {
		return "", err
	}
	inherit(c)
	if err := b.authorize(c); err != nil {
		return "", err
	}
	if c.New == b.Resources[0] {
		if err := checkGeneration(c.Old, b.IfMatch); err != nil {
			return "", err
		}
		if b.OnlyNew && c.Old != nil {
			b.reason = Outdated
			c.Add("metadata.name", "is taken in its folder")
			return "", errRefused
		}
	}
	c.New.Validate(&c.Problems)
	resolved := true
	for _, reference := range c.New.Spec.References() {
		if err := b.resolve(c, reference); errors.Is(err, errRefused) {
			resolved = false
		} else if err != nil {
			return "", err
		}
	}
	if !resolved || len(c.Problems) > 0 {
		return "", errRefused
	}
	if admit := b.Rules[c.New.Kind].Admit; admit != nil {
		if err := admit(c); err != nil {
			return "", err
		}
	}
	if err := b.checkChildren(c); err != nil {
		return "", err
	}
	if c.forbidden {
		b.reason = Forbidden
	}
	if len(c.Problems) > 0 {
		return "", errRefused
	}
	return b.store(c)
}

// identify finds the stored resource that a change is about: by id, or else by kind, name and folder.
func (b *batch) identify(c *Change) (err error) {
	metadata := &c.New.Metadata
	if metadata.FolderID != "" {
		folder := resource.Ref("metadata.folderId", resource.KindFolder, &metadata.FolderID)
		if err := b.resolve(c, folder); err != nil {
			return err
		}
	}
	if metadata.ID != "" {
		c.Old, err = b.tx.Get(metadata.ID)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
	} else {
		matches, err := b.tx.Named(c.New.Kind, metadata.Name)
		if err != nil {
			return err
		}
		folder := resource.Key(folderOf(c.New))
		matches = slices.DeleteFunc(b.rights.Visible(matches), func(r *resource.Resource) bool {
			return resource.Key(r.Metadata.FolderID) != folder
		})
		if len(matches) > 1 {
			c.Add("metadata.name", "matches several in its folder (%s); set metadata.id", joinIDs(matches))
		} else if len(matches) == 1 {
			c.Old = matches[0]
		}
	}
	switch {
	case c.Old == nil:
	case !b.rights.Allow(access.Read, c.Old):
		return b.forbid(c, "metadata.id", "is taken, and no policy lets you read what has it")
	case c.Old.Kind != c.New.Kind:
		c.Add("metadata.id", "%s is the id of %s", metadata.ID, c.Old)
	case c.Old.Deleting():
		c.Add("metadata", "it is being deleted; submit it again once it is gone")
	case b.admitted[c.Old.Key()] != "":
		c.Add("metadata", "it is given twice")
	}
	if len(c.Problems) > 0 {
		return errRefused
	}
	return nil
}

// folderOf gives the folder of a new resource. A Folder that names none is at the top.
func folderOf(r *resource.Resource) string {
	if r.Kind == resource.KindFolder {
		return r.Metadata.FolderID
	}
	return cmp.Or(r.Metadata.FolderID, resource.DefaultFolderID)
}

// inherit fills in what is read-only, and what every kind keeps when it is absent.
func inherit(c *Change) {
	next := &c.New.Metadata
	if c.Old == nil {
		*next = resource.Metadata{
			ID: cmp.Or(next.ID, resource.NewID()), Name: next.Name, Description: next.Description, Labels: next.Labels,
			FolderID: folderOf(c.New), DeleteProtection: new(c.New.Protected()),
		}
		return
	}
	old := c.Old.Metadata
	next.ID = old.ID
	next.Generation = old.Generation
	next.DeleteTime = old.DeleteTime
	next.FolderID = cmp.Or(next.FolderID, old.FolderID)
	next.DeleteProtection = cmp.Or(next.DeleteProtection, old.DeleteProtection)
	c.New.Status = c.Old.Status
	InheritSecrets(c.New.Spec, c.Old.Spec)
}

// InheritSecrets fills in the secrets that a new spec leaves out.
func InheritSecrets(next, old resource.Spec) {
	kept := old.Secrets()
	for path, secret := range next.Secrets() {
		if before := kept[path]; before != nil {
			*secret = cmp.Or(*secret, *before)
		}
	}
}

func (b *batch) store(c *Change) (Action, error) {
	action, needsRequest, err := b.compare(c)
	if err != nil {
		return "", err
	}
	b.admitted[c.New.Key()] = action
	b.tx.AfterCommit(func() { b.Accepted(c.New) })
	if action != Unchanged {
		c.New.Metadata.Generation++
		audited := map[Action]string{Created: "create", Updated: "update"}[action]
		if err := b.tx.Audit(b.User, audited, c.New, ""); err != nil {
			return "", err
		}
	}
	if needsRequest {
		delete(b.targets, c.New.Kind)
		if err := b.tx.Put(c.New, b.User); err != nil {
			return "", err
		}
	}
	if children, isGroup := b.children[c.New]; isGroup {
		return action, b.tx.SetChildren(c.New.Key(), children)
	}
	return action, nil
}

func (b *batch) compare(c *Change) (action Action, needsRequest bool, err error) {
	if c.Old == nil {
		return Created, true, nil
	}
	before, err := json.Marshal(c.Old)
	if err != nil {
		return "", false, err
	}
	after, err := json.Marshal(c.New)
	if err != nil {
		return "", false, err
	}
	changed, retried, err := b.compareChildren(c.New)
	if err != nil {
		return "", false, err
	}
	if changed || !bytes.Equal(before, after) {
		return Updated, true, nil
	}
	// A repeat shares the last request, unless that one's outcome would mislead.
	last := c.Old.Status.LastChangeRequest
	shared := last.Pending() || last.State == resource.Reconciled && c.Old.Status.State == resource.Reconciled
	return Unchanged, !shared || retried, nil
}

func checkGeneration(stored *resource.Resource, ifMatch int64) error {
	switch {
	case ifMatch == 0:
		return nil
	case stored == nil:
		return Refuse(Outdated, "If-Match asks for generation %d, and the resource does not exist", ifMatch)
	case stored.Metadata.Generation != ifMatch:
		return Refuse(Outdated, "%s is at generation %d, not the %d of If-Match; read it again",
			stored, stored.Metadata.Generation, ifMatch)
	}
	return nil
}

func joinIDs(resources []*resource.Resource) string {
	var ids []string
	for _, r := range resources {
		ids = append(ids, r.Metadata.ID)
	}
	return strings.Join(ids, ", ")
}
