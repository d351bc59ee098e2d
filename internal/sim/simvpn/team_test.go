package simvpn_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/kinds/openvpn"
	"airlift.example/airlift/internal/sim"
	"airlift.example/airlift/internal/sim/simvpn"
)

func (s site) access() (document string) {
	s.On(s.status().Machine, func(m *sim.Machine) { document = s.vpn.Access(m) })
	return document
}

func (s site) stepsSince(events int) []string {
	names, _ := begun(s.Events(gate())[events:])
	return names
}

func TestOldKeeperIsReplacedOnlyForWhatItCannotDo(t *testing.T) {
	const denial = `- kind: OpenVpnUserSettings
  metadata: {name: staff}
  spec: {allowedIpV4Cidrs: [10.20.1.0/24], deniedServices: [{address: 10.20.1.5, protocol: tcp, ports: [22]}]}`
	run(t, 1, func(s site) {
		s.Do(func() { s.vpn.OldContent = true })
		s.create("ann")
		s.Do(func() { s.vpn.OldContent = false })
		former := s.profile("ann")
		events := len(s.Events(gate()))
		s.applyUser("bob", "")
		s.AwaitReconciled(user("bob"))
		assert.Equal(s, []string{"issue", "publish"}, s.stepsSince(events))
		assert.Contains(s, s.sessions("").Problems[0], "keeps no history")

		s.On("vm-1", func(m *sim.Machine) {
			m.PlaybookFails = true
			m.Drift = []string{"the receipt is from older content"}
		})
		s.Apply(denial)
		s.AwaitCondition(sim.Ref{Segment: "open-vpn-user-settings", Name: "staff"}, openvpn.ServerFailing)
		assert.Contains(s, s.access(), `"10.20.1.5/32"`, "the old keeper denies the whole address")
		assert.NotContains(s, s.access(), "denied_services")

		s.On("vm-1", func(m *sim.Machine) { m.PlaybookFails = false })
		s.AwaitReconciled(gate(), sim.Ref{Segment: "open-vpn-user-settings", Name: "staff"})
		assert.Contains(s, s.access(), `"denied_services":[{"protocol":"tcp","network":"10.20.1.5/32","ports":["22"]}]`)
		assert.NoError(s, s.connect(former))
		s.RequireIdle()
	})
}

func TestRekeyRevokesAtOnceOnAPausedServer(t *testing.T) {
	run(t, 1, func(s site) {
		s.create("ann")
		lost := s.profile("ann")
		s.Operate(gate(), "pause", nil)
		s.Call(http.MethodPost, s.Path(user("ann"))+"/rekey", nil, nil)
		time.Sleep(time.Second)
		assert.ErrorIs(s, s.connect(lost), simvpn.ErrRevoked)
		assert.Contains(s, s.Get(user("ann")).Status.Message, "which is paused")
		_, reply := s.Request(http.MethodPost, s.Path(user("ann"))+"/link", nil)
		assert.Contains(s, string(reply), "cannot have a link")

		s.Operate(gate(), "resume", nil)
		s.AwaitReconciled(user("ann"))
		assert.NoError(s, s.connect(s.profile("ann")))
		assert.ErrorIs(s, s.connect(lost), simvpn.ErrRevoked)
		s.RequireIdle()
	})
}

func TestNewServerWaitsForDpkgAndSaysSo(t *testing.T) {
	run(t, 1, func(s site) {
		s.Do(func() { s.vpn.DpkgLocked = true })
		s.applyServer("")
		time.Sleep(4 * time.Minute)
		assert.Equal(s, "waiting for dpkg's lock on vm-1 (10.20.1.11): /var/lib/dpkg/lock-frontend, "+
			"which process 7 (unattended-upgr) holds", s.Get(gate()).Status.Message)
		s.Do(func() { s.vpn.DpkgLocked = false })
		s.AwaitReconciled(gate())
	})
}

func TestHeldPackageFailsTheRefreshAndStaysAWarning(t *testing.T) {
	run(t, 1, func(s site) {
		s.create("ann")
		s.On("vm-1", func(m *sim.Machine) {
			s.vpn.Outdate(m, "libc6", "libssl3")
			s.vpn.HeldPackage = "libc6"
		})
		assert.Contains(s, s.AwaitCondition(gate(), openvpn.PackagesWaiting).Message, "libc6, libssl3")
		s.RequireIdle()

		events := len(s.Events(gate()))
		_, failure := s.TryOperation(gate(), "refresh", nil)
		assert.Contains(s, failure, "apt cannot upgrade libc6")
		s.AwaitReconciled(gate())
		assert.Equal(s, []string{"upgradePackages", "startOpenVPN", "startNginx"}, s.stepsSince(events))
		assert.True(s, strings.HasSuffix(s.AwaitCondition(gate(), openvpn.PackagesWaiting).Message, ": libc6"))
	})
}

