package server_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/store"
)

func (f fixture) get(path string) *httptest.ResponseRecorder {
	request := httptest.NewRequestWithContext(f.Context(), "GET", path, nil)
	recorder := httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+f.token)
	f.handler.ServeHTTP(recorder, request)
	return recorder
}

func TestWhoMayWatch(t *testing.T) {
	admin, team := newTeam(t)
	working := true
	admin.Metrics = http.RedirectHandler("/", http.StatusSeeOther)
	admin.Working = func() bool { return working }
	admin.mustApply(cluster(instances("a")))
	kv := admin.one("Etcd", "kv")
	kv.Status.Observed = &etcd.Status{
		MetricsPort: 2381,
		Instances:   []etcd.InstanceStatus{{Machine: "vm-1", PrivateIPv4: "10.20.1.11"}},
	}
	admin.write(func(tx *store.Tx) error { return tx.SetStatus(kv) })
	reader := admin.as("reader", `{"action": "read", "resources": "*"}`)
	stranger := team
	stranger.token = ""
	targets := func(f fixture, query string) (groups []api.TargetGroup) {
		require.NoError(t, json.Unmarshal(f.get(api.Prefix+"/targets"+query).Body.Bytes(), &groups))
		return groups
	}

	assert.Len(t, targets(reader, ""), 1)
	assert.Empty(t, targets(reader, "?vpc=other"))
	assert.Empty(t, targets(team, ""))
	assert.Equal(t, http.StatusSeeOther, reader.get("/metrics").Code)
	assert.Equal(t, http.StatusForbidden, team.get("/metrics").Code)
	for path, want := range map[string]int{
		"/metrics": 401, api.Prefix + "/targets": 401, "/healthz": 200, "/readyz": 200,
	} {
		assert.Equal(t, want, stranger.get(path).Code, path)
	}
	working = false
	assert.Equal(t, http.StatusServiceUnavailable, stranger.get("/readyz").Code)
	working = true
	require.NoError(t, admin.Store.Close())
	assert.Equal(t, http.StatusServiceUnavailable, stranger.get("/readyz").Code)
	assert.Equal(t, http.StatusOK, stranger.get("/healthz").Code)
}
