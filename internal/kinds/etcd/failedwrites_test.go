package etcd

import (
	"context"
	"database/sql"
	"log/slog"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/hosting/command"
	"airlift.example/airlift/internal/kinds/iam"
	"airlift.example/airlift/internal/kinds/network"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

type controllerFunc func(context.Context, *reconcile.Pass) error

func (f controllerFunc) Reconcile(ctx context.Context, pass *reconcile.Pass) error {
	return f(ctx, pass)
}
func (f controllerFunc) Delete(ctx context.Context, pass *reconcile.Pass) error { return f(ctx, pass) }

// withFailingWrite runs one pass over a cluster of one, in a store that fails the given kind of statement.
// The member has no host, so a step that goes on to change it panics. It returns the status after the pass.
func withFailingWrite(t *testing.T, statement string, work func(context.Context, *cluster) error) resource.Status {
	ctx, dir := t.Context(), t.TempDir()
	s, err := store.Open(ctx, store.Config{Dir: dir, KeyFile: filepath.Join(dir, "key"), Kinds: resource.Kinds{iam.Folders().Kind, network.Vpcs().Kind, network.Subnets().Kind, Clusters().Kind}})
	require.NoError(t, err)
	db, err := sql.Open("sqlite", filepath.Join(dir, "airlift.db"))
	require.NoError(t, err)
	defer db.Close()

	// Any kind will do to get a pass.
	r := &resource.Resource{
		APIVersion: resource.APIVersion, Kind: resource.KindFolder, Spec: &iam.FolderSpec{},
		Metadata: resource.Metadata{ID: resource.NewID(), Name: "kv"},
	}
	claim := store.Claim{ID: resource.NewID(), ResourceID: r.Key(), Slot: "a", Hosting: store.HostingCommand}
	controller := controllerFunc(func(ctx context.Context, pass *reconcile.Pass) error {
		if err := s.Write(ctx, func(tx *store.Tx) error { return tx.AddClaim(claim) }); err != nil {
			return err
		}
		trigger := "CREATE TRIGGER broken BEFORE " + statement + " BEGIN SELECT RAISE(FAIL, 'disk full'); END"
		if _, err := db.ExecContext(ctx, trigger); err != nil {
			return err
		}
		m := &member{seat: seat{key: claim.ID, id: "a", wanted: true}}
		m.Allocation = hosting.Allocation{Claim: claim, Machine: &hosting.VM{Name: "kv"}}
		return work(ctx, &cluster{
			Controller: &Controller{Store: s, Hosting: &hosting.Service{Config: hosting.Config{Store: s, Command: command.Command{}}}},
			pass:       pass, resource: pass.Resource, members: []*member{m}, done: map[string]int{},
			spec:   &Spec{Instances: []Instance{{ID: "a"}}},
			record: record{Seats: map[string]seatRecord{m.key: {}}},
		})
	})
	loop := reconcile.New(ctx, reconcile.Config{
		Store: s, Controllers: map[string]reconcile.Controller{resource.KindFolder: controller},
		Coordinator: reconcile.NewCoordinator(s, 0, nil), Workers: 1, Resync: time.Hour, FailureTimeout: time.Hour,
		Log: slog.New(slog.DiscardHandler),
	})
	t.Cleanup(func() {
		loop.Wait()
		assert.NoError(t, s.Close())
	})
	service := &admission.Service{Store: s, Accepted: loop.Changed}
	_, err = service.Submit(ctx, admission.Submission{Resources: []*resource.Resource{r}, User: resource.LocalActor()})
	require.NoError(t, err)
	synctest.Wait()
	stored, err := store.Fetch(ctx, s, func(tx *store.Tx) (*resource.Resource, error) { return tx.Get(r.Key()) })
	require.NoError(t, err)
	return stored.Status
}

func TestFailedWriteEndsThePass(t *testing.T) {
	const records, claims, events = "UPDATE OF record ON resources", "UPDATE ON claims", "INSERT ON events WHEN NEW.message = 'lost'"
	chore := func(a action) func(context.Context, *cluster) error {
		return func(ctx context.Context, c *cluster) error { return c.doChore(ctx, step{action: a}, c.members) }
	}
	for name, c := range map[string]struct {
		failing string
		work    func(context.Context, *cluster) error
	}{
		"the record of a chore":       {records, chore(upgrade)},
		"the record of a give-back":   {records, chore(giveBack)},
		"the move of an evacuation":   {claims, chore(evacuate)},
		"the record of an evacuation": {records, chore(evacuate)},
		"a save that is repeated": {records, func(_ context.Context, c *cluster) error {
			_ = c.save()
			return c.save()
		}},
		"an event before a save": {events, func(_ context.Context, c *cluster) error {
			c.report(c.members[0], resource.EventStep, "lost")
			return c.save()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				status := withFailingWrite(t, c.failing, func(ctx context.Context, cluster *cluster) error {
					assert.ErrorContains(t, c.work(ctx, cluster), "disk full")
					assert.NoError(t, cluster.choreFault, "it is no fault of the cluster")
					assert.Empty(t, cluster.saved)
					assert.Error(t, cluster.pass.Step("next", "going on"))
					assert.Error(t, ctx.Err(), "no command reaches a host")
					return nil
				})
				assert.Equal(t, resource.Reconciling, status.State, "although the controller returned no error")
				assert.Regexp(t, "the daemon's store failed: .*disk full", status.Message)
			})
		})
	}
}
