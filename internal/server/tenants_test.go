package server_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/snapshot"
	"airlift.example/airlift/internal/store"
)

func snapshotFile() string {
	data := make([]byte, 1<<15)
	hash := sha256.Sum256(data)
	return string(append(data, hash[:]...))
}

// newKeyPair returns a private key in PEM form, and its public key.
func newKeyPair(t *testing.T, passphrase string) (private, public string) {
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	if passphrase != "" {
		block, err = ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte(passphrase))
	}
	require.NoError(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(block)), machine.FormatPublicKey(signer.PublicKey())
}

// remove returns in a later millisecond, as a real deletion does.
func (f fixture) remove(ids ...string) {
	for _, id := range ids {
		f.write(func(tx *store.Tx) error { return tx.Remove(id) })
	}
	removed := store.Now()
	require.Eventually(f, func() bool { return store.Now().After(removed) }, time.Minute, time.Millisecond)
}

func (f fixture) addEvent(id, message string) {
	f.write(func(tx *store.Tx) error { return tx.AddEvents(id, resource.Event{Time: store.Now(), Message: message}) })
}

func TestTakingADeletedIdGainsNothingThatOutlivedIt(t *testing.T) {
	for name, successor := range map[string]string{
		"a Vpc": "{kind: Vpc, metadata: {id: CLUSTER, name: successor, folderId: team}, spec: {ipv4Cidr: 10.9.0.0/16}}",
		"an Etcd": "{kind: Etcd, metadata: {id: CLUSTER, name: successor, folderId: team}, " +
			"spec: {instances: [{id: a, vpcSubnetId: own}]}}",
		"its folder": "{kind: Folder, metadata: {id: FOLDER, name: team, folderId: team}}",
	} {
		t.Run(name, func(t *testing.T) {
			admin, team := newTeam(t)
			admin.mustApply("{kind: Folder, metadata: {name: first}}")
			owner := admin.as("owner", `{"action": "*", "resources": "*", "when": "folder == 'first'"}`)
			admin.mustApply("{kind: Etcd, metadata: {name: kv, folderId: first}, spec: {" + oneInstance + "}}")
			kv := admin.one("Etcd", "kv")
			folder := admin.one("Folder", "first").Key()
			path := "/snapshots/" + owner.call("POST", "/etcd/"+kv.Key()+"/import?time=2099-01-01", snapshotFile()).text("id")
			request := "/etcd/request/" + kv.Status.LastChangeRequest.ID
			admin.addEvent(kv.Key(), "of the owner")
			admin.remove(kv.Key(), folder)

			team.mustApply(strings.NewReplacer("CLUSTER", kv.Key(), "FOLDER", folder).Replace(successor))
			taken := strings.Contains(successor, "CLUSTER")
			admin.addEvent(kv.Key(), "later")
			assert.Equal(t, taken, strings.Contains(team.call("GET", "/events", "").text("events"), "later"))
			assert.NotContains(t, team.call("GET", "/events", "").text("events"), "of the owner")
			assert.Contains(t, owner.call("GET", "/events", "").text("events"), "of the owner")
			assert.Equal(t, !taken, strings.Contains(owner.call("GET", "/events", "").text("events"), "later"))
			assert.Equal(t, "NotFound", team.call("GET", request, "").text("errorCode"))
			assert.Equal(t, http.StatusOK, owner.call("GET", request, "").status)

			for range 2 {
				assert.Empty(t, team.call("GET", "/snapshots", "").body["snapshots"])
				assert.Equal(t, http.StatusNotFound, team.call("GET", path, "").status)
				assert.Equal(t, http.StatusNotFound, team.call("DELETE", path, "").status)
				assert.Len(t, owner.call("GET", "/snapshots", "").body["snapshots"], 1)
				admin.remove(kv.Key())
				require.NoError(t, admin.Store.Prune(t.Context(), time.Now().Add(time.Hour)))
			}
			assert.Equal(t, http.StatusOK, owner.call("DELETE", path, "").status)
		})
	}
}

func TestSnapshotOfALostStoreIsNotThatOfANewClusterWithItsId(t *testing.T) {
	admin, team := newTeam(t)
	about := snapshot.Info{ID: resource.NewID(), ClusterID: resource.NewID()}
	_, err := admin.runtime.Snapshots.Save(about, strings.NewReader(snapshotFile()))
	require.NoError(t, err)
	admin.remove()
	team.mustApply(
		"{kind: Etcd, metadata: {id: " + about.ClusterID + ", name: kv, folderId: team}, " +
			"spec: {instances: [{id: a, vpcSubnetId: own}]}}",
	)
	assert.Empty(t, team.call("GET", "/snapshots", "").body["snapshots"])
	assert.Len(t, admin.call("GET", "/snapshots", "").body["snapshots"], 1)
}

const hostsRule = `{"action": "*", "resources": ["Machine", "SshPrivateKey", "VpcSubnet", "Transaction"]}`

// newClaim has the Etcd kv claim the Machine vm-1.
func newClaim(t *testing.T) (fixture, store.Claim) {
	admin := newFixture(t)
	admin.mustApply(cluster(instances("a")))
	claim := store.Claim{
		ID: resource.NewID(), ResourceID: admin.one("Etcd", "kv").Key(), Slot: "a", Purpose: `Etcd "kv", instance a`,
		Hosting: store.HostingPool, MachineID: admin.one("Machine", "vm-1").Key(),
	}
	admin.write(func(tx *store.Tx) error { return tx.AddClaim(claim) })
	return admin, claim
}

