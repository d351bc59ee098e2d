package store

import (
	"crypto/sha256"
	"fmt"
)

const derivedKept = 256

// Derive remembers what compute makes of a stored text, such as a compiled policy. The result must depend on the text
// alone, and callers share it.
func Derive[T any](tx *Tx, text string, compute func() (T, error)) (value T, err error) {
	key := sha256.Sum256(fmt.Appendf(nil, "%T %s", value, text))
	if known, ok := tx.store.derived.Get(key); ok {
		return known.(T), nil
	}
	value, err = compute()
	if err == nil {
		tx.store.derived.Add(key, value)
	}
	return value, err
}
