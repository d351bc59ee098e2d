package reconcile_test

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/kinds"
	"airlift.example/airlift/internal/kinds/network"
	"airlift.example/airlift/internal/lab/postgres"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// daemons is several loops on one store. It remembers who last worked on each resource.
type daemons struct {
	*testing.T
	url, keyFile string
	busy, lastBy sync.Map
}

type member struct {
	*daemons
	*admission.Service
	name  string
	leave func()
}

func (m *member) Reconcile(_ context.Context, pass *reconcile.Pass) error {
	id := pass.Resource.Key()
	other, taken := m.busy.LoadOrStore(id, m.name)
	assert.False(m, taken, "%s and %s are both at work on %s", m.name, other, id)
	defer m.busy.Delete(id)
	m.lastBy.Store(id, m.name)
	return pass.SaveRecord(m.name)
}

func (*member) Delete(context.Context, *reconcile.Pass) error { return nil }

// join uses so long a lease and resync that only announcements can move any work.
func (c *daemons) join(name string) *member {
	s, err := store.Open(c.Context(), store.Config{
		Dir: c.TempDir(), KeyFile: c.keyFile, DatabaseURL: c.url, Kinds: kinds.All().Kinds(),
	})
	require.NoError(c, err)
	ctx, stop := context.WithCancel(c.Context())
	log := slog.New(slog.DiscardHandler)
	m := &member{daemons: c, name: name}
	coordinator := reconcile.NewCoordinator(s, time.Hour, log)
	loop := reconcile.New(ctx, reconcile.Config{
		Store:          s,
		Coordinator:    coordinator,
		Controllers:    map[string]reconcile.Controller{network.VpcKind: m},
		Workers:        1,
		Resync:         time.Hour,
		FailureTimeout: failureTimeout,
		Log:            log,
	})
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(c, coordinator.Run(ctx, loop.Resume, loop.Heard)) })
	m.Service = &admission.Service{Store: s, Accepted: loop.Changed}
	m.leave = sync.OnceFunc(func() {
		stop()
		running.Wait()
		loop.Wait()
		coordinator.Leave(context.Background())
		assert.NoError(c, s.Close())
	})
	c.Cleanup(m.leave)
	require.Eventually(c, func() bool { return coordinator.Daemons() > 0 }, time.Minute, 5*time.Millisecond)
	return m
}

// change submits a new spec of 40 resources, and returns how many each member has then reconciled.
func (m *member) change(description string) map[any]int {
	var all []*resource.Resource
	for n := range 40 {
		all = append(all, &resource.Resource{
			APIVersion: "v1",
			Kind:       network.VpcKind,
			Metadata:   resource.Metadata{Name: fmt.Sprint(n), Description: description},
			Spec:       &network.VpcSpec{IPv4CIDR: "10.0.0.0/8"},
		})
	}
	_, err := m.Submit(m.Context(), admission.Submission{Resources: all, User: resource.LocalActor()})
	require.NoError(m, err)
	shares := map[any]int{}
	for _, r := range all {
		require.Eventually(m, func() bool {
			outcome, _ := store.Fetch(m.Context(), m.Store, func(tx *store.Tx) (store.Outcome, error) {
				return tx.Request(r.Kind, r.Status.LastChangeRequest.ID)
			})
			return outcome.State == resource.Reconciled
		}, time.Minute, 5*time.Millisecond)
		name, _ := m.lastBy.Load(r.Key())
		shares[name]++
	}
	return shares
}

func TestDaemonsDivideTheWorkAndTakeItOver(t *testing.T) {
	server := postgres.For(t)
	c := &daemons{T: t, url: server.Database(t, "daemons"), keyFile: filepath.Join(t.TempDir(), "key")}
	a := c.join("a")
	assert.Equal(t, map[any]int{"a": 40}, a.change("alone"))

	b := c.join("b")
	for try := 0; len(b.change(fmt.Sprint("together ", try))) < 2; try++ {
		require.Less(t, try, 20, "the first daemon hands nothing over")
	}

	require.NoError(t, server.Disconnect(t.Context()))
	// A connection that died in the pool fails one use.
	require.Eventually(t, func() bool { return a.Store.Write(t.Context(), func(*store.Tx) error { return nil }) == nil },
		time.Minute, 5*time.Millisecond)
	assert.Len(t, a.change("after the database has dropped all connections"), 2)

	a.leave()
	require.Eventually(t, func() bool { return b.Store.Write(t.Context(), func(*store.Tx) error { return nil }) == nil },
		time.Minute, 5*time.Millisecond)
	assert.Equal(t, map[any]int{"b": 40}, b.change("left behind"))
}
