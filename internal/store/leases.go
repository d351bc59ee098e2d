package store

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// Leases exist only in a shared store. One lasts as long as its daemon's heartbeat, by the database's clock.

const databaseNow = "(EXTRACT(EPOCH FROM clock_timestamp()) * 1000)::bigint"

// ErrLeaseLost is the cause when a write is refused because another daemon has taken the work over.
var ErrLeaseLost = errors.New("another daemon has taken this over")

// Lease is one daemon's right to work on a resource, or on a dropped claim.
type Lease struct {
	Key      string
	DaemonID string
	Epoch    int64
}

type leaseKey struct{}

type heldLease struct {
	Lease
	lose context.CancelFunc
}

// Context returns one whose writes succeed only while the lease holds. The first that fails for that also cancels it.
func (l Lease) Context(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	return context.WithValue(ctx, leaseKey{}, heldLease{l, cancel}), cancel
}

// EpochIn returns the epoch for commands on hosts, or 0 if the context needs a lease for that and has none.
func (s *Store) EpochIn(ctx context.Context) int64 {
	if held, _ := ctx.Value(leaseKey{}).(heldLease); s.Shared() {
		return held.Epoch
	}
	return s.Epoch
}

// EpochOf returns the epoch of whoever works on a resource, or 0 if nobody does.
func (tx *Tx) EpochOf(resourceID string) (epoch int64, err error) {
	if !tx.store.Shared() {
		return tx.store.Epoch, nil
	}
	err = tx.row("SELECT COALESCE(MAX(epoch), 0) FROM leases WHERE key = $1", resourceID).Scan(&epoch)
	return epoch, err
}

// LatestEpoch returns the highest that any daemon or lease has. Like a write, it fails if the context's lease is lost.
func (s *Store) LatestEpoch(ctx context.Context) (epoch int64, err error) {
	if !s.Shared() {
		return s.Epoch, nil
	}
	err = s.Write(ctx, func(tx *Tx) error { return tx.row("SELECT epoch FROM installation").Scan(&epoch) })
	return epoch, err
}

func (tx *Tx) checkLease() error {
	held, leased := tx.ctx.Value(leaseKey{}).(heldLease)
	if !leased {
		return nil
	}
	epoch, err := tx.EpochOf(held.Key)
	if err == nil && epoch != held.Epoch {
		held.lose()
		return ErrLeaseLost
	}
	return err
}

// DaemonID names this process among those that share the store.
func (s *Store) DaemonID() string { return s.shared.daemonID }

// Beat keeps this daemon's leases for so long, and returns the ids of the living daemons in order.
func (s *Store) Beat(ctx context.Context, lasts time.Duration) (living []string, err error) {
	_, err = s.shared.heartbeats.ExecContext(ctx,
		"INSERT INTO daemons VALUES ($1, "+databaseNow+" + $2) ON CONFLICT (id) DO UPDATE SET expires = excluded.expires",
		s.DaemonID(), lasts.Milliseconds())
	if err != nil {
		return nil, err
	}
	return s.Living(ctx)
}

// Living returns the ids of the daemons whose heartbeats are current, in order.
func (s *Store) Living(ctx context.Context) ([]string, error) {
	rows, err := s.shared.heartbeats.QueryContext(ctx,
		"SELECT id FROM daemons WHERE expires > "+databaseNow+" ORDER BY id")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	return scanAll(rows, scanText)
}

// Leave ends this daemon's leases at once, and announces the signal. Call it only after their work has ended.
func (s *Store) Leave(ctx context.Context, signal string) error {
	_, err := s.shared.heartbeats.ExecContext(ctx,
		"WITH gone AS (DELETE FROM daemons WHERE id = $1) SELECT pg_notify($2, $3)",
		s.DaemonID(), channel, s.DaemonID()+" "+signal)
	return err
}

// Lease returns the one on a key, unless its daemon is dead.
func (tx *Tx) Lease(key string) (Lease, error) {
	return first(collect(tx, func(rows *sql.Rows) (l Lease, err error) {
		err = rows.Scan(&l.Key, &l.DaemonID, &l.Epoch)
		return l, err
	}, "SELECT l.key, l.daemon_id, l.epoch FROM leases l JOIN daemons d ON d.id = l.daemon_id WHERE l.key = $1 "+
		"AND d.expires > "+databaseNow, key))
}

// TakeLease gives this daemon the key, under a new epoch, unless a living one has it. It returns the lease that then
// holds.
func (tx *Tx) TakeLease(key string) (Lease, error) {
	l, err := tx.Lease(key)
	if !errors.Is(err, ErrNotFound) {
		return l, err
	}
	l = Lease{Key: key, DaemonID: tx.store.DaemonID()}
	if err := tx.row("UPDATE installation SET epoch = epoch + 1 RETURNING epoch").Scan(&l.Epoch); err != nil {
		return l, err
	}
	return l, tx.exec("INSERT INTO leases VALUES ($1, $2, $3) ON CONFLICT (key) DO UPDATE SET daemon_id = $2, epoch = $3",
		l.Key, l.DaemonID, l.Epoch)
}

// GiveUp ends a lease, if it still holds.
func (tx *Tx) GiveUp(l Lease) error {
	return tx.exec("DELETE FROM leases WHERE key = $1 AND epoch = $2", l.Key, l.Epoch)
}

// AddSession records the SSH connection over which this daemon changes a Machine.
func (tx *Tx) AddSession(machineID, session string) error {
	var known bool
	err := tx.row("SELECT COUNT(*) > 0 FROM sessions WHERE machine_id = $1 AND daemon_id = $2 AND session = $3",
		machineID, tx.store.DaemonID(), session).Scan(&known)
	if err != nil || known {
		return err
	}
	return tx.exec(`INSERT INTO sessions VALUES ($1, $2, $3)
		ON CONFLICT (machine_id, daemon_id) DO UPDATE SET session = $3`,
		machineID, tx.store.DaemonID(), session)
}

// OtherSessions returns what other daemons have recorded with AddSession.
func (tx *Tx) OtherSessions(machineID string) ([]string, error) {
	return collect(tx, scanText, "SELECT session FROM sessions WHERE machine_id = $1 AND daemon_id <> $2",
		machineID, tx.store.DaemonID())
}

// RemoveSession forgets a connection that has ended.
func (tx *Tx) RemoveSession(machineID, session string) error {
	return tx.exec("DELETE FROM sessions WHERE machine_id = $1 AND session = $2", machineID, session)
}
