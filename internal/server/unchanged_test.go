package server_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/store"
)

func TestUnchangedApplyNeedsNoWriter(t *testing.T) {
	f := newFixture(t)
	const text = `
- {kind: VpcSubnet, metadata: {name: app}, spec: {vpcId: site, ipv4Cidr: 10.20.1.0/24}}
- {kind: Etcd, metadata: {name: kv}, spec: {instances: [{id: a, vpcSubnetId: app}]}}
- kind: Transaction
  metadata: {name: all}
  spec: {vpcs: [{metadata: {name: third}, spec: {ipv4Cidr: 10.30.0.0/16}}]}`
	f.mustApply(text)
	require.NoError(t, f.Store.Write(t.Context(), func(*store.Tx) error {
		results := f.apply(text).body["results"].([]any)
		assert.Len(t, results, 4)
		for _, result := range results {
			assert.Equal(t, "unchanged", result.(map[string]any)["action"])
		}
		return nil
	}))
}