func machineReachedBy(ssh string) string {
	return "{kind: Machine, metadata: {name: vm-1}, spec: {vpcSubnetId: app, privateIpv4: 10.20.1.11, ssh: {" + ssh + "}}}"
}

func TestMachineNamesItsHolderOnlyToThoseWhoMayReadThat(t *testing.T) {
	admin, claim := newClaim(t)
	keeper := admin.as("keeper", hostsRule)
	path := "/machine/" + claim.MachineID
	for _, r := range []reply{
		keeper.call("GET", path, ""),
		keeper.call("GET", "/machine/get-by-labels", ""),
		keeper.call("DELETE", path, ""),
		keeper.apply(strings.Replace(machineReachedBy("privateKeyId: ops"), "1.11", "1.12", 1)),
	} {
		text := fmt.Sprint(r.body)
		assert.Contains(t, text, "another user's Etcd")
		assert.NotContains(t, text, `"kv"`)
		assert.NotContains(t, text, claim.ResourceID)
	}
	reader := admin.as("reader", `{"action": "read", "resources": ["Machine", "Etcd"]}`)
	status := reader.call("GET", path, "").resource()["status"].(object)
	assert.Equal(t, []any{claim.ResourceID, claim.Purpose}, []any{status["claimedBy"], status["claimedFor"]})
}

func TestChangingTheWayToAClaimedHostNeedsItsHoldersSecrets(t *testing.T) {
	admin, claim := newClaim(t)
	keeper := admin.as("keeper", hostsRule+`, {"action": "read", "resources": "Etcd"}`)
	trusted := admin.as("trusted", hostsRule+`, {"action": ["read", "readSecrets"], "resources": "Etcd"}`)
	private, public := newKeyPair(t, "")
	keeper.mustApply(fmt.Sprintf("{kind: SshPrivateKey, metadata: {name: second}, spec: {privateKey: %q}}", private))
	moved := machineReachedBy("privateKeyId: ops, address: 192.0.2.1")
	changes := []string{
		moved,
		machineReachedBy("privateKeyId: ops, address: '10.20.1.11:2222'"),
		machineReachedBy("privateKeyId: ops, user: other"),
		machineReachedBy("privateKeyId: ops, hostKey: " + public),
		machineReachedBy("privateKeyId: second"),
		strings.Replace(machineReachedBy("privateKeyId: ops, address: '10.20.1.11:22'"), "1.11,", "1.31,", 1),
		machineReachedBy("privateKeyId: ops, jump: [{address: 192.0.2.1, privateKeyId: ops}]"),
		"{kind: Transaction, metadata: {name: t}, spec: {machines: [" + moved + "]}}",
		fmt.Sprintf("{kind: SshPrivateKey, metadata: {name: ops}, spec: {privateKey: %q}}", private),
	}
	keeper.mustApply(machineReachedBy("privateKeyId: ops, user: root, address: '10.20.1.11:22'"))
	for range 2 {
		for _, change := range changes {
			assert.Contains(t, keeper.forbidden(change), `needs the action readSecrets on Etcd "kv"`)
		}
		// The same holds until the host is clean.
		admin.write(func(tx *store.Tx) error { return tx.DropClaim(claim.ID, 1) })
		admin.remove(claim.ResourceID)
	}
	abandon := "/machine/" + claim.MachineID + "?abandon=true"
	assert.Equal(t, http.StatusForbidden, keeper.call("DELETE", abandon, "").status)
	for _, change := range changes {
		trusted.mustApply(change)
	}
	assert.Equal(t, http.StatusOK, trusted.call("DELETE", abandon, "").status)
}

func TestConditionsOfAMachineHideItsHolderToo(t *testing.T) {
	admin, claim := newClaim(t)
	vm := admin.one("Machine", "vm-1")
	vm.Status.Conditions = []condition.Condition{{
		Reason: condition.OtherOwner, Message: "held by " + claim.ResourceID, Remedy: "delete " + claim.Purpose,
	}}
	admin.write(func(tx *store.Tx) error { return tx.SetStatus(vm) })
	shownTo := func(f fixture) any {
		status := f.call("GET", "/machine/"+claim.MachineID, "").resource()["status"].(object)
		return status["conditions"].([]any)[0]
	}
	assert.Subset(t, shownTo(admin.as("keeper", hostsRule)),
		object{"message": "held by hidden", "remedy": "delete another user's Etcd"})
	assert.Subset(t, shownTo(admin), object{"remedy": "delete " + claim.Purpose})
}

func TestDrainingAClaimedMachineNeedsTheRightToUpdateItsHolder(t *testing.T) {
	admin, claim := newClaim(t)
	keeper := admin.as("keeper", hostsRule)
	trusted := admin.as("trusted", hostsRule+`, {"action": ["read", "update"], "resources": "Etcd"}`)
	for _, verb := range []string{"drain", "undrain"} {
		path := "/machine/" + claim.MachineID + "/" + verb
		refused := keeper.call("POST", path, "")
		assert.Equal(t, http.StatusForbidden, refused.status)
		assert.Contains(t, refused.text("errorMessage"), "needs the action update on another user's Etcd too")
		assert.Equal(t, http.StatusOK, trusted.call("POST", path, "").status)
	}
}
