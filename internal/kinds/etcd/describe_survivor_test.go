package etcd

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/resource"
)

func TestPromptShowsHowFarEachSurvivorIsBehind(t *testing.T) {
	r := &resource.Resource{Kind: Kind}
	now := time.Now()
	r.Status.Observed = &Status{Instances: []InstanceStatus{
		{ID: "a", Health: HealthUnknown},
		{ID: "b", LastWrite: now, RaftIndex: 95, Role: "learner"},
		{ID: "c", LastWrite: now},
		{ID: "d", LastWrite: now.Add(-time.Hour), RaftIndex: 90},
		{ID: "e", LastWrite: now, RaftIndex: 40},
	}}
	text, err := DescribeSurvivor(r, "e")
	require.NoError(t, err)
	assert.Equal(t, "the data of instance e, which is 50 raft entries behind d "+
		"(d is the newest known, at raft index 90; "+
		"c is behind by an unknown amount; b has not finished joining, and may lack any key)", text)

	_, err = DescribeSurvivor(r, "a")
	require.ErrorContains(t, err, "that was seen with its data")

	resource.StatusOf[Status](r).Instances[0].Health = Healthy
	text, err = DescribeSurvivor(r, "d")
	require.NoError(t, err)
	assert.Contains(t, text, "lacks what the others have written since")
}
