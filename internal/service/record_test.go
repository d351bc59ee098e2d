package service

import (
	"context"
	"database/sql"
	"log/slog"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/kinds/iam"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

type notes struct{ Lines map[string]string }

func write(line string) func(*notes) {
	return func(n *notes) {
		if n.Lines == nil {
			n.Lines = map[string]string{}
		}
		n.Lines[line] = line
	}
}

type controllerFunc func(context.Context, *reconcile.Pass) error

func (f controllerFunc) Reconcile(ctx context.Context, pass *reconcile.Pass) error {
	return f(ctx, pass)
}
func (f controllerFunc) Delete(ctx context.Context, pass *reconcile.Pass) error { return f(ctx, pass) }

// fixture is a store whose default folder stands in for a service's resource.
type fixture struct {
	*testing.T
	store *store.Store
	dir   string
}

func newFixture(t *testing.T) fixture {
	dir := t.TempDir()
	state, err := store.Open(
		t.Context(),
		store.Config{Dir: dir, KeyFile: filepath.Join(dir, "key"), Kinds: resource.Kinds{iam.Folders().Kind}},
	)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, state.Close()) })
	return fixture{T: t, store: state, dir: dir}
}

// inPass calls work in one pass, on another goroutine than the test's.
func (f fixture) inPass(work func(context.Context, *Pass)) {
	ctx, stop := context.WithCancel(f.Context())
	var once sync.Once
	controller := controllerFunc(func(ctx context.Context, loop *reconcile.Pass) error {
		defer stop()
		once.Do(func() {
			work(ctx, &Pass{Env: &Env{Store: f.store}, Resource: loop.Resource, loop: loop, attempts: attempts{}})
		})
		return nil
	})
	loop := reconcile.New(ctx, reconcile.Config{
		Store:       f.store,
		Controllers: map[string]reconcile.Controller{resource.KindFolder: controller},
		Coordinator: reconcile.NewCoordinator(
			f.store,
			0,
			nil,
		),
		Workers: 1,
		Resync:  time.Hour,
		Log:     slog.New(slog.DiscardHandler),
	})
	loop.Wake(resource.KindFolder, resource.DefaultFolderID)
	<-ctx.Done()
	loop.Wait()
}

func (f fixture) load(pass *Pass) *Record[notes] {
	record, err := store.Fetch(f.Context(), f.store, func(tx *store.Tx) (*Record[notes], error) {
		return LoadRecord[notes](tx, pass)
	})
	assert.NoError(f, err)
	return record
}

func (f fixture) dryRun() *Pass {
	folder := &resource.Resource{Metadata: resource.Metadata{ID: resource.DefaultFolderID}}
	return &Pass{Env: &Env{Store: f.store}, Resource: folder}
}

func (f fixture) stored() map[string]string { return f.load(f.dryRun()).Get().Lines }

func (f fixture) failRecordWrites() {
	db, err := sql.Open("sqlite", filepath.Join(f.dir, "airlift.db"))
	require.NoError(f, err)
	_, err = db.ExecContext(f.Context(),
		"CREATE TRIGGER broken BEFORE UPDATE OF record ON resources BEGIN SELECT RAISE(FAIL, 'disk full'); END")
	require.NoError(f, err)
	require.NoError(f, db.Close())
}

func TestRecordChangesInMemoryOnlyAfterItsWrite(t *testing.T) {
	f := newFixture(t)
	f.inPass(func(_ context.Context, pass *Pass) { assert.NoError(t, f.load(pass).Set(write("first"))) })
	f.failRecordWrites()
	f.inPass(func(_ context.Context, pass *Pass) {
		record := f.load(pass)
		assert.NoError(t, record.Set(write("first")), "an unchanged record is not written")
		assert.ErrorContains(t, record.Set(write("second")), "disk full")
		assert.Equal(t, map[string]string{"first": "first"}, record.Get().Lines)
		assert.ErrorContains(t, record.Set(write("first")), "disk full", "the pass is over")
		assert.True(t, condition.Has(pass.Err(), condition.StoreFailed))
	})
}

func TestProvisionalRecordIsStoredOnceItCounts(t *testing.T) {
	f := newFixture(t)
	f.inPass(func(_ context.Context, pass *Pass) {
		record := f.load(pass)
		record.Provisional = func(n *notes) bool { return len(n.Lines) < 2 }
		assert.NoError(t, record.Set(write("first")))
		assert.Empty(t, f.stored())
		assert.NoError(t, record.Set(write("second")))
		assert.Len(t, f.stored(), 2)
	})
}

func TestDryRunKeepsItsRecordInMemory(t *testing.T) {
	f := newFixture(t)
	pass := f.dryRun()
	record := f.load(pass)
	require.NoError(t, record.Set(write("first")))
	assert.Len(t, record.Get().Lines, 1)
	assert.Empty(t, f.stored())
	assert.ErrorIs(t, pass.Write(t.Context(), func(*store.Tx) error { return nil }), errDryRun)
}
