package server_test

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// audited returns the entries that the function adds.
func (f fixture) audited(do func()) []resource.AuditEntry {
	log := func() []resource.AuditEntry {
		entries, err := store.Fetch(f.Context(), f.Store, func(tx *store.Tx) ([]resource.AuditEntry, error) {
			return tx.AuditLog(0, 10_000)
		})
		require.NoError(f, err)
		return entries
	}
	before := len(log())
	do()
	return log()[before:]
}

func (f fixture) auditedOnce(do func()) resource.AuditEntry {
	entries := f.audited(do)
	require.Len(f, entries, 1)
	return entries[0]
}

func TestLinkIsAuditedWithItsOutcome(t *testing.T) {
	admin := newVpnFixture(t)
	admin.mustApply("{kind: OpenVpnUser, metadata: {name: laptop}, spec: {openVpnId: gate}}")
	reader := admin.as("reader", `{"action": "read", "resources": "*"}`)
	link := func(as fixture) resource.AuditEntry {
		path := "/open-vpn-user/" + admin.one("OpenVpnUser", "laptop").Key() + "/link"
		entry := admin.auditedOnce(func() { as.call("POST", path, "") })
		assert.Equal(t, "link", entry.Action)
		assert.Equal(t, "laptop", entry.Name)
		return entry
	}
	early := link(admin)
	assert.Equal(t, resource.AuditRefused, early.Outcome)
	assert.Contains(t, early.Detail, "cannot have a link")

	forbidden := link(reader)
	assert.Equal(t, resource.AuditRefused, forbidden.Outcome)
	assert.Equal(t, admin.one("UserToken", "reader").Key(), forbidden.TokenID)

	// A real link needs a host.
	results := map[string]error{resource.AuditAccepted: nil, resource.AuditFailed: errors.New("a fault")}
	for outcome, err := range results {
		action := admin.APIs["OpenVpnUser"].Actions["link"]
		action.Run = func(context.Context, *resource.Resource, []byte) (any, error) { return object{}, err }
		admin.APIs["OpenVpnUser"].Actions["link"] = action
		admin.handler = admin.Local()
		assert.Equal(t, outcome, link(admin).Outcome)
	}
}

func TestAuditLogHoldsNoBadTokenAndNoMalformedBody(t *testing.T) {
	admin := newFixture(t)
	stranger := fixture{T: t, Server: admin.Server, handler: admin.Remote(), token: "airlift_hunter2"}
	entry := admin.auditedOnce(func() {
		assert.Equal(t, http.StatusUnauthorized, stranger.call("GET", "/vpc/get-by-labels", "").status)
	})
	assert.Equal(t, "authenticate", entry.Action)
	assert.Equal(t, resource.AuditRefused, entry.Outcome)
	assert.Regexp(t, `^from [\d.:]+: the token is unknown or was revoked$`, entry.Detail)
	assert.Empty(t, admin.audited(func() { stranger.call("GET", "/vpc/get-by-labels", "", "Authorization: ") }))

	entry = admin.auditedOnce(func() { admin.call("PUT", "/etcd", `{"spec": {"hunter2": 1}}`) })
	assert.Equal(t, "the request is malformed", entry.Detail)
}

func TestFloodTakesFewAuditEntries(t *testing.T) {
	admin := newFixture(t)
	flooder := admin.as("flooder", `{"action": ["read", "readSecrets"], "resources": "*"}`)
	other := admin.as("other", "")
	path := "/ssh-private-key/" + admin.one("SshPrivateKey", "ops").Key()
	flood := func(method string, count int) (entries int, counted int64) {
		added := admin.audited(func() {
			for range count {
				flooder.call(method, path, "")
			}
		})
		for _, entry := range added {
			counted += 1 + entry.Omitted
		}
		return len(added), counted
	}
	entries, counted := flood("DELETE", 600)
	assert.Less(t, entries, 200)
	assert.Greater(t, counted, int64(300))
	assert.Equal(t, "other", admin.auditedOnce(func() { other.call("DELETE", path, "") }).User.Name)

	entries, counted = flood("GET", 25)
	assert.Equal(t, 10, entries)
	assert.EqualValues(t, 25, counted)
}
