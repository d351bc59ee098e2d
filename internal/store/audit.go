package store

import (
	"database/sql"
	"errors"
	"time"

	"airlift.example/airlift/internal/resource"
)

const (
	// refusalsKept is for each user, so that one user's flood pushes out no entry of another.
	refusalsKept = 1000
	// readsPerHour is how many like readings of a secret get entries of their own.
	readsPerHour = 10
)

// Audit records who did what to r. Such an entry is never pruned.
func (tx *Tx) Audit(who resource.Actor, action string, r *resource.Resource, detail string) error {
	return tx.insertAudit(resource.AuditEntry{
		User: who, TokenID: who.TokenID, Action: action, Detail: detail, Outcome: resource.AuditAccepted,
		Kind: r.Kind, ResourceID: r.Key(), Name: r.Metadata.Name, Generation: r.Metadata.Generation,
	})
}

// AuditRead is Audit for the reading of a secret. One that a token keeps repeating is counted in its last entry.
func (tx *Tx) AuditRead(who resource.Actor, action string, r *resource.Resource, detail string) error {
	var count, last int64
	err := tx.row(`SELECT COUNT(*), COALESCE(MAX(sequence), 0) FROM audit
		WHERE user_id = $1 AND resource_id = $2 AND time > $3
		AND token_id = $4 AND action = $5 AND generation = $6 AND detail = $7 AND outcome = $8`,
		who.ID, r.Key(), Now().Add(-time.Hour).UnixMilli(),
		who.TokenID, action, r.Metadata.Generation, detail, resource.AuditAccepted).Scan(&count, &last)
	if err != nil {
		return err
	}
	if count < readsPerHour {
		return tx.Audit(who, action, r, detail)
	}
	return tx.exec("UPDATE audit SET omitted = omitted + 1 WHERE sequence = $1", last)
}

// AuditRefusal records a request that was refused or failed, and drops its user's oldest such entries.
func (tx *Tx) AuditRefusal(e resource.AuditEntry) error {
	e.ResourceID = resource.Key(e.ResourceID)
	err := tx.row("SELECT name FROM resources WHERE id = $1 AND kind = $2", e.ResourceID, e.Kind).Scan(&e.Name)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	if err := tx.insertAudit(e); err != nil {
		return err
	}
	// The socket's user has no id either, and is told from those without a token by its name.
	const ofUser = "user_id = $1 AND (user_id <> '' OR user_name = $2) AND outcome IN ('refused', 'failed')"
	return tx.exec("DELETE FROM audit WHERE "+ofUser+" AND sequence <= (SELECT sequence FROM audit WHERE "+ofUser+
		" ORDER BY sequence DESC LIMIT 1 OFFSET $3)", e.User.ID, e.User.Name, refusalsKept)
}

func (tx *Tx) insertAudit(e resource.AuditEntry) error {
	return tx.exec(`INSERT INTO audit
		(time, user_id, user_name, token_id, action, kind, resource_id, name, generation, detail, outcome, omitted)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)`,
		Now().UnixMilli(), e.User.ID, e.User.Name, e.TokenID, e.Action, e.Kind, e.ResourceID, e.Name, e.Generation,
		e.Detail, e.Outcome, e.Omitted)
}

// AuditLog returns up to limit entries past a sequence number, oldest first.
func (tx *Tx) AuditLog(after int64, limit int) ([]resource.AuditEntry, error) {
	return tx.auditEntries("sequence > $1 ORDER BY sequence", after, limit)
}

// AuditLogBefore returns up to limit entries before a sequence number, newest first.
func (tx *Tx) AuditLogBefore(before int64, limit int) ([]resource.AuditEntry, error) {
	return tx.auditEntries("sequence < $1 ORDER BY sequence DESC", before, limit)
}

func (tx *Tx) auditEntries(condition string, bound int64, limit int) ([]resource.AuditEntry, error) {
	return collect(tx, func(rows *sql.Rows) (e resource.AuditEntry, err error) {
		var at int64
		err = rows.Scan(&e.Sequence, &at, &e.User.ID, &e.User.Name, &e.TokenID, &e.Action,
			&e.Kind, &e.ResourceID, &e.Name, &e.Generation, &e.Detail, &e.Outcome, &e.Omitted)
		e.Time = time.UnixMilli(at).UTC()
		return e, err
	}, `SELECT sequence, time, user_id, user_name, token_id, action, kind, resource_id, name, generation, detail,
		outcome, omitted
		FROM audit WHERE `+condition+" LIMIT $2", bound, limit)
}
