package admission

import (
	"context"
	"encoding/json"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// Order asks for an operation on one resource.
type Order struct {
	Kind, ID, Verb string
	// Body is the caller's arguments, in JSON.
	Body []byte
	User resource.Actor
}

// Verb is a kind of operation.
type Verb struct {
	// These describe its route. Body is a value of its type, or nil.
	Summary string
	Body    any
	// Read may fail with a *Refusal.
	Read func(body []byte) (Operation, error)
}

// Operation is what a Verb has read.
type Operation struct {
	// Arguments are stored, and have one spelling for each meaning.
	Arguments any
	// Begin stores whatever else the operation needs, and may fail with a *Refusal.
	Begin func(*store.Tx, *resource.Resource) error
	// Authorize, if set, checks the rights that it needs beside that to update the resource.
	Authorize func(*store.Tx, access.Rights) error
	// Overtakes says that it ends any other pending operation.
	Overtakes bool
	// Urgent, if set, tells whether the operation may begin although another is pending.
	Urgent func(*store.Tx, *resource.Resource) (bool, error)
}

// Order stores an operation, and returns the resource and the id of the request to poll.
func (s *Service) Order(ctx context.Context, o Order) (r *resource.Resource, requestID string, err error) {
	err = s.Store.Write(ctx, func(tx *store.Tx) error {
		rights, err := access.Of(tx, o.User)
		if err != nil {
			return err
		}
		r, err = Target(tx, rights, access.Update, o.Kind, o.ID)
		if err != nil {
			return err
		}
		tx.AfterCommit(func() { s.Accepted(r) })
		if o.Verb == api.VerbPause || o.Verb == api.VerbResume {
			requestID, err = setPaused(tx, r, o)
		} else {
			requestID, err = s.beginOperation(tx, rights, r, o)
		}
		return err
	})
	return r, requestID, err
}

func setPaused(tx *store.Tx, r *resource.Resource, o Order) (string, error) {
	r.Status.Paused = o.Verb == api.VerbPause
	if err := tx.SetStatus(r); err != nil {
		return "", err
	}
	operation := store.Operation{ID: resource.NewID(), Verb: o.Verb}
	return operation.ID, addOperation(tx, r, operation, o.User)
}

// beginOperation allows one operation at a time. A repeat of the pending one shares its request.
func (s *Service) beginOperation(tx *store.Tx, rights access.Rights, r *resource.Resource, o Order) (string, error) {
	if r.Deleting() {
		return "", Refuse(InUse, "%s is being deleted", r)
	}
	asked, err := s.Rules[o.Kind].Verbs[o.Verb].Read(o.Body)
	if err == nil && asked.Authorize != nil {
		err = asked.Authorize(tx, rights)
	}
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(asked.Arguments)
	if err != nil {
		return "", err
	}
	operation := store.Operation{ID: resource.NewID(), Verb: o.Verb, Arguments: string(text)}
	pending, err := tx.Operations(r.Key())
	if err != nil {
		return "", err
	}
	if asked.Urgent != nil {
		if urgent, err := asked.Urgent(tx, r); err != nil {
			return "", err
		} else if urgent {
			pending = nil
		}
	}
	for _, other := range pending {
		switch {
		case other.Verb == operation.Verb && other.Arguments == operation.Arguments:
			return other.ID, nil
		case other.Verb == api.VerbPause || other.Verb == api.VerbResume:
		case asked.Overtakes:
			message := "a " + o.Verb + " has gone ahead of this request"
			if err := tx.EndOperation(other.ID, resource.UnableToReconcile, message); err != nil {
				return "", err
			}
		default:
			return "", Refuse(InUse, "%s is busy with %s %s, and takes one operation at a time; ask again when that has ended",
				r, other.Verb, other.Arguments)
		}
	}
	if err := asked.Begin(tx, r); err != nil {
		return "", err
	}
	return operation.ID, addOperation(tx, r, operation, o.User)
}

func addOperation(tx *store.Tx, r *resource.Resource, operation store.Operation, who resource.Actor) error {
	if err := tx.AddOperation(r, operation, who); err != nil {
		return err
	}
	return tx.Audit(who, operation.Verb, r, operation.Arguments)
}
