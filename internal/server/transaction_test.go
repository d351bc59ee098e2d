package server_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/kinds/transaction"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

const (
	childSubnet = "vpcSubnets: [{metadata: {name: leaf, folderId: home}, spec: {vpcId: net, ipv4Cidr: 10.30.1.0/24}}]"
	childVpc    = "vpcs: [{metadata: {name: net, folderId: home}, spec: {ipv4Cidr: 10.30.0.0/16}}]"
	childFolder = "folders: [{metadata: {name: home, folderId: outer}}, {metadata: {name: outer}}]"
	cascading   = "deleteResourcesOnTransactionDelete: true"
)

func set(fields ...string) string {
	return "{kind: Transaction, metadata: {name: set}, spec: {" + strings.Join(fields, ", ") + "}}"
}

// reconciling starts a loop in which only transactions and the given kinds have work to do, so that nothing is dialled.
func (f fixture) reconciling(controllers map[string]reconcile.Controller) fixture {
	controllers[transaction.Kind] = transaction.Controller{Store: f.Store}
	log := slog.New(slog.DiscardHandler)
	coordinator := reconcile.NewCoordinator(f.Store, time.Hour, log)
	loop := reconcile.New(f.Context(), reconcile.Config{
		Store:          f.Store,
		Coordinator:    coordinator,
		Workers:        1,
		Controllers:    controllers,
		Resync:         time.Minute,
		FailureTimeout: time.Minute,
		Log:            log,
	})
	f.Admission.Accepted = loop.Changed
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(f, coordinator.Run(f.Context(), loop.Resume, loop.Heard)) })
	f.Cleanup(loop.Wait)
	f.Cleanup(running.Wait)
	return f
}

func (f fixture) outcomeOf(segment, requestID string) (r reply) {
	require.Eventually(f, func() bool {
		r = f.call("GET", "/"+segment+"/request/"+requestID, "")
		return r.body["succeeded"] == true || r.status != http.StatusOK
	}, time.Minute, 5*time.Millisecond)
	return r
}

func (f fixture) applySet(fields ...string) reply {
	f.mustApply(set(fields...))
	return f.outcomeOf("transaction", f.one("Transaction", "set").Status.LastChangeRequest.ID)
}

// order lists which of the resources had an event with the message, oldest first.
func (f fixture) order(message string, names map[string]string) (found []string) {
	events, err := store.Fetch(f.Context(), f.Store, func(tx *store.Tx) ([]resource.Event, error) {
		return tx.Events("", 0)
	})
	require.NoError(f, err)
	for _, e := range events {
		if names[e.ResourceID] != "" && e.Message == message {
			found = append(found, names[e.ResourceID])
		}
	}
	return found
}

func TestTransactionComesInOrderAndGoesInReverse(t *testing.T) {
	f := newFixture(t).reconciling(map[string]reconcile.Controller{})
	require.Equal(t, http.StatusOK, f.applySet(cascading, childSubnet, childVpc, childFolder).status)
	names := map[string]string{}
	for _, r := range [][2]string{
		{"Folder", "outer"}, {"Folder", "home"}, {"Vpc", "net"}, {"VpcSubnet", "leaf"}, {"Transaction", "set"},
	} {
		names[f.one(r[0], r[1]).Key()] = r[1]
	}
	assert.Equal(t, []string{"outer", "home", "net", "leaf", "set"}, f.order("Reconciled", names))

	path := "/transaction/" + f.one("Transaction", "set").Key()
	child := f.call("GET", path, "").resource()["spec"].(object)["vpcSubnets"].([]any)[0].(object)
	assert.Equal(t, f.call("GET", "/vpc-subnet/"+f.one("VpcSubnet", "leaf").Key(), "").resource(), child)
	assert.Equal(t, "unchanged", f.mustApply(set(childFolder, childVpc, childSubnet, cascading)))

	f.mustApply("{kind: VpcSubnet, metadata: {name: outsider}, spec: {vpcId: net, ipv4Cidr: 10.30.2.0/24}}")
	assert.Contains(t, f.call("DELETE", path, "").text("errorMessage"), `Vpc "net" is still used by VpcSubnet "outsider"`)
	assert.False(t, f.one("VpcSubnet", "leaf").Deleting(), "a delete is all or nothing too")
	f.call("DELETE", "/vpc-subnet/"+f.one("VpcSubnet", "outsider").Key(), "")
	require.Equal(t, http.StatusOK, f.outcomeOf("transaction", f.call("DELETE", path, "").text("requestId")).status)
	assert.Equal(t, []string{"leaf", "net", "home", "outer", "set"}, f.order("deleted", names))
}

