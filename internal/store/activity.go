package store

import (
	"database/sql"
	"fmt"
	"math"
	"time"

	"airlift.example/airlift/internal/resource"
)

// ActivityKept is how long an Activity is kept after its end.
const ActivityKept = 90 * 24 * time.Hour

// ongoing is the stored end of what has none yet, so that it sorts as the newest.
const ongoing int64 = math.MaxInt64

// Activity is something that one resource, its subject, has done at another. It outlives both.
type Activity struct {
	ID                string
	Resource, Subject Party
	// Ended is zero while it goes on.
	Ended time.Time
	// Detail is the kind's own.
	Detail string
}

// Party names a resource that may be gone. The store sets Created, which is for LifetimeAt.
type Party struct {
	ID      string
	Created time.Time
}

// ActivityPlace is a place in a list of activities. The zero one is its start.
type ActivityPlace struct {
	Ended int64
	ID    string
}

// Place is where a list goes on after the activity.
func (a Activity) Place() ActivityPlace {
	if a.Ended.IsZero() {
		return ActivityPlace{ongoing, a.ID}
	}
	return ActivityPlace{a.Ended.UnixMilli(), a.ID}
}

// ActivityQuery selects activities. Each part but Limit is optional.
type ActivityQuery struct {
	ResourceID, SubjectID string
	// Since leaves out what had ended by then, and Ongoing all that has ended.
	Since   time.Time
	Ongoing bool
	After   ActivityPlace
	Limit   int
}

// PutActivity adds an activity, or replaces its end and its detail.
func (tx *Tx) PutActivity(a Activity) error {
	return tx.exec(`INSERT INTO activity (resource_id, id, subject_id, resource_created, subject_created, ended, detail)
		VALUES ($1, $2, $3, (SELECT COALESCE(MAX(created), 0) FROM lifetimes WHERE resource_id = $1),
			(SELECT COALESCE(MAX(created), 0) FROM lifetimes WHERE resource_id = $3), $4, $5)
		ON CONFLICT (resource_id, id) DO UPDATE SET ended = excluded.ended, detail = excluded.detail`,
		resource.Key(a.Resource.ID), a.ID, resource.Key(a.Subject.ID), a.Place().Ended, a.Detail)
}

// Activities returns those that go on, and then the others by their ends, the latest first.
func (tx *Tx) Activities(q ActivityQuery) ([]Activity, error) {
	args := []any{q.Limit, q.Since.UnixMilli()}
	if q.Ongoing {
		args[1] = ongoing
	}
	parameter := func(value any) string {
		args = append(args, value)
		return fmt.Sprint("$", len(args))
	}
	where := "ended >= $2"
	if q.ResourceID != "" {
		where += " AND resource_id = " + parameter(resource.Key(q.ResourceID))
	}
	if q.SubjectID != "" {
		where += " AND subject_id = " + parameter(resource.Key(q.SubjectID))
	}
	if q.After != (ActivityPlace{}) {
		where += fmt.Sprintf(" AND (ended, id) < (%s, %s)", parameter(q.After.Ended), parameter(q.After.ID))
	}
	return collect(tx, scanActivity, `SELECT id, resource_id, resource_created, subject_id, subject_created, ended, detail
		FROM activity WHERE `+where+" ORDER BY ended DESC, id DESC LIMIT $1", args...)
}

func scanActivity(rows *sql.Rows) (a Activity, err error) {
	var resourceCreated, subjectCreated, ended int64
	err = rows.Scan(&a.ID, &a.Resource.ID, &resourceCreated, &a.Subject.ID, &subjectCreated, &ended, &a.Detail)
	a.Resource.Created = time.UnixMilli(resourceCreated)
	a.Subject.Created = time.UnixMilli(subjectCreated)
	if ended != ongoing {
		a.Ended = time.UnixMilli(ended).UTC()
	}
	return a, err
}

// ActivityCursors returns, by the name of each file, how many of its bytes have been read.
func (tx *Tx) ActivityCursors(resourceID string) (map[string]int64, error) {
	cursors := map[string]int64{}
	_, err := collect(tx, func(rows *sql.Rows) (file string, err error) {
		var bytes int64
		err = rows.Scan(&file, &bytes)
		cursors[file] = bytes
		return file, err
	}, "SELECT file, bytes FROM activity_cursors WHERE resource_id = $1", resource.Key(resourceID))
	return cursors, err
}

// SetActivityCursor belongs in the transaction that stores what was read.
func (tx *Tx) SetActivityCursor(resourceID, file string, bytes int64) error {
	return tx.exec(`INSERT INTO activity_cursors (resource_id, file, bytes) VALUES ($1, $2, $3)
		ON CONFLICT (resource_id, file) DO UPDATE SET bytes = excluded.bytes`, resource.Key(resourceID), file, bytes)
}

// DropActivityCursor forgets a file that is gone.
func (tx *Tx) DropActivityCursor(resourceID, file string) error {
	return tx.exec("DELETE FROM activity_cursors WHERE resource_id = $1 AND file = $2", resource.Key(resourceID), file)
}

// endActivities is for a resource that is being removed.
func (tx *Tx) endActivities(resourceID string) error {
	id := resource.Key(resourceID)
	err := tx.exec("UPDATE activity SET ended = $1 WHERE resource_id = $2 AND ended = $3", Now().UnixMilli(), id, ongoing)
	if err != nil {
		return err
	}
	return tx.exec("DELETE FROM activity_cursors WHERE resource_id = $1", id)
}
