package service

import (
	"bytes"
	"encoding/json"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/store"
)

// Record is what a service must remember of a resource. It is stored encrypted, as the JSON of a T.
//
// It changes in memory only after its write has committed, so no code can act on what a crash would forget.
type Record[T any] struct {
	// Provisional, if set, tells of a value that need not be stored yet, since nothing can depend on it.
	Provisional func(*T) bool

	pass  *Pass
	value *T
	// encoded is the JSON of value, and stored is the JSON that the store has.
	encoded, stored []byte
}

// LoadRecord reads the resource's record. One that was never stored is the zero T.
func LoadRecord[T any](tx *store.Tx, pass *Pass) (*Record[T], error) {
	value := new(T)
	if err := tx.LoadRecord(pass.Resource.Key(), value); err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return &Record[T]{pass: pass, value: value, encoded: encoded, stored: encoded}, nil
}

// Get returns the current value, which the caller must not change. Update does not change it either, but replaces it.
func (r *Record[T]) Get() *T { return r.value }

// Update calls change on a copy, stores the copy if it differs, and only then makes it the current value. Call it
// before the action that the change describes. A failure of the store ends the pass.
func (r *Record[T]) Update(change func(*T) error) error {
	if err := r.pass.Err(); err != nil {
		return err
	}
	next := new(T)
	if err := json.Unmarshal(r.encoded, next); err != nil {
		return err
	}
	if err := change(next); err != nil {
		return err
	}
	encoded, err := json.Marshal(next)
	if err != nil {
		return err
	}
	provisional := r.Provisional != nil && r.Provisional(next)
	if !r.pass.DryRun() && !provisional && !bytes.Equal(encoded, r.stored) {
		if err := r.pass.loop.SaveRecord(json.RawMessage(encoded)); err != nil {
			return err
		}
		r.stored = encoded
	}
	r.value = next
	r.encoded = encoded
	return nil
}

// Set is Update for a change that cannot fail.
func (r *Record[T]) Set(change func(*T)) error {
	return r.Update(func(value *T) error {
		change(value)
		return nil
	})
}

// NewerRecord is the fault for a record whose format this Airlift does not know. Whose is as in "the server's".
func NewerRecord(whose string, format int) error {
	return condition.New(condition.NewerRecord, "%s record has format %d", whose, format).
		WithRemedy("run the later Airlift that wrote it").NeedsOperator()
}
