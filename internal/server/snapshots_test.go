package server_test

import (
	"crypto/sha256"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/store"
)

func TestAccessToASnapshotIsThatToItsCluster(t *testing.T) {
	admin, team := newTeam(t)
	admin.mustApply(cluster(instances("a")))
	team.mustApply("{kind: Etcd, metadata: {name: own, folderId: team}, spec: {instances: [{id: a, vpcSubnetId: own}]}}")
	theirs := admin.one("Etcd", "kv").Key()
	own := admin.one("Etcd", "own").Key()
	data := make([]byte, 1<<15)
	hash := sha256.Sum256(data)
	file := string(append(data, hash[:]...))
	imported := admin.call("POST", "/etcd/"+theirs+"/import", file)
	require.Equal(t, http.StatusOK, imported.status, imported.body)
	path := "/snapshots/" + imported.text("id")
	restore := `{"confirm": true, "snapshot": "` + imported.text("id") + `"}`
	reader := admin.as("reader", `{"action": "read", "resources": "*"}`)

	assert.Equal(t, http.StatusUnprocessableEntity, team.call("POST", "/etcd/"+theirs+"/import", file).status)
	assert.Equal(t, http.StatusForbidden, reader.call("POST", "/etcd/"+theirs+"/import", file).status)
	for range 2 {
		assert.Empty(t, team.call("GET", "/snapshots", "").body["snapshots"])
		assert.Len(t, reader.call("GET", "/snapshots", "").body["snapshots"], 1)
		for _, method := range []string{"GET", "DELETE"} {
			assert.Equal(t, http.StatusNotFound, team.call(method, path, "").status)
			assert.Equal(t, http.StatusForbidden, reader.call(method, path, "").status)
		}
		assert.Contains(t, team.call("POST", "/etcd/"+own+"/restore", restore).text("errorMessage"), "no snapshot has the id")
		// The same holds once the cluster is gone.
		admin.write(func(tx *store.Tx) error { return tx.Remove(theirs) })
	}
	assert.Equal(t, http.StatusOK, admin.call("POST", "/etcd/"+own+"/restore", restore).status)
	assert.Equal(t, http.StatusOK, admin.call("DELETE", path, "").status)
}
