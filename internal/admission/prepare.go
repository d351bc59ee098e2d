package admission

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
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
	// maxKeyBytes has room for an RSA key of 16384 bits. The work of parsing grows with the cube of the size.
	maxKeyBytes = 12 << 10
	// maxReferences bounds the look-ups of one request under the write lock.
	maxReferences = 10 * resource.MaxSubmission
)

// prepared holds the results of the checks that are too slow for the store's write lock.
type prepared struct {
	keys map[resource.SSHPrivateKey]openedKey
	// policies holds the faults of each content, or nil.
	policies map[string]error
	// keyFailed says that the keys after a bad one were not tried.
	keyFailed bool
}

type openedKey struct {
	publicKey string
	// err begins with the field at fault.
	err error
}

// Prepare does a submission's slow checks, outside of any transaction: it opens keys and compiles policies.
// SubmitIn needs its result for a submission that has either. It returns as soon as ctx ends.
func (s *Service) Prepare(ctx context.Context, sub Submission) (Submission, error) {
	sub.prepared = prepared{keys: map[resource.SSHPrivateKey]openedKey{}, policies: map[string]error{}}
	slow, err := slowResources(sub)
	if err != nil || len(slow) == 0 {
		return sub, err
	}
	var checks []func()
	err = s.Store.Read(ctx, func(tx *store.Tx) (err error) {
		checks, err = sub.prepared.plan(tx, sub.User, slow)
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

// slowResources returns the keys and the policies, those in transactions too. It refuses an oversized request.
func slowResources(sub Submission) ([]*resource.Resource, error) {
	all := slices.Clone(sub.Resources)
	for _, r := range sub.Resources {
		if transaction, ok := r.Spec.(*resource.Transaction); ok {
			all = append(all, transaction.Children...)
		}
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
		if r.Kind == resource.KindSSHPrivateKey || r.Kind == resource.KindAccessPolicy {
			slow = append(slow, r)
		}
	}
	if references > maxReferences {
		return nil, Refuse(Invalid, "the request has %d references; %d is the most, so split it", references, maxReferences)
	}
	return slow, nil
}

// plan returns the checks that fill p. A user who can write no resource of a kind gets no work done for it.
func (p *prepared) plan(tx *store.Tx, who resource.Actor, slow []*resource.Resource) ([]func(), error) {
	rights, err := access.Of(tx, who)
	if err != nil {
		return nil, err
	}
	var checks []func()
	for _, r := range slow {
		if err := tx.Err(); err != nil {
			return nil, err
		}
		if !rights.AllowSomewhere(access.Create, r.Kind) && !rights.AllowSomewhere(access.Update, r.Kind) {
			continue
		}
		if policy, ok := r.Spec.(*resource.AccessPolicy); ok {
			checks = append(checks, func() { p.policies[policy.Content] = access.Check(policy.Content) })
			continue
		}
		keys, err := keysToOpen(tx, rights, r)
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			checks = append(checks, func() { p.open(key) })
		}
	}
	return checks, nil
}

// keysToOpen returns what r's key will be once it has inherited the secrets that it leaves out, unless that is stored.
func keysToOpen(tx *store.Tx, rights access.Rights, r *resource.Resource) ([]resource.SSHPrivateKey, error) {
	given := *r.Spec.(*resource.SSHPrivateKey)
	if given.AgentKey != "" {
		return nil, nil
	}
	stored, ambiguous, err := storedVersions(tx, rights, r)
	if err != nil {
		return nil, err
	}
	var keys []resource.SSHPrivateKey
	if len(stored) == 0 || ambiguous {
		keys = append(keys, given)
	}
	for _, old := range stored {
		merged := given
		inheritSecrets(&merged, old.Spec)
		if merged != *old.Spec.(*resource.SSHPrivateKey) && merged.PrivateKey != "" {
			keys = append(keys, merged)
		}
	}
	return keys, nil
}

// storedVersions foresees what identify will find. Where folders share the name that r gives, that is ambiguous:
// it may be any of them, or none.
func storedVersions(tx *store.Tx, rights access.Rights, r *resource.Resource) (_ []*resource.Resource, ambiguous bool, _ error) {
	if r.Metadata.ID != "" {
		old, err := tx.Get(r.Metadata.ID)
		if errors.Is(err, store.ErrNotFound) || err == nil && old.Kind != r.Kind {
			return nil, false, nil
		}
		if err != nil {
			return nil, false, err
		}
		return rights.Visible([]*resource.Resource{old}), false, nil
	}
	named, err := tx.Named(r.Kind, r.Metadata.Name)
	if err != nil {
		return nil, false, err
	}
	folders, err := tx.Find(resource.KindFolder, folderOf(r))
	if err != nil {
		return nil, false, err
	}
	named = slices.DeleteFunc(named, func(old *resource.Resource) bool {
		return !slices.ContainsFunc(folders, func(folder *resource.Resource) bool {
			return folder.Key() == resource.Key(old.Metadata.FolderID)
		})
	})
	return rights.Visible(named), len(folders) > 1, nil
}

// open tries no key after one that a passphrase has failed to open, since the request is refused anyway.
func (p *prepared) open(key resource.SSHPrivateKey) {
	if _, known := p.keys[key]; known || p.keyFailed {
		return
	}
	opened := openKey(key)
	p.keys[key] = opened
	p.keyFailed = errors.Is(opened.err, resource.ErrPassphrase)
}

func openKey(key resource.SSHPrivateKey) openedKey {
	if block, _ := pem.Decode([]byte(key.PrivateKey)); block != nil && len(block.Bytes) > maxKeyBytes {
		return openedKey{err: errors.New("spec.privateKey: is too large; use a key of at most 16384 bits")}
	}
	public, err := key.PublicKey()
	if err != nil {
		return openedKey{err: err}
	}
	return openedKey{publicKey: resource.FormatPublicKey(public)}
}

// publicKey does only quick work.
func (p *prepared) publicKey(key resource.SSHPrivateKey) openedKey {
	if opened, known := p.keys[key]; known {
		return opened
	}
	switch {
	case key.AgentKey != "" || key.PrivateKey == "":
		return openKey(key)
	case p.keyFailed:
		return openedKey{err: errors.New("spec.privateKey: was not tried, since the passphrase of another key is wrong")}
	}
	return openedKey{err: errors.New("spec: " + changedMeanwhile)}
}

const changedMeanwhile = "it, its folder or your rights changed while this request was checked; submit it again"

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
