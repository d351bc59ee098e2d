package server_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

func instances(ids string) string {
	var listed []string
	for _, id := range ids {
		listed = append(listed, fmt.Sprintf("{id: %c, vpcSubnetId: app}", id))
	}
	return "instances: [" + strings.Join(listed, ", ") + "]"
}

func (f fixture) refusal(yaml string) string {
	r := f.apply(yaml)
	assert.Equal(f, http.StatusBadRequest, r.status, yaml)
	return r.text("errorMessage")
}

func (f fixture) write(change func(*store.Tx) error) {
	require.NoError(f, f.Store.Write(f.Context(), change))
}

func TestRulesOfAModify(t *testing.T) {
	f := newFixture(t)
	moved := func(ids string) string { return cluster(strings.Replace(instances(ids), "app", "db", 1)) }
	f.mustApply(cluster(instances("a")))
	assert.Equal(t, `Etcd "kv": spec.instances: cannot go from 1 to 5 instances in one request; apply 1 to 3, then 3 to 5`,
		f.refusal(cluster(instances("abcde"))))
	assert.Contains(t, f.refusal(cluster(instances("bcd"))),
		"one request cannot both add (b, c, d) and remove (a); grow to 3 with the new instances, then shrink")
	assert.Contains(t, f.refusal(cluster(instances("a")+", createPublicIpv4: true")),
		"spec.createPublicIpv4: cannot change; set it back to false")

	f.mustApply(cluster(instances("abc")))
	f.mustApply(cluster(instances("CAB")))
	assert.Contains(t, f.refusal(cluster(instances("abd"))), "`airlift etcd replace`")
	assert.Contains(t, f.refusal(moved("abc")),
		`spec.instances[0].vpcSubnetId: an instance's subnet cannot change; to move "a", `+
			`grow to 5 with a new instance in that subnet, then shrink and drop the old one`)
	assert.Contains(t, f.refusal(cluster(strings.Replace(instances("deabc"), "app", "far", 2))),
		"all instances must be in one VPC")

	f.mustApply(moved("dabce"))
	f.mustApply(moved("dabcefg"))
	assert.Contains(t, f.refusal(cluster(instances("abcdefg"))),
		"shrink to 5 and drop the old one, then grow with a new instance in that subnet")
	assert.Contains(t, f.refusal(cluster(instances("a"))), "apply 7 to 5, then 5 to 3, then 3 to 1")
	assert.EqualValues(t, 5, f.one("Etcd", "kv").Metadata.Generation)
}

func TestInstanceIsRefusedWhileItsRemovalIsUnderWay(t *testing.T) {
	f := newFixture(t)
	f.mustApply(cluster(instances("a")))
	id := f.one("Etcd", "kv").Key()
	machineID := f.one("Machine", "vm-1").Key()
	f.write(func(tx *store.Tx) error {
		return tx.AddClaim(store.Claim{ID: "claim", ResourceID: id, Slot: "b", MachineID: machineID})
	})
	f.mustApply(cluster(instances("abc")))
	f.mustApply(cluster(instances("a")))
	assert.Contains(t, f.refusal(cluster(strings.Replace(instances("bac"), "app", "db", 1))),
		`"b" may still be in another subnet`)

	f.write(func(tx *store.Tx) error {
		return tx.SaveRecord(id,
			map[string]any{"format": 1, "seats": map[string]any{"claim": map[string]bool{"leaving": true}}})
	})
	assert.Contains(t, f.refusal(cluster(instances("aBc"))),
		`spec.instances[1].id: the removal of "B" has begun; wait until it has ended, or use another id`)
	f.write(func(tx *store.Tx) error { return tx.DropClaim("claim", 1) })
	f.mustApply(cluster(instances("abc")))
}

func TestReplaceIsOneStoredOperation(t *testing.T) {
	f := newFixture(t)
	f.mustApply(cluster(instances("abc")))
	id := f.one("Etcd", "kv").Key()
	replace := func(body string) reply { return f.call("POST", "/etcd/"+id+"/replace", body) }
	assert.Contains(t, replace(`{"instance": "x"}`).text("errorMessage"), `has no instance "x"; it has a, b, c`)
	assert.Contains(t, replace(`{"member": "a"}`).text("errorMessage"), `unknown field "member"`)
	assert.Contains(t, replace(`{"instance": "a"}`).text("errorMessage"), "has no VM yet")

	old := store.Claim{
		ID:         "old",
		ResourceID: id,
		Slot:       "a",
		Hosting:    store.HostingPool,
		MachineID:  f.one("Machine", "vm-1").Key(),
	}
	f.write(func(tx *store.Tx) error { return tx.AddClaim(old) })
	assert.Contains(t, replace(`{"instance": "a"}`).text("errorMessage"), "has nowhere to go: too few free Machines")

	f.mustApply(machineAt("privateIpv4: 10.20.1.12, ssh: {privateKeyId: ops}"))
	spare := f.one("Machine", "vm-2")
	spare.Status.State = resource.Reconciled
	f.write(func(tx *store.Tx) error { return tx.SetStatus(spare) })
	first := replace(`{"instance": "a"}`)
	require.Equal(t, http.StatusOK, first.status, first.body)
	assert.Equal(t, id, machine.StatusOf(f.one("Machine", "vm-2")).ClaimedBy)
	assert.Equal(t, first.body, replace(`{"instance": "A"}`).body, "a repeat is harmless")
	assert.Contains(t, replace(`{"instance": "b"}`).text("errorMessage"), "takes one operation at a time")

	stuck := f.one("Etcd", "kv")
	stuck.Status.Observed = &etcd.Status{
		Instances: []etcd.InstanceStatus{{ID: "a", MachineID: spare.Key(), Health: etcd.HealthUnknown}},
	}
	f.write(func(tx *store.Tx) error { return tx.SetStatus(stuck) })
	assert.Contains(t, replace(`{"instance": "a"}`).text("errorMessage"), "has nowhere to go",
		"a successor that is lost in its turn can be replaced")

	poll := func() reply { return f.call("GET", "/etcd/request/"+first.text("requestId"), "") }
	assert.Equal(t, map[string]any{"succeeded": false, "scheduledResourceId": id}, poll().body)
	f.call("DELETE", "/etcd/"+id, "")
	assert.Contains(t, poll().text("errorMessage"), "deleted before this request had finished")
}

func TestUnsupportedUpgradesAreRefusedAtSubmit(t *testing.T) {
	f := newFixture(t)
	f.mustApply(cluster(instances("a")))
	id := f.one("Etcd", "kv").Key()
	machineID := f.one("Machine", "vm-1").Key()
	f.write(func(tx *store.Tx) error {
		return tx.AddClaim(store.Claim{ID: "claim", ResourceID: id, Slot: "a", MachineID: machineID})
	})
	for running, want := range map[string]string{
		"3.5.32": "cannot skip a minor version from 3.5.32 to 3.7.4",
		"3.6.4":  "upgrade to 3.6.11 or later first",
		"3.8.0":  "cannot go back from 3.8.0 to 3.7.4",
	} {
		f.write(func(tx *store.Tx) error {
			return tx.SaveRecord(id, object{
				"format":  1,
				"phase":   2,
				"version": running,
				"seats":   object{"claim": object{"admitted": true, "ran": running}},
			})
		})
		assert.Contains(t, f.refusal(cluster(instances("a")+", etcdVersion: '3.7'")), want)
	}
}
