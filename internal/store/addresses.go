package store

import (
	"encoding/binary"

	"airlift.example/airlift/internal/resource"
)

// span is addresses that no other resource in the same scope may have.
type span struct {
	scope     string
	low, high int64
}

func (tx *Tx) spanOf(r *resource.Resource) (found span, has bool) {
	addressesOf := tx.Kinds().Named(r.Kind).Addresses
	if addressesOf == nil {
		return span{}, false
	}
	scope, prefix := addressesOf(r)
	if !prefix.IsValid() || !prefix.Addr().Is4() {
		return span{}, false
	}
	low := int64(binary.BigEndian.Uint32(prefix.Masked().Addr().AsSlice()))
	return span{scope: resource.Key(scope), low: low, high: low + 1<<(32-prefix.Bits()) - 1}, true
}

func (tx *Tx) indexAddresses(r *resource.Resource) error {
	s, has := tx.spanOf(r)
	if !has {
		return nil
	}
	return tx.exec(`INSERT INTO addresses VALUES ($1, $2, $3, $4)
		ON CONFLICT (resource_id) DO UPDATE SET scope = $2, low = $3, high = $4`,
		r.Key(), s.scope, s.low, s.high)
}

// Overlapping returns the others that have any of r's addresses, within the scope that Kind.Addresses gives.
func (tx *Tx) Overlapping(r *resource.Resource) ([]*resource.Resource, error) {
	s, has := tx.spanOf(r)
	if !has {
		return nil, nil
	}
	// Those that are stored do not overlap, so of all that begin earlier only the last can reach this far.
	return tx.resources(
		`WHERE r.id IN (SELECT a.resource_id FROM addresses a WHERE a.scope = $1 AND a.high >= $2 AND a.low <= $3
		AND a.low >= (SELECT COALESCE(MAX(low), 0) FROM addresses WHERE scope = $1 AND low <= $2)) AND r.id <> $4
			ORDER BY r.name, r.id`,
		s.scope, s.low, s.high, r.Key())
}
