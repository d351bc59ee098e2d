package simvpn_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/sim"
)

func TestOldCopyOfTheStoreTakesItsHostBack(t *testing.T) {
	run(t, 1, func(s site) {
		s.Register(3, "")
		s.create("ann")
		profile := s.profile("ann")
		restore := s.BackUpStore()
		s.replace()
		s.AwaitReconciled(gate())
		assert.Equal(s, "vm-3", s.status().Machine)

		// The old store believes in vm-1, which has been wiped and is built anew, and takes vm-3 for free.
		restore()
		s.Register(2, "")
		time.Sleep(2 * sim.Resync)
		s.AwaitReconciled(gate())
		s.Apply("- {kind: FloatingIp, metadata: {name: second}, spec: {address: 203.0.113.11}}")
		s.On("vm-2", func(m *sim.Machine) { m.Unfit = "tar is missing" })
		s.Apply("- {kind: OpenVpn, metadata: {name: other}, spec: {vpcSubnetId: app, floatingIpId: second}}")
		other := sim.Ref{Segment: "open-vpn", Name: "other"}
		assert.Contains(s, s.AwaitCondition(other, condition.Shortage).Message, "the host has another owner")
		s.Delete(other)
		s.On("vm-2", func(m *sim.Machine) { m.Unfit = "" })
		time.Sleep(2 * sim.Resync)

		s.Call(http.MethodPost, s.Path(gate())+"/replace", nil, nil)
		s.Await("the move", func() bool { return s.status().Machine != "vm-1" })
		assert.Equal(s, "vm-3", s.status().Machine, "it comes before vm-2")
		assert.NoError(s, s.connect(profile))
	})
}
