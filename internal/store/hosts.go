package store

import "airlift.example/airlift/internal/resource"

// MachineOnHost returns the Machine that was last seen to be the host with the identity.
func (tx *Tx) MachineOnHost(identity string) (*resource.Resource, error) {
	return first(tx.resources("JOIN hosts h ON h.machine_id = r.id WHERE h.identity = $1", identity))
}

// SetHostIdentity takes the identity from any other Machine. An empty one is not kept.
func (tx *Tx) SetHostIdentity(machineID, identity string) error {
	var stored string
	err := tx.row("SELECT COALESCE(MAX(identity), '') FROM hosts WHERE machine_id = $1", resource.Key(machineID)).
		Scan(&stored)
	if err != nil || stored == identity {
		return err
	}
	err = tx.exec("DELETE FROM hosts WHERE machine_id = $1 AND identity <> $2 OR identity = $2 AND machine_id <> $1",
		resource.Key(machineID), identity)
	if err != nil || identity == "" {
		return err
	}
	return tx.exec("INSERT INTO hosts VALUES ($1, $2) ON CONFLICT DO NOTHING", resource.Key(machineID), identity)
}
