package openvpn

import (
	"context"
	"database/sql"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// savingTwice is a controller that saves one changed record twice, and tells the outcomes.
type savingTwice chan [2]error

func (c savingTwice) Reconcile(ctx context.Context, pass *reconcile.Pass) error {
	s := &server{pass: pass, record: record{Format: recordFormat}}
	first := s.save()
	second := s.save()
	select {
	case c <- [2]error{first, second}:
	default:
	}
	return context.Cause(ctx)
}

func (savingTwice) Delete(context.Context, *reconcile.Pass) error { return nil }

func TestRecordIsNotTakenForSavedAfterAFailedWrite(t *testing.T) {
	dir := t.TempDir()
	state, err := store.Open(t.Context(), dir, filepath.Join(dir, "key"), "")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, state.Close()) })
	db, err := sql.Open("sqlite", filepath.Join(dir, "airlift.db"))
	require.NoError(t, err)
	_, err = db.ExecContext(t.Context(),
		"CREATE TRIGGER broken BEFORE UPDATE OF record ON resources BEGIN SELECT RAISE(FAIL, 'disk full'); END")
	require.NoError(t, err)
	require.NoError(t, db.Close())

	outcomes := make(savingTwice, 1)
	loop := reconcile.New(t.Context(), reconcile.Config{
		Store: state, Controllers: map[string]reconcile.Controller{resource.KindFolder: outcomes},
		Roster: reconcile.NewRoster(state, 0, nil), Workers: 1, Resync: time.Hour, Log: slog.New(slog.DiscardHandler),
	})
	t.Cleanup(loop.Wait)
	loop.Wake(resource.KindFolder, resource.DefaultFolderID)
	for _, err := range <-outcomes {
		assert.ErrorContains(t, err, "disk full")
	}
}
