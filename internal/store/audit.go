package store

import (
	"database/sql"
	"time"

	"airlift.example/airlift/internal/resource"
)

// Audit records who did what to r. The log is never pruned.
func (tx *Tx) Audit(who resource.Actor, action string, r *resource.Resource, detail string) error {
	return tx.exec(`INSERT INTO audit (time, user_id, user_name, token_id, action, kind, resource_id, name, generation, detail)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)`,
		Now().UnixMilli(), who.ID, who.Name, who.TokenID, action, r.Kind, r.Key(), r.Metadata.Name, r.Metadata.Generation, detail)
}

// AuditLog returns up to limit entries past a sequence number, oldest first.
func (tx *Tx) AuditLog(after int64, limit int) ([]resource.AuditEntry, error) {
	return collect(tx, func(rows *sql.Rows) (e resource.AuditEntry, err error) {
		var at int64
		err = rows.Scan(&e.Sequence, &at, &e.User.ID, &e.User.Name, &e.TokenID, &e.Action, &e.Kind, &e.ResourceID, &e.Name, &e.Generation, &e.Detail)
		e.Time = time.UnixMilli(at).UTC()
		return e, err
	}, `SELECT sequence, time, user_id, user_name, token_id, action, kind, resource_id, name, generation, detail
		FROM audit WHERE sequence > $1 ORDER BY sequence LIMIT $2`, after, limit)
}
