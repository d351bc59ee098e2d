package store

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/resource"
)

func TestRefusalsPushOutOnlyTheirUsersOldest(t *testing.T) {
	s := mustOpen(t, t.TempDir())
	defer s.Close()
	flooder := resource.Actor{ID: resource.NewID(), Name: "flooder"}
	other := resource.Actor{ID: resource.NewID(), Name: "other"}
	counts := map[string]int{}
	require.NoError(t, s.Write(t.Context(), func(tx *Tx) error {
		refuse := func(who resource.Actor, action string) {
			entry := resource.AuditEntry{User: who, Action: action, Outcome: resource.AuditRefused}
			require.NoError(t, tx.AuditRefusal(entry))
		}
		require.NoError(t, tx.Audit(flooder, "accepted", &resource.Resource{}, ""))
		for _, who := range []resource.Actor{flooder, other, resource.LocalActor(), {}} {
			refuse(who, "early")
		}
		for range refusalsKept + 5 {
			refuse(flooder, "flood")
			refuse(resource.Actor{}, "flood")
		}
		entries, err := tx.AuditLog(0, 3*refusalsKept)
		for _, e := range entries {
			counts[e.User.Name+"/"+e.Action]++
		}
		return err
	}))
	assert.Equal(t, map[string]int{
		"flooder/accepted": 1, "other/early": 1, "local/early": 1, "flooder/flood": refusalsKept, "/flood": refusalsKept,
	}, counts)
}
