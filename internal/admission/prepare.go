package admission

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

const (
	// prepareBudget is the time after which a request begins no further slow check.
	prepareBudget = 20 * time.Second
	// maxReferences bounds the look-ups of one request under the write lock.
	maxReferences = 10 * resource.MaxSubmission
)

// ChangedMeanwhile is the problem to report when Admit finds no result for what it is given.
const ChangedMeanwhile = "it, its folder or your rights changed while this request was checked; submit it again"

// Results carries what a submission's slow checks have found, from Rules.Prepare to Rules.Admit.
type Results struct{ byType map[reflect.Type]any }

// ResultsOf returns the submission's one T, which is a kind's own type. At first it is the zero T.
func ResultsOf[T any](results *Results) *T {
	if results.byType == nil {
		results.byType = map[reflect.Type]any{}
	}
	key := reflect.TypeFor[T]()
	if results.byType[key] == nil {
		results.byType[key] = new(T)
	}
	return results.byType[key].(*T)
}

// Preparation collects a submission's slow checks.
type Preparation struct {
	Results *Results

	tx     *store.Tx
	rights access.Rights
	checks []func()
}

// Later schedules a check. The checks run one after another, outside of any transaction.
func (p *Preparation) Later(check func()) { p.checks = append(p.checks, check) }

// Prepare does a submission's slow checks, outside of any transaction. SubmitIn needs its result.
// It returns as soon as ctx ends.
func (s *Service) Prepare(ctx context.Context, sub Submission) (Submission, error) {
	sub.results = &Results{}
	slow, err := s.slowResources(sub)
	if err != nil || len(slow) == 0 {
		return sub, err
	}
	var checks []func()
	err = s.Store.Read(ctx, func(tx *store.Tx) (err error) {
		checks, err = s.planChecks(tx, sub, slow)
		return err
	})
	if err != nil || len(checks) == 0 {
		return sub, err
	}
	if err := s.runChecks(ctx, sub.User, checks); err != nil {
		return Submission{}, err
	}
	return sub, nil
}

// slowResources returns those whose kind has slow checks, in groups too. It refuses an oversized request.
func (s *Service) slowResources(sub Submission) ([]*resource.Resource, error) {
	all := slices.Clone(sub.Resources)
	for _, r := range sub.Resources {
		all = append(all, resource.ChildrenOf(r)...)
	}
	if len(all) > resource.MaxSubmission {
		return nil, Refuse(Invalid, "the request has %d resources; %d is the most", len(all), resource.MaxSubmission)
	}
	var slow []*resource.Resource
	references := 0
	for _, r := range all {
		var oversized resource.Problems
		r.CheckSizes(&oversized)
		if len(oversized) > 0 {
			continue // it is refused before any other check
		}
		references += len(r.Spec.References())
		if s.Rules[r.Kind].Prepare != nil {
			slow = append(slow, r)
		}
	}
	if references > maxReferences {
		return nil, Refuse(Invalid, "the request has %d references; %d is the most, so split it", references, maxReferences)
	}
	return slow, nil
}

// planChecks does no work for a user who can write no resource of the kind.
func (s *Service) planChecks(tx *store.Tx, sub Submission, slow []*resource.Resource) ([]func(), error) {
	rights, err := access.Of(tx, sub.User)
	if err != nil {
		return nil, err
	}
	p := &Preparation{Results: sub.results, tx: tx, rights: rights}
	for _, r := range slow {
		if err := tx.Err(); err != nil {
			return nil, err
		}
		if !rights.AllowSomewhere(access.Create, r.Kind) && !rights.AllowSomewhere(access.Update, r.Kind) {
			continue
		}
		if err := s.Rules[r.Kind].Prepare(p, r); err != nil {
			return nil, err
		}
	}
	return p.checks, nil
}

// StoredVersions predicts which stored resource r will replace. Where folders share the name that r gives, that is
// ambiguous: it may be any of them, or none.
func (p *Preparation) StoredVersions(r *resource.Resource) (_ []*resource.Resource, ambiguous bool, _ error) {
	if r.Metadata.ID != "" {
		old, err := p.tx.Get(r.Metadata.ID)
		if errors.Is(err, store.ErrNotFound) || err == nil && old.Kind != r.Kind {
			return nil, false, nil
		}
		if err != nil {
			return nil, false, err
		}
		return p.rights.Visible([]*resource.Resource{old}), false, nil
	}
	named, err := p.tx.Named(r.Kind, r.Metadata.Name)
	if err != nil {
		return nil, false, err
	}
	folders, err := p.tx.Find(resource.KindFolder, folderOf(r))
	if err != nil {
		return nil, false, err
	}
	named = slices.DeleteFunc(named, func(old *resource.Resource) bool {
		return !slices.ContainsFunc(folders, func(folder *resource.Resource) bool {
			return folder.Key() == resource.Key(old.Metadata.FolderID)
		})
	})
	return p.rights.Visible(named), len(folders) > 1, nil
}

// turns gives each user one slow check at a time. Its zero value is ready.
type turns struct{ byUser sync.Map }

func (t *turns) of(who resource.Actor) chan struct{} {
	turn, _ := t.byUser.LoadOrStore(who.ID, make(chan struct{}, 1))
	return turn.(chan struct{})
}

// runChecks cannot interrupt a check. One that its request has left keeps the user's turn until it ends, so that
// leaving buys no more work, and no further check begins.
func (s *Service) runChecks(ctx context.Context, who resource.Actor, checks []func()) error {
	turn := s.turns.of(who)
	select {
	case turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	done := make(chan error, 1)
	go func() {
		defer func() { <-turn }()
		// The parsers read a client's input, and net/http recovers only in the goroutine of the request.
		defer func() {
			if cause := recover(); cause != nil {
				done <- fmt.Errorf("check a key or a policy: %v", cause)
			}
		}()
		done <- runWithin(ctx, prepareBudget, checks)
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func runWithin(ctx context.Context, budget time.Duration, checks []func()) error {
	began := time.Now()
	for i, check := range checks {
		if err := ctx.Err(); err != nil {
			return err
		}
		if time.Since(began) > budget {
			return Refuse(Invalid, "only %d of the request's %d new keys and policies could be checked in %s; "+
				"submit fewer at once", i, len(checks), budget)
		}
		check()
	}
	return nil
}
