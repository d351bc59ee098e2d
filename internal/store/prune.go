package store

import (
	"context"
	"fmt"
	"time"

	"airlift.example/airlift/internal/resource"
)

// pruneBatch keeps each transaction short.
const pruneBatch = 1000

// Prune removes finished requests and events from before a time. What stays is each resource's last request, the
// history of one that is not Reconciled, and the lifetimes by which access is still judged. For a kind with
// KeepsHistory, the last request and the lifetimes stay for good, and so do the lifetimes of folders.
// Activities have a time of their own, ActivityKept.
func (s *Store) Prune(ctx context.Context, before time.Time) error {
	err := s.deleteInBatches(ctx, `DELETE FROM events WHERE sequence IN (SELECT e.sequence FROM events e WHERE e.time < $1
		AND NOT EXISTS (SELECT 1 FROM resources r WHERE r.id = e.resource_id AND r.state <> $2) LIMIT $3)`,
		before.UnixMilli(), resource.Reconciled, pruneBatch)
	if err != nil {
		return err
	}
	err = s.deleteInBatches(ctx, `DELETE FROM activity WHERE (resource_id, id) IN
		(SELECT resource_id, id FROM activity WHERE ended < $1 LIMIT $2)`, Now().Add(-ActivityKept).UnixMilli(), pruneBatch)
	if err != nil {
		return err
	}
	kept, keptKinds := s.kindsWithHistory(3)
	err = s.deleteInBatches(
		ctx,
		`DELETE FROM requests WHERE id IN (SELECT q.id FROM requests q WHERE q.ended BETWEEN 1 AND $1
		AND NOT EXISTS (SELECT 1 FROM resources r WHERE r.request_id = q.id)
		AND NOT EXISTS (SELECT 1 FROM children k WHERE k.request_id = q.id)
		AND (q.kind NOT IN (`+kept+`) OR EXISTS (SELECT 1 FROM requests later
			WHERE LOWER(later.resource_id) = LOWER(q.resource_id)
			AND (later.created, later.id) > (q.created, q.id))) LIMIT $2)`,
		append([]any{before.UnixMilli(), pruneBatch}, keptKinds...)...)
	if err != nil {
		return err
	}
	err = s.deleteInBatches(ctx, `DELETE FROM lifetimes WHERE sequence IN (SELECT l.sequence FROM lifetimes l
		WHERE l.kind <> $1 AND l.kind NOT IN (`+kept+`)
		AND NOT EXISTS (SELECT 1 FROM requests q WHERE LOWER(q.resource_id) = LOWER(l.resource_id))
		AND NOT EXISTS (SELECT 1 FROM events e WHERE e.resource_id = l.resource_id)
		AND NOT EXISTS (SELECT 1 FROM activity a WHERE a.resource_id = l.resource_id)
		AND NOT EXISTS (SELECT 1 FROM activity a WHERE a.subject_id = l.resource_id)
		AND NOT EXISTS (SELECT 1 FROM claims c WHERE c.resource_id = l.resource_id) LIMIT $2)`,
		append([]any{resource.KindFolder, pruneBatch}, keptKinds...)...)
	if err != nil {
		return err
	}
	return s.Write(ctx, func(tx *Tx) error {
		if err := tx.exec("DELETE FROM daemons WHERE expires < $1", before.Add(-24*time.Hour).UnixMilli()); err != nil {
			return err
		}
		return tx.exec(`DELETE FROM leases WHERE NOT EXISTS (SELECT 1 FROM resources r WHERE r.id = leases.key)
			AND NOT EXISTS (SELECT 1 FROM claims c WHERE 'claim/' || c.id = leases.key)`)
	})
}

// kindsWithHistory returns an SQL list whose parameters begin with that number, and their values.
func (s *Store) kindsWithHistory(firstParameter int) (list string, names []any) {
	list = "''" // PostgreSQL refuses an empty list
	for _, kind := range s.kinds {
		if kind.KeepsHistory {
			list += fmt.Sprint(", $", firstParameter+len(names))
			names = append(names, kind.Name)
		}
	}
	return list, names
}

func (s *Store) deleteInBatches(ctx context.Context, query string, args ...any) error {
	for {
		var deleted int64
		err := s.Write(ctx, func(tx *Tx) error {
			result, err := tx.sql.ExecContext(tx.ctx, query, args...)
			if err != nil {
				return err
			}
			deleted, err = result.RowsAffected()
			return err
		})
		if err != nil || deleted < pruneBatch {
			return err
		}
	}
}