func TestChildrenAreDetachedUnlessTheFlagIsSet(t *testing.T) {
	f := newFixture(t).reconciling(map[string]reconcile.Controller{})
	remove := func() {
		request := f.call("DELETE", "/transaction/"+f.one("Transaction", "set").Key(), "").text("requestId")
		require.Equal(t, http.StatusOK, f.outcomeOf("transaction", request).status)
	}
	f.applySet(childVpc, childFolder)
	assert.Contains(t, f.refusal(strings.Replace(set(childVpc), "name: set", "name: rival", 1)),
		`Vpc "net" belongs to Transaction "set"`)
	remove()
	untouched := f.one("Vpc", "net")

	f.applySet(cascading, childSubnet, childVpc)
	f.applySet(cascading, childSubnet)
	remove()
	assert.Empty(t, f.named("VpcSubnet", "leaf"))
	assert.Equal(t, untouched, f.one("Vpc", "net"))
}

func TestTransactionWhoseLastChildIsInvalidLeavesNothing(t *testing.T) {
	f := newFixture(t)
	f.mustApply(set(childFolder))
	before := f.one("Transaction", "set")
	audited := f.auditedOnce(func() {
		assert.Equal(t, `Etcd "kv": spec.instances: a cluster has 1, 3, 5 or 7 instances, not 0`,
			f.refusal(set(childFolder, childVpc, childSubnet, "etcds: [{metadata: {name: kv}}]")))
	})
	assert.Empty(t, slices.Concat(f.named("Vpc", "net"), f.named("VpcSubnet", "leaf")))
	assert.Equal(t, before, f.one("Transaction", "set"))
	assert.Equal(t, resource.AuditRefused, audited.Outcome)

	assert.Contains(t,
		f.refusal("{kind: Transaction, metadata: {name: t, folderId: box}, spec: {folders: [{metadata: {name: box}}]}}"),
		"which it holds")
	put := func(spec string) string {
		return f.call("PUT", "/transaction", `{"metadata": {"id": "`+upperID+`", "name": "t"}, "spec": {`+spec+`}}`).
			text("errorMessage")
	}
	assert.Contains(t, put(`"vms": [{}]`), "spec.vms: the kind Vm is not offered")
	assert.Contains(t, put(`"vpcs": [{"spec": {"cidr": ""}}]`), `spec.vpcs[0]: spec: unknown field "cidr"`)
	assert.Contains(t, put(`"folders": [`+strings.Repeat("{},", 5000)+`{}]`), "holds 5000 resources at most")
	assert.Contains(t, put(`"folders": `+strings.Repeat("[", 10001)), "nest more than 10000 deep")
	assert.Contains(t, f.refusal(cluster("instances: ["+strings.Repeat("{},", 1001)+"]")),
		"spec.instances: has 1001 entries; 1000 is the most")
}

// rendezvous is a controller whose first passes end only once two of them run at once.
type rendezvous struct {
	meet chan struct{}
	// Until repaired, each pass of "bad" fails.
	repaired atomic.Bool
}

func (r *rendezvous) Reconcile(ctx context.Context, pass *reconcile.Pass) error {
	pass.SkipResyncs()
	if pass.Resource.Status.State == resource.Scheduled && pass.Resource.Metadata.Description != "" {
		select {
		case r.meet <- struct{}{}:
		case <-r.meet:
		case <-ctx.Done():
		}
	}
	if pass.Resource.Metadata.Name == "bad" && !r.repaired.Load() {
		return condition.New(condition.Failed, "it is broken").NeedsOperator()
	}
	return nil
}

func (*rendezvous) Delete(context.Context, *reconcile.Pass) error { return nil }

func TestChildrenRunAtOnceAndOneFailureIsTheTransactions(t *testing.T) {
	folders := &rendezvous{meet: make(chan struct{})}
	f := newFixture(t).reconciling(map[string]reconcile.Controller{resource.KindFolder: folders})
	failed := f.applySet("folders: [{metadata: {name: good, description: x}}, {metadata: {name: bad, description: x}}]")
	assert.Equal(t, `Folder "bad": it is broken`, failed.text("errorMessage"))
	folders.repaired.Store(true)
	require.Eventually(t, func() bool { return f.one("Transaction", "set").Status.State == resource.Reconciled },
		time.Minute, 5*time.Millisecond, "it recovers with its child")
}

func TestRacingRequestsCannotResizeBothWays(t *testing.T) {
	f := newFixture(t)
	for round := range 20 {
		sized := func(ids string) string {
			return strings.Replace(cluster(instances(ids)), "kv", fmt.Sprint("kv", round), 1)
		}
		f.mustApply(sized("abc"))
		var racers sync.WaitGroup
		statuses := make([]int, 2)
		for i, ids := range []string{"a", "abcde"} {
			racers.Go(func() { statuses[i] = f.apply(sized(ids)).status })
		}
		racers.Wait()
		assert.ElementsMatch(t, []int{http.StatusOK, http.StatusBadRequest}, statuses)
	}
}
