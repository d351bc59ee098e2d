package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/resource"
)

func TestPromptShowsHowFarEachSurvivorIsBehind(t *testing.T) {
	r, now := &resource.Resource{Kind: resource.KindEtcd}, time.Now()
	r.Status.EtcdStatus = &resource.EtcdStatus{Instances: []resource.EtcdInstanceStatus{
		{ID: "a", Health: resource.HealthUnknown},
		{ID: "b", LastWrite: now, RaftIndex: 95, Role: "learner"},
		{ID: "c", LastWrite: now},
		{ID: "d", LastWrite: now.Add(-time.Hour), RaftIndex: 90},
		{ID: "e", LastWrite: now, RaftIndex: 40},
	}}
	text, err := describeSurvivor(r, "e")
	require.NoError(t, err)
	assert.Equal(t, "the data of instance e, which is 50 raft entries behind d (d is the newest known, at raft index 90; "+
		"c is behind by an unknown amount; b has not finished joining, and may lack any key)", text)

	_, err = describeSurvivor(r, "a")
	require.ErrorContains(t, err, "that was seen with its data")

	r.Status.Instances[0].Health = resource.Healthy
	text, err = describeSurvivor(r, "d")
	require.NoError(t, err)
	assert.Contains(t, text, "lacks what the others have written since")
}
