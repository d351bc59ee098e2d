package server_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/snapshot"
)

// encryptedFile returns the content of an ID.age.
func encryptedFile(t *testing.T, passphrase string) string {
	snapshots := snapshot.Store{Dir: t.TempDir(), Passphrase: passphrase}
	about, err := snapshots.Save(snapshot.Info{ID: resource.NewID()}, strings.NewReader(snapshotFile()))
	require.NoError(t, err)
	sealed, err := os.ReadFile(filepath.Join(snapshots.Dir, about.ID+".age"))
	require.NoError(t, err)
	return string(sealed)
}

func TestOnlyAReaderOfAllSecretsImportsAnEncryptedSnapshot(t *testing.T) {
	admin, team := newTeam(t)
	team.mustApply("{kind: Etcd, metadata: {name: own, folderId: team}, spec: {instances: [{id: a, vpcSubnetId: own}]}}")
	route := "/etcd/" + admin.one("Etcd", "own").Key() + "/import"
	ours := encryptedFile(t, admin.Store.Passphrase())
	foreign := encryptedFile(t, "another")
	for _, file := range []string{ours, foreign, ours[:100]} {
		refused := team.call("POST", route, file)
		assert.Equal(t, http.StatusForbidden, refused.status)
		assert.Contains(t, refused.text("errorMessage"), "readSecrets on all resources; restore from the snapshot's id")
	}
	for file, message := range map[string]string{
		foreign:            "another key than this daemon's; open it with `age --decrypt",
		ours[:len(ours)/2]: "the snapshot is damaged",
		"":                 "the snapshot is damaged",
	} {
		refused := admin.call("POST", route, file)
		assert.Equal(t, http.StatusBadRequest, refused.status)
		assert.Contains(t, refused.text("errorMessage"), message)
	}
	assert.Empty(t, admin.call("GET", "/snapshots", "").body["snapshots"])

	imported := admin.call("POST", route, ours)
	require.Equal(t, http.StatusOK, imported.status, imported.body)
	var stored strings.Builder
	require.NoError(t, admin.runtime.Snapshots.Copy(&stored, imported.text("id")))
	assert.Equal(t, snapshotFile(), stored.String())
}
