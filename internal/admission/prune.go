package admission

import (
	"errors"
	"slices"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/selector"
	"airlift.example/airlift/internal/store"
)

// prune deletes what is in its scope and was not submitted, users before what they use. One that cannot be deleted
// refuses the whole submission, since the scope is then wider than its sender thinks.
func (b *batch) prune() ([]Outcome, error) {
	leftOut, err := b.leftOut()
	if err != nil {
		return nil, err
	}
	confirmed := map[string]bool{}
	for _, id := range b.Prune.Only {
		confirmed[resource.Key(id)] = true
	}
	var outcomes []Outcome
	for _, i := range slices.Backward(dependencyOrder(b.tx.Kinds(), leftOut)) {
		r := leftOut[i]
		if b.Prune.Only != nil && !confirmed[r.Key()] {
			return nil, Refuse(Outdated, "%s would now be pruned too; run the command again", r)
		}
		err := b.deleteIn(b.tx, b.rights, r, Deletion{User: b.User})
		if refusal, ok := errors.AsType[*Refusal](err); ok {
			return nil, Refuse(refusal.Reason,
				"cannot prune: %s\nnothing was changed; add %s to the input, or narrow the folder or the selector", err, r)
		}
		if err != nil {
			return nil, err
		}
		outcomes = append(outcomes, Outcome{Action: Pruned, Old: r, New: r})
	}
	return outcomes, nil
}

func (b *batch) leftOut() ([]*resource.Resource, error) {
	labels, err := selector.Parse(b.Prune.Selectors...)
	if err != nil {
		return nil, Refuse(Invalid, "prune.labelSelectors: %s", err)
	}
	if len(labels) == 0 && b.Prune.Folder == "" {
		return nil, Refuse(Invalid, "prune: needs a folder or a label selector, or it would delete all else")
	}
	folderID, err := b.folderToPrune()
	if err != nil {
		return nil, err
	}
	inScope, err := b.tx.Search(store.Query{FolderID: folderID, Labels: labels, WithMetadata: true})
	if err != nil {
		return nil, err
	}
	var leftOut []*resource.Resource
	for _, m := range inScope {
		stays := b.admitted[m.Key()] != "" || m.Deleting() || b.tx.Kinds().Named(m.Kind).NeverPruned
		if stays || !labels.Matches(m.Metadata.Labels) || !b.rights.Allow(access.Read, m.Resource) {
			continue
		}
		r, err := b.prunable(m.Key())
		if err != nil {
			return nil, err
		}
		if r != nil {
			leftOut = append(leftOut, r)
		}
		if len(leftOut) > resource.MaxSubmission {
			return nil, Refuse(Invalid, "prune: would delete over %d resources; narrow it", resource.MaxSubmission)
		}
	}
	return leftOut, b.tx.Err()
}

// prunable returns nil for a resource that has another keeper: the daemon, or a group.
func (b *batch) prunable(id string) (*resource.Resource, error) {
	r, err := b.tx.Get(id)
	if err != nil || r.Status.CreatedByUser == resource.DaemonActor() {
		return nil, err
	}
	if _, err := b.tx.Parent(id); !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	return r, nil
}

func (b *batch) folderToPrune() (id string, err error) {
	if b.Prune.Folder == "" {
		return "", nil
	}
	found, err := b.tx.Find(resource.KindFolder, b.Prune.Folder)
	if err != nil {
		return "", err
	}
	found = b.rights.Visible(found)
	if len(found) != 1 {
		return "", Refuse(
			Invalid,
			"prune.folder: %d folders have the name or id %q; it must be one",
			len(found),
			b.Prune.Folder,
		)
	}
	return found[0].Key(), nil
}