func TestClockMattersOnlyForCodes(t *testing.T) {
	run(t, 1, func(s site) {
		s.Do(func() { s.vpn.ClockOffset = -time.Minute })
		s.create("ann")
		assert.Empty(s, s.Get(gate()).Status.Conditions)
		s.applyServer(", requireTotp: true")
		assert.Equal(s, condition.Warning, s.AwaitCondition(gate(), openvpn.ClockOff).Severity)
		s.AwaitReconciled(gate())
		assert.Contains(s, s.profile("ann"), "\nauth-user-pass\n")
		s.Do(func() { s.vpn.ClockOffset = 15 * time.Second })
		s.Await("the warning to go", func() bool { return len(s.Get(gate()).Status.Conditions) == 0 })
	})
}

func TestUserIsWarnedOfDevicesWithoutAnAddress(t *testing.T) {
	run(t, 1, func(s site) {
		s.applyServer(", tunnelCidr: 10.8.0.0/29")
		s.applyUser("ann", ", maxDevices: 6")
		assert.Contains(s, s.AwaitCondition(user("ann"), openvpn.TunnelFull).Message, "only 4 of its 6 devices")
		s.applyServer(", tunnelCidr: 10.8.0.0/28")
		s.Await("the warning to go", func() bool { return len(s.Get(user("ann")).Status.Conditions) == 0 })
	})
}

func TestPlanTellsWhatAChangeCostsTheUsers(t *testing.T) {
	settings := func(spec string) string {
		return fmt.Sprintf("- {kind: OpenVpnUserSettings, metadata: {name: staff}, spec: {%s}}", spec)
	}
	ann := func(spec string) string {
		return fmt.Sprintf("- {kind: OpenVpnUser, metadata: {name: ann}, spec: {openVpnId: gate, %s}}", spec)
	}
	const allowed, same = "allowedIpV4Cidrs: [10.20.1.0/24]", "openVpnSettingsIds: [staff]"
	run(t, 1, func(s site) {
		s.create("ann")
		for manifest, want := range map[string]string{
			server(", port: 1195"):                  `^this ends all sessions \(0 users connected now\); this outdates every`,
			server(", mtu: 1400"):                   "^this ends all sessions .*clients reconnect by themselves$",
			server(", publicHostname: vpn.example"): "^this changes every profile; the present ones work",
			server(", mtu: 1360"):                   "^$",
			server(", machineSelector: {a: b}"):     "^$",
			ann(same + ", disabled: true"):          "^this ends the user's sessions$",
			ann(same + ", maxDevices: 2"):           "^$",
			ann(""):                                 "^this changes routes, and so ends the user's sessions",
			settings("allowedDomains: [a.example]"): "^this changes routes, and so ends its users' sessions",

			settings(allowed + ", deniedDomains: [a.example]"):                             "^open connections",
			settings(allowed + ", allowedServices: [{address: 10.20.1.5, protocol: tcp}]"): "^$",
		} {
			assert.Regexp(s, want, strings.Join(s.Plan("%s", manifest).Warnings, "; "), manifest)
		}
		require.NoError(s, s.connect(s.profile("ann")))
	})
}

func TestUserIsWarnedOfRoutesThatCannotBeJoined(t *testing.T) {
	settings := func(name string, network, stride int) string {
		var ranges []string
		for n := range 800 {
			ranges = append(ranges, fmt.Sprintf("10.%d.%d.%d/32", network, n*stride/256, n*stride%256))
		}
		const manifest = "- {kind: OpenVpnUserSettings, metadata: {name: %s}, spec: {allowedIpV4Cidrs: [%s]}}\n"
		return fmt.Sprintf(manifest, name, strings.Join(ranges, ", "))
	}
	run(t, 1, func(s site) {
		s.create()
		s.Apply("%s%s%s", settings("a", 30, 2), settings("b", 31, 2),
			"- {kind: OpenVpnUser, metadata: {name: ann}, spec: {openVpnId: gate, openVpnSettingsIds: [a, b]}}")
		assert.Contains(s, s.AwaitCondition(user("ann"), openvpn.TooManyRoutes).Message, "1600 routes")
		s.Apply("%s", settings("b", 31, 1))
		s.Await("the warning to go", func() bool { return len(s.Get(user("ann")).Status.Conditions) == 0 })
	})
}
