package admission

import (
	"context"
	"encoding/json"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// Order asks for an operation on one resource.
type Order struct {
	Kind, ID, Verb string
	// Body is the caller's arguments, in JSON.
	Body []byte
	User resource.User
}

// Verb reads an operation's body. It returns the arguments to store, in one
// spelling, and a function that checks them and stores whatever else the
// operation needs. Either may fail with a *Refusal.
type Verb func(body []byte) (arguments any, begin func(*store.Tx, *resource.Resource) error, err error)

// Order stores an operation, and returns the resource and the id of the request to poll.
func (s *Service) Order(ctx context.Context, o Order) (r *resource.Resource, requestID string, err error) {
	err = s.Store.Write(ctx, func(tx *store.Tx) error {
		if r, err = target(tx, o.Kind, o.ID); err != nil {
			return err
		}
		tx.AfterCommit(func() { s.Accepted(r) })
		if o.Verb == api.VerbPause || o.Verb == api.VerbResume {
			requestID, err = setPaused(tx, r, o)
		} else {
			requestID, err = s.beginOperation(tx, r, o)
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
	return operation.ID, tx.AddOperation(r, operation, o.User)
}

// beginOperation allows one operation at a time. A repeat of the pending one shares its request.
func (s *Service) beginOperation(tx *store.Tx, r *resource.Resource, o Order) (string, error) {
	if r.Deleting() {
		return "", Refuse(InUse, "%s is being deleted", r)
	}
	arguments, begin, err := s.Verbs[o.Kind][o.Verb](o.Body)
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(arguments)
	if err != nil {
		return "", err
	}
	operation := store.Operation{ID: resource.NewID(), Verb: o.Verb, Arguments: string(text)}
	pending, err := tx.Operations(r.Key())
	if err != nil {
		return "", err
	}
	for _, other := range pending {
		switch {
		case other.Verb == operation.Verb && other.Arguments == operation.Arguments:
			return other.ID, nil
		case other.Verb != api.VerbPause && other.Verb != api.VerbResume:
			return "", Refuse(InUse, "%s is busy with %s %s, and takes one operation at a time; ask again when that has ended", r, other.Verb, other.Arguments)
		}
	}
	if err := begin(tx, r); err != nil {
		return "", err
	}
	return operation.ID, tx.AddOperation(r, operation, o.User)
}
