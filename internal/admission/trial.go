package admission

import (
	"context"
	"errors"

	"github.com/mitchellh/copystructure"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// try answers a submission that changes nothing without holding up any writer. It gives up at the first resource that
// is changed or refused.
func (s *Service) try(ctx context.Context, sub Submission) (outcomes []Outcome, done bool, err error) {
	sub.trial = &trial{submitted: map[*resource.Resource]*resource.Resource{}}
	done, err = s.Store.Try(ctx, func(tx *store.Tx) (err error) {
		outcomes, err = s.SubmitIn(tx, sub)
		return err
	})
	if done && !errors.Is(err, errRefused) {
		return outcomes, true, err
	}
	sub.trial.undo()
	return nil, false, nil
}

// trial keeps resources as they were submitted. Admission fills in ids and stored values, which must not pass for the
// submitter's own in a later transaction.
type trial struct {
	submitted map[*resource.Resource]*resource.Resource
	// children is by group.
	children map[*resource.Resource][]*resource.Resource
}

// save does nothing for the nil trial.
func (t *trial) save(r *resource.Resource) error {
	if t == nil {
		return nil
	}
	copied, err := copystructure.Copy(r)
	if err != nil {
		return err
	}
	t.submitted[r] = copied.(*resource.Resource)
	return nil
}

func (t *trial) undo() {
	for r, submitted := range t.submitted {
		*r = *submitted
	}
	for group, children := range t.children {
		group.Spec.(*resource.Group).Children = children
	}
}
