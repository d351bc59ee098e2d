package admission

import (
	"context"
	"errors"
	"slices"
	"strings"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// Deletion asks for one resource to be deleted.
type Deletion struct {
	Kind, ID string
	User     resource.Actor
	// IfMatch, unless 0, is the generation that the resource must have.
	IfMatch int64
	// Abandon lets a Machine go although its host was never cleaned.
	Abandon bool
}

// Delete schedules the deletion, and returns the resource with its request. What
// is used only by resources that are being deleted is accepted, and goes after them.
func (s *Service) Delete(ctx context.Context, d Deletion) (r *resource.Resource, err error) {
	err = s.Store.Write(ctx, func(tx *store.Tx) error {
		rights, err := access.Of(tx, d.User)
		if err != nil {
			return err
		}
		r, err = Target(tx, rights, access.Delete, d.Kind, d.ID)
		if err != nil {
			return err
		}
		return s.deleteIn(tx, rights, r, d)
	})
	return r, err
}

func (s *Service) deleteIn(tx *store.Tx, rights access.Rights, r *resource.Resource, d Deletion) error {
	children, err := cascade(tx, r)
	if err != nil {
		return err
	}
	if err := checkGeneration(r, d.IfMatch); err != nil {
		return err
	}
	for _, target := range append(children, r) {
		if !rights.Allow(access.Delete, target) {
			return Refuse(Forbidden, "no policy lets you delete %s", rights.Name(target))
		}
		if err := s.checkDeletion(tx, rights, target, d.Abandon); err != nil {
			return err
		}
		if err := s.schedule(tx, target, d); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) schedule(tx *store.Tx, r *resource.Resource, d Deletion) error {
	tx.AfterCommit(func() { s.Accepted(r) })
	detail := ""
	if d.Abandon {
		detail = "abandoned"
	}
	if err := tx.Audit(d.User, "delete", r, detail); err != nil {
		return err
	}
	if r.Deleting() && r.Status.LastChangeRequest.Pending() {
		return nil
	}
	const overtaken = "the resource was deleted before this request had finished"
	if err := tx.AdvanceRequests(r.Key(), resource.UnableToReconcile, overtaken); err != nil {
		return err
	}
	if err := tx.EndOperations(r.Key(), resource.UnableToReconcile, overtaken); err != nil {
		return err
	}
	if !r.Deleting() {
		r.Metadata.DeleteTime = store.Now()
	}
	if err := tx.Put(r, d.User); err != nil {
		return err
	}
	if after := s.Rules[r.Kind].AfterDelete; after != nil {
		return after(tx, r)
	}
	return nil
}

// Target returns the resource on which an action is asked. One that may not be read does not exist.
func Target(tx *store.Tx, rights access.Rights, action access.Action, kind, id string) (*resource.Resource, error) {
	r, err := tx.Get(id)
	switch {
	case errors.Is(err, store.ErrNotFound), err == nil && (r.Kind != kind || !rights.Allow(access.Read, r)):
		return nil, Refuse(NotFound, "no %s has the id %q", kind, id)
	case err == nil && !rights.Allow(action, r):
		return nil, Refuse(Forbidden, "no policy gives you the action %s on %s", action, r)
	}
	return r, err
}

func (s *Service) checkDeletion(tx *store.Tx, rights access.Rights, r *resource.Resource, abandon bool) error {
	if r.Protected() {
		return Refuse(Protected, "%s has metadata.deleteProtection; set it to false first", r)
	}
	rules := s.Rules[r.Kind]
	if rules.CheckDelete != nil {
		if err := rules.CheckDelete(tx, rights, r, abandon); err != nil {
			return err
		}
	}
	if abandon && !rules.CanAbandon {
		return Refuse(Invalid, "only a %s can be abandoned", s.abandonableKinds())
	}
	referrers, err := tx.Referrers(r.Key())
	if err != nil {
		return err
	}
	var staying []*resource.Resource
	for _, referrer := range referrers {
		if leaving, err := isLeaving(tx, referrer); err != nil {
			return err
		} else if !leaving {
			staying = append(staying, referrer)
		}
	}
	if len(staying) > 0 {
		return Refuse(InUse, "%s is still used by %s; delete those first", r, nameSome(rights, staying))
	}
	return nil
}

func (s *Service) abandonableKinds() string {
	var names []string
	for name, rules := range s.Rules {
		if rules.CanAbandon {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " or ")
}

// isLeaving also counts a hosting command's Machine, which goes with its claim.
func isLeaving(tx *store.Tx, r *resource.Resource) (bool, error) {
	claim, err := tx.ClaimOn(r.Key())
	if errors.Is(err, store.ErrNotFound) || (err == nil && claim.Hosting != store.HostingCommand) {
		return r.Deleting(), nil
	}
	if err != nil {
		return false, err
	}
	return IsEnding(tx, claim)
}

// IsEnding says that a claim was dropped, or that its holder is being deleted.
func IsEnding(tx *store.Tx, claim store.Claim) (bool, error) {
	if claim.DroppedAt > 0 {
		return true, nil
	}
	holder, err := tx.Get(claim.ResourceID)
	return err == nil && holder.Deleting(), err
}
