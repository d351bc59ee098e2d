package admission

import (
	"cmp"
	"context"
	"errors"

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
		if r, err = Target(tx, rights, access.Delete, d.Kind, d.ID); err != nil {
			return err
		}
		children, err := cascade(tx, r)
		if err := cmp.Or(err, checkGeneration(r, d.IfMatch)); err != nil {
			return err
		}
		for _, doomed := range append(children, r) {
			if !rights.Allow(access.Delete, doomed) {
				return Refuse(Forbidden, "no policy lets you delete %s", rights.Name(doomed))
			}
			if err := checkDeletion(tx, rights, doomed, d.Abandon); err != nil {
				return err
			}
			if err := s.schedule(tx, doomed, d); err != nil {
				return err
			}
		}
		return nil
	})
	return r, err
}

func (s *Service) schedule(tx *store.Tx, r *resource.Resource, d Deletion) error {
	tx.AfterCommit(func() { s.Accepted(r) })
	detail := ""
	if d.Abandon {
		detail = "abandoned"
	}
	if err := tx.Audit(d.User, "delete", r, detail); err != nil || r.Deleting() && r.Status.LastChangeRequest.Pending() {
		return err
	}
	const overtaken = "the resource was deleted before this request had finished"
	if err := errors.Join(tx.AdvanceRequests(r.Key(), resource.UnableToReconcile, overtaken), tx.EndOperations(r.Key(), resource.UnableToReconcile, overtaken)); err != nil {
		return err
	}
	if !r.Deleting() {
		r.Metadata.DeleteTime = store.Now()
	}
	if err := tx.Put(r, d.User); err != nil {
		return err
	}
	return s.followDeletion(tx, r)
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

func checkDeletion(tx *store.Tx, rights access.Rights, r *resource.Resource, abandon bool) error {
	switch {
	case r.Protected():
		return Refuse(Protected, "%s has metadata.deleteProtection; set it to false first", r)
	case r.Key() == resource.DefaultFolderID:
		return Refuse(InUse, "%s is the default folder, which cannot be deleted", r)
	case r.Kind == resource.KindMachine:
		return checkClaim(tx, rights, r, abandon)
	case abandon:
		return Refuse(Invalid, "only a Machine can be abandoned")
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

// isLeaving also counts a hosting command's Machine, which goes with its claim.
func isLeaving(tx *store.Tx, r *resource.Resource) (bool, error) {
	claim, err := tx.ClaimOn(r.Key())
	if errors.Is(err, store.ErrNotFound) || (err == nil && claim.Hosting != store.HostingCommand) {
		return r.Deleting(), nil
	}
	if err != nil {
		return false, err
	}
	return isEnding(tx, claim)
}

func isEnding(tx *store.Tx, claim store.Claim) (bool, error) {
	if claim.DroppedAt > 0 {
		return true, nil
	}
	holder, err := tx.Get(claim.ResourceID)
	return err == nil && holder.Deleting(), err
}

// checkClaim also gives up the claim, if that is asked for and allowed.
func checkClaim(tx *store.Tx, rights access.Rights, machine *resource.Resource, abandon bool) error {
	claim, err := tx.ClaimOn(machine.Key())
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	holder, err := rights.HolderOf(claim)
	if err != nil {
		return err
	}
	ending, err := isEnding(tx, claim)
	switch {
	case err != nil:
		return err
	case !ending:
		return Refuse(InUse, "%s is claimed for %s; replace that instance or delete its resource first", machine, holder.Name)
	case abandon && claim.DroppedAt == 0:
		return Refuse(InUse, "%s is still being cleaned of %s; abandon it if that fails", machine, holder.Name)
	case abandon && !holder.Secrets:
		// Its host could be registered again, with all that is on it.
		return Refuse(Forbidden, "abandoning %s needs the action readSecrets on %s, whose data and keys stay on the host",
			machine, holder.Name)
	case abandon:
		return tx.RemoveClaim(claim.ID)
	case claim.DroppedAt > 0:
		return Refuse(InUse, "%s still holds the data and keys of %s, and is cleaned when it answers again; if it never will, delete it with --abandon",
			machine, holder.Name)
	}
	return nil
}
