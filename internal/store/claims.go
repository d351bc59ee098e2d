package store

import (
	"database/sql"

	"airlift.example/airlift/internal/resource"
)

// The hostings that a claim can come from.
const (
	HostingPool    = "pool"
	HostingCommand = "command"
)

// Claim is a resource's exclusive hold on a VM.
type Claim struct {
	ID         string
	ResourceID string
	// Slot tells a resource's claims apart, as an instance id does.
	Slot string
	// Purpose names the resource and the slot for people.
	Purpose string
	Hosting string
	// MachineID is empty until a hosting command has made the VM.
	MachineID string
	// Epoch is the highest that this store may have left on the host.
	Epoch int64
	// DroppedAt is the resource's generation when it let go of the claim, or 0.
	// A dropped claim is released in the background.
	DroppedAt int64
	// Retired says that the slot is moving to another VM, under another claim.
	Retired bool
}

func (tx *Tx) claims(condition string, args ...any) ([]Claim, error) {
	return collect(tx, func(rows *sql.Rows) (c Claim, err error) {
		err = rows.Scan(&c.ID, &c.ResourceID, &c.Slot, &c.Purpose, &c.Hosting, &c.MachineID, &c.Epoch, &c.DroppedAt,
			&c.Retired)
		return c, err
	}, "SELECT id, resource_id, slot, purpose, hosting, COALESCE(machine_id, ''), epoch, dropped_at, retired "+
		"FROM claims WHERE "+condition, args...)
}

// Claim returns the claim with the id.
func (tx *Tx) Claim(id string) (Claim, error) { return first(tx.claims("id = $1", id)) }

// ClaimOn returns the claim that holds a Machine.
func (tx *Tx) ClaimOn(machineID string) (Claim, error) {
	return first(tx.claims("machine_id = $1", resource.Key(machineID)))
}

// ClaimsOf returns the claims that a resource has not dropped.
func (tx *Tx) ClaimsOf(resourceID string) ([]Claim, error) {
	return tx.claims("resource_id = $1 AND dropped_at = 0 ORDER BY slot, id", resource.Key(resourceID))
}

// DroppedClaims returns the claims that wait to be released.
func (tx *Tx) DroppedClaims() ([]Claim, error) { return tx.claims("dropped_at > 0") }

// AddClaim stores a new claim. It fails if another holds the same Machine or the same slot.
func (tx *Tx) AddClaim(c Claim) error {
	return tx.exec(`INSERT INTO claims (id, resource_id, slot, purpose, hosting, machine_id, epoch)
		VALUES ($1, $2, $3, $4, $5, NULLIF($6, ''), $7)`,
		c.ID, c.ResourceID, c.Slot, c.Purpose, c.Hosting, c.MachineID, c.Epoch)
}

// FillClaim gives a claim the Machine that a hosting command has made for it.
func (tx *Tx) FillClaim(id, machineID string) error {
	return tx.exec("UPDATE claims SET machine_id = $1 WHERE id = $2", machineID, id)
}

// RetireClaim frees a claim's slot for another claim.
func (tx *Tx) RetireClaim(id string) error {
	return tx.exec("UPDATE claims SET retired = TRUE WHERE id = $1", id)
}

// ReinstateClaim undoes RetireClaim. It fails if another claim has the slot.
func (tx *Tx) ReinstateClaim(id string) error {
	return tx.exec("UPDATE claims SET retired = FALSE WHERE id = $1", id)
}

// DropClaim records that the resource, at that generation, has let go of the claim.
func (tx *Tx) DropClaim(id string, generation int64) error {
	return tx.exec("UPDATE claims SET dropped_at = $1 WHERE id = $2", generation, id)
}

// RaiseClaimEpoch records that the claim's host may from now on get that epoch.
func (tx *Tx) RaiseClaimEpoch(id string, epoch int64) error {
	return tx.exec("UPDATE claims SET epoch = $1 WHERE id = $2", epoch, id)
}

// RemoveClaim forgets a claim.
func (tx *Tx) RemoveClaim(id string) error { return tx.exec("DELETE FROM claims WHERE id = $1", id) }
