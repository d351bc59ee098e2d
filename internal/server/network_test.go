package server_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/kinds/network"
	"airlift.example/airlift/internal/kinds/openvpn"
	"airlift.example/airlift/internal/store"
)

func openSubnet(name, cidr string) string {
	return fmt.Sprintf("{kind: VpcSubnet, metadata: {name: %s}, spec: {vpcId: open, ipv4Cidr: %s}}", name, cidr)
}

func TestSubnetsAreTheRangeOfAVpcWithoutOne(t *testing.T) {
	f := newVpnFixture(t)
	f.mustApply("{kind: Vpc, metadata: {name: open}}")
	f.mustApply("[" + openSubnet("first", "192.168.1.0/24") + "," + openSubnet("second", "10.213.0.0/24") + "]")
	f.mustApply(vpn("inside", "vpcSubnetId: first, floatingIpId: two"))
	vpc := f.one("Vpc", "open")
	check := func(wantRanges string, wantGeneration int64) {
		t.Helper()
		ranges, err := store.Fetch(t.Context(), f.Store, func(tx *store.Tx) (network.Ranges, error) {
			return network.RangesOf(tx, vpc)
		})
		require.NoError(t, err)
		assert.Equal(t, wantRanges, ranges.String())
		assert.Equal(t, wantGeneration, f.one("OpenVpn", "inside").Metadata.Generation)
	}
	check("10.213.0.0/24 192.168.1.0/24", 1)
	assert.Equal(t, object{}, f.call("GET", "/vpc/"+vpc.Key(), "").resource()["spec"])
	assert.Equal(t, "172.29.240.0/20", f.one("OpenVpn", "inside").Spec.(*openvpn.ServerSpec).TunnelCIDR)

	assert.Contains(t, f.refusal(openSubnet("third", "172.29.0.0/16")), `the tunnelCidr of OpenVpn "inside"`)
	assert.Contains(t, f.refusal(openSubnet("third", "192.168.0.0/16")), `the range of VpcSubnet "first"`)
	assert.Contains(t, f.refusal("{kind: Vpc, metadata: {name: site}}"), "cannot change while it is used")
	guest := f.as("guest", `{"action": ["read", "use"], "resources": "*"}, {"action": "*", "resources": "VpcSubnet"}`)
	assert.Contains(t, guest.refusal(openSubnet("third", "128.0.0.0/3")), "so a subnet widens it")

	// A service's hosts get new firewall rules with a new generation.
	f.mustApply(openSubnet("second", "10.213.0.0/24"))
	check("10.213.0.0/24 192.168.1.0/24", 1)
	f.mustApply(openSubnet("third", "10.3.0.0/24"))
	check("10.3.0.0/24 10.213.0.0/24 192.168.1.0/24", 2)
	require.Equal(t, http.StatusOK, f.call("DELETE", "/vpc-subnet/"+f.one("VpcSubnet", "second").Key(), "").status)
	check("10.3.0.0/24 192.168.1.0/24", 3)
	f.mustApply("{kind: VpcSubnet, metadata: {name: third}, spec: {vpcId: site, ipv4Cidr: 10.20.3.0/24}}")
	check("192.168.1.0/24", 4)
	assert.EqualValues(t, 1, f.one("OpenVpn", "gate").Metadata.Generation, "its Vpc has a range of its own")
}
