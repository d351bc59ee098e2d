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
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/kinds/iam"
	"airlift.example/airlift/internal/kinds/network"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/store"
)

type controllerFunc func(context.Context, *reconcile.Pass) error

func (f controllerFunc) Reconcile(ctx context.Context, pass *reconcile.Pass) error {
	return f(ctx, pass)
}
func (f controllerFunc) Delete(ctx context.Context, pass *reconcile.Pass) error { return f(ctx, pass) }

func oneInstance(*store.Tx, *resource.Resource) ([]hosting.VMRequest, error) {
	return []hosting.VMRequest{{Instance: "a"}}, nil
}

func loadClusterOfOne(tx *store.Tx, pass *service.Pass) (*cluster, error) {
	c := &cluster{Pass: pass, spec: &Spec{}}
	host := pass.HostIn("a")
	host.Machine = &hosting.VM{Name: "kv", PrivateIPv4: "10.0.0.1"}
	var err error
	c.record, err = service.LoadRecord[record](tx, pass)
	if err != nil {
		return nil, err
	}
	c.members = []*member{c.memberOn(host, "a", true)}
	c.record.Provisional = func(r *record) bool { return len(r.Members) == 0 }
	return c, c.record.Set(func(r *record) { r.Members = map[string]memberRecord{} })
}

// withFailingWrite runs one pass over a cluster of one, in a store that fails the given kind of statement.
// The member has no host, so a step that goes on to change it panics. It returns the status after the pass.
func withFailingWrite(t *testing.T, statement string, work func(context.Context, *cluster) error) resource.Status {
	ctx, dir := t.Context(), t.TempDir()
	kinds := resource.Kinds{iam.Folders().Kind, network.Vpcs().Kind, network.Subnets().Kind, Clusters().Kind}
	s, err := store.Open(ctx, store.Config{Dir: dir, KeyFile: filepath.Join(dir, "key"), Kinds: kinds})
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
		env := &service.Env{Store: s, Hosting: &hosting.Service{Config: hosting.Config{Store: s, Command: command.Command{}}}}
		definition := service.Definition[*cluster]{VMs: oneInstance, Load: loadClusterOfOne, Drive: work}
		return service.Controller[*cluster]{Env: env, Definition: definition}.Reconcile(ctx, pass)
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
	admitter := &admission.Service{Store: s, Accepted: loop.Changed}
	_, err = admitter.Submit(ctx, admission.Submission{Resources: []*resource.Resource{r}, User: resource.LocalActor()})
	require.NoError(t, err)
	synctest.Wait()
	stored, err := store.Fetch(ctx, s, func(tx *store.Tx) (*resource.Resource, error) { return tx.Get(r.Key()) })
	require.NoError(t, err)
	return stored.Status
}

func TestFailedWriteEndsThePass(t *testing.T) {
	const (
		records = "UPDATE OF record ON resources"
		claims  = "UPDATE ON claims"
		events  = "INSERT ON events WHEN NEW.message = 'lost'"
	)
	take := func(a plan.Action) func(context.Context, *cluster) error {
		return func(ctx context.Context, c *cluster) error {
			c.record.Provisional = nil
			return executors()[a](c, plan.Step{Action: a, Members: []plan.Member{c.stateOf(c.members[0])}}).Run(ctx)
		}
	}
	save := func(c *cluster) error {
		return c.recordMember(c.members[0], func(m *memberRecord) { m.Admitted = true })
	}
	for name, c := range map[string]struct {
		failing string
		work    func(context.Context, *cluster) error
	}{
		"the record of an upgrade":    {records, take(plan.Upgrade)},
		"the record of a give-back":   {records, take(plan.GiveBack)},
		"the move of an evacuation":   {claims, take(plan.Evacuate)},
		"the record of an evacuation": {records, take(plan.Evacuate)},
		"a save that is repeated": {records, func(_ context.Context, c *cluster) error {
			_ = save(c)
			return save(c)
		}},
		"an event before a save": {events, func(_ context.Context, c *cluster) error {
			c.members[0].Report(resource.EventStep, "lost")
			return save(c)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				status := withFailingWrite(t, c.failing, func(ctx context.Context, cluster *cluster) error {
					assert.ErrorContains(t, c.work(ctx, cluster), "disk full")
					assert.NoError(t, cluster.maintenanceFault, "it is no fault of the cluster")
					assert.Equal(t, &record{Members: map[string]memberRecord{}}, cluster.record.Get())
					assert.Error(t, cluster.Take(ctx, service.Step{Name: "next", Text: "going on"}))
					assert.Error(t, ctx.Err(), "no command reaches a host")
					return nil
				})
				assert.Equal(t, resource.Reconciling, status.State, "although the controller returned no error")
				assert.Regexp(t, "the daemon's store failed: .*disk full", status.Message)
			})
		})
	}
}
