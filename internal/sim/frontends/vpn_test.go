package frontends

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"airlift.example/airlift/internal/sim"
	"airlift.example/airlift/internal/sim/simvpn"
)

func TestSessionsAreShownToThoseWhoMayReadTheUser(t *testing.T) {
	run(t, 1, func(s *site) {
		s.Apply(vpnServer + `
- {kind: OpenVpnUser, metadata: {name: ann, labels: {team: red}}, spec: {openVpnId: gate}}
- {kind: OpenVpnUser, metadata: {name: bob}, spec: {openVpnId: gate}}`)
		now := time.Now().Unix()
		for _, name := range []string{"ann", "bob"} {
			user := sim.Ref{Segment: "open-vpn-user", Name: name}
			s.AwaitReconciled(user)
			entry := simvpn.Entry{ID: name, User: s.Get(user).Metadata.ID, Source: "198.51.100.7", Began: now, Received: 3e6}
			s.On("vm-1", func(m *sim.Machine) { s.vpn.Note(m, entry) })
		}
		refusal := simvpn.Entry{ID: "x", Source: "192.0.2.1", Began: now, Ended: now, Attempts: 4, Reason: "odd\x1b[2J"}
		s.On("vm-1", func(m *sim.Machine) { s.vpn.Note(m, refusal) })

		all := s.airlift("vpn", "sessions")
		assert.Regexp(s, `^USER .*\n- +gate +192.0.2.1 .*refused 4 times: odd.*\nann +gate .* 3.0 MB .*connected\nbob `, all)
		assert.NotContains(s, all, "\x1b")
		assert.Regexp(s, `ann .* connected +198.51.100.7`, s.airlift("get", "open-vpn-user"))
		assert.Contains(s, s.try("vpn", "sessions", "gaet").Stderr, `"gaet"`)

		red := s.as(s.token("red", `{"action": ["read"], "resources": "*", "when": "labels.team == 'red'"}`))
		assert.Regexp(s, `^USER .*\nann +\w{26} .*\n$`, red.Run(s.Context(), "vpn", "sessions").Stdout)
		assert.Empty(s, red.Run(s.Context(), "vpn", "sessions", "--user", "bob").Stdout)
		assert.NotZero(s, red.Run(s.Context(), "vpn", "rekey", "ann").Status)
	})
}
