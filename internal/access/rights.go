package access

import (
	"errors"
	"slices"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// Principal is the spec of a resource that can act, such as a user.
type Principal interface {
	// PolicyIDs names resources whose specs are each a Policy.
	PolicyIDs() []string
}

// Policy is the spec of a resource that grants actions.
type Policy interface {
	// PolicyText returns the rules, in JSON.
	PolicyText() string
}

// Rights are one user's, as they were when a transaction first asked. They are valid only inside it.
type Rights struct {
	tx    *store.Tx
	rules []rule
	meter *meter
	// folders, if set, holds those that have been looked up.
	folders map[string]*resource.Resource
}

// Of returns an actor's rights. A privileged one has all. The zero Actor has none, nor has a User who is gone.
func Of(tx *store.Tx, who resource.Actor) (Rights, error) {
	rights := Rights{tx: tx, meter: &meter{}}
	if who.Privileged() {
		rights.rules = []rule{{actions: actionsNamed(everything), anyKind: true, unlimited: true}}
		return rights, nil
	}
	user, err := tx.Get(who.ID)
	if errors.Is(err, store.ErrNotFound) {
		return rights, nil
	}
	if err != nil {
		return rights, err
	}
	principal, canAct := user.Spec.(Principal)
	if !canAct || user.Deleting() {
		return rights, nil
	}
	for _, id := range principal.PolicyIDs() {
		policy, err := tx.Get(id)
		if err != nil {
			return Rights{}, err
		}
		content := policy.Spec.(Policy).PolicyText()
		rights.meter.charge(len(content) * stepsToCompile)
		if err := rights.stopped(); err != nil {
			return Rights{}, err
		}
		rules, err := store.Derive(tx, content, func() ([]rule, error) { return parse(tx.Kinds(), content) })
		if err != nil {
			return Rights{}, err
		}
		rights.rules = append(rights.rules, rules...)
	}
	return rights, nil
}

// Allow tells whether any rule grants the action on r. A folder can also be read by whoever could read all that
// is in it.
func (rights Rights) Allow(action Action, r *resource.Resource) bool {
	return rights.allowIn(action, r, rights.folder)
}

// RememberingFolders is for judging many resources in a transaction that changes no folder.
func (rights Rights) RememberingFolders() Rights {
	rights.folders = map[string]*resource.Resource{}
	return rights
}

func (rights Rights) folder(id string) (*resource.Resource, error) {
	if known := rights.folders[id]; known != nil {
		return known, nil
	}
	folder, err := rights.tx.Get(id)
	if err == nil && rights.folders != nil {
		rights.folders[id] = folder
	}
	return folder, err
}

// folderFinder is asked for a resource's folder, and then for each folder around that one.
type folderFinder func(id string) (*resource.Resource, error)

func (rights Rights) allowIn(action Action, r *resource.Resource, find folderFinder) bool {
	if rights.allow(action, r.Kind, r.Metadata, find) {
		return true
	}
	inside := resource.Metadata{FolderID: r.Metadata.ID}
	return action == Read && r.Kind == resource.KindFolder && rights.allow(Read, r.Kind, inside, find)
}

// AllowEverywhere tells whether a rule without a condition grants the action on every kind.
func (rights Rights) AllowEverywhere(action Action) bool {
	return slices.ContainsFunc(rights.rules, func(r rule) bool {
		return r.when == nil && r.anyKind && slices.Contains(r.actions, action)
	})
}

// AllowAll tells whether a rule without a condition grants the action on the kind.
func (rights Rights) AllowAll(action Action, kind string) bool {
	grantsAccess := rights.grantsAccess(kind)
	return slices.ContainsFunc(rights.rules, func(r rule) bool {
		return r.when == nil && r.covers(action, kind, grantsAccess)
	})
}

// AllowSomewhere tells whether the action could be granted on any resource of the kind.
func (rights Rights) AllowSomewhere(action Action, kind string) bool {
	grantsAccess := rights.grantsAccess(kind)
	return slices.ContainsFunc(rights.rules, func(r rule) bool { return r.covers(action, kind, grantsAccess) })
}

func (rights Rights) grantsAccess(kind string) bool {
	return rights.tx != nil && rights.tx.Kinds().Named(kind).GrantsAccess
}

// stopped aborts the transaction once the budget is spent or the caller has gone.
func (rights Rights) stopped() error {
	if rights.meter.total > maxRequestSteps {
		rights.tx.Abort(ErrBudget)
	}
	return rights.tx.Err()
}

// Visible returns those of the resources that may be read.
func (rights Rights) Visible(resources []*resource.Resource) []*resource.Resource {
	return slices.DeleteFunc(slices.Clone(resources), func(r *resource.Resource) bool { return !rights.Allow(Read, r) })
}

// Name names a resource in a message, as far as the user may know of it.
func (rights Rights) Name(r *resource.Resource) string {
	if rights.Allow(Read, r) {
		return r.String()
	}
	return "another user's " + r.Kind
}

// allow takes a failure, of the store or of an expression, for a denial.
func (rights Rights) allow(action Action, kind string, metadata resource.Metadata, find folderFinder) bool {
	var seen *subject
	grantsAccess := rights.grantsAccess(kind)
	for _, r := range rights.rules {
		if !r.covers(action, kind, grantsAccess) {
			continue
		}
		if r.when == nil {
			return true
		}
		if rights.stopped() != nil {
			return false
		}
		if seen == nil {
			seen = describe(kind, metadata, find)
		}
		if seen == nil {
			return false
		}
		if rights.meter.holds(r.when, *seen) {
			return true
		}
	}
	return false
}

func describe(kind string, metadata resource.Metadata, find folderFinder) *subject {
	s := &subject{
		ID:       resource.Key(metadata.ID),
		Kind:     kind,
		Name:     metadata.Name,
		Labels:   metadata.Labels,
		FolderID: resource.Key(metadata.FolderID),
	}
	for at := s.FolderID; at != "" && !slices.Contains(s.FolderIDs, at); {
		s.FolderIDs = append(s.FolderIDs, at)
		folder, err := find(at)
		if errors.Is(err, store.ErrNotFound) {
			break // the folder of a resource that is gone
		}
		if err != nil {
			return nil
		}
		if at == s.FolderID {
			s.Folder = folder.Metadata.Name
		}
		at = resource.Key(folder.Metadata.FolderID)
	}
	return s
}
