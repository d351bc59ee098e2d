package openvpn

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/pki"
)

func TestRecordOfEasyRSAKeepsItsRevocationsAndDropsTheServersKey(t *testing.T) {
	server := pki.Pair{Certificate: "certificate\n", Key: "key\n"}
	r := record{Format: recordFormat, Server: server, Index: "" +
		"V\t290101000000Z\t\t0A\tunknown\t/CN=server\n" +
		"R\t361201000000Z\t261203101500Z\tF000000000000000000000000000000B\tunknown\t/CN=ann\n" +
		"R\t361201000000Z\t261204101500Z,keyCompromise\t0C\tunknown\t/CN=bob\n"}
	for range 2 {
		require.NoError(t, r.initialize(nil))
		assert.Equal(t, []pki.Revocation{
			{Serial: "319014718988379809496913694467282698251", Time: time.Date(2026, 12, 3, 10, 15, 0, 0, time.UTC)},
			{Serial: "12", Time: time.Date(2026, 12, 4, 10, 15, 0, 0, time.UTC)},
		}, r.Revoked)
		assert.Equal(t, map[string]serverKey{anyClaim: {server.Certificate, digest(server.PEM())}}, r.ServerKeys)
		assert.Zero(t, r.Server)
	}

	damaged := record{Format: recordFormat, Index: "R\t361201000000Z\n"}
	assert.ErrorContains(t, damaged.initialize(nil), "damaged line", "a revocation must not get lost")
}
