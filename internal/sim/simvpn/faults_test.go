package simvpn_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/kinds/openvpn"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/sim"
	"airlift.example/airlift/internal/sim/contract"
	"airlift.example/airlift/internal/sim/simvpn"
)

func run(t *testing.T, machines int, history func(site)) {
	sim.Run(t, func(base *sim.Site) { history(inPool(base, machines)) })
}

// begun returns the steps that a resource has begun.
func begun(events []resource.Event) (names, texts []string) {
	for _, e := range events {
		if e.Type == resource.EventStep && e.Host == "" {
			names = append(names, e.Step)
			texts = append(texts, e.Message)
		}
	}
	return names, texts
}

func TestPlanForetellsTheStepsThatARealHostTakes(t *testing.T) {
	run(t, 1, func(s site) {
		s.AwaitReconciled(sim.Ref{Segment: "floating-ip", Name: "gate"})
		plan := s.Plan("%s", server(""))
		assert.Equal(s, "vm-1", plan.Claims[0].Machine)
		s.On("vm-1", func(m *sim.Machine) { assert.False(s, m.Marked()) })

		s.create()
		names, texts := begun(s.Events(gate()))
		assert.Equal(s, contract.StepsOfANewVPN(), names)
		assert.Equal(s, plan.Steps, texts[1:], "the plan lists the claim apart")

		assert.Empty(s, s.Plan("%s", server("")).Steps)
		assert.Equal(s, []string{"preparing vm-1 (10.20.1.11)"}, s.Plan("%s", server(", port: 1195")).Steps)
		s.Apply("- {kind: FloatingIp, metadata: {name: second}, spec: {address: 203.0.113.11}}")
		second := s.Plan("- {kind: OpenVpn, metadata: {name: b}, spec: {vpcSubnetId: app, floatingIpId: second}}")
		assert.Contains(s, second.Obstacle, "1 needed, 0 free")
		s.RequireIdle()
	})
}

func TestFaultIsAConditionUntilItIsGone(t *testing.T) {
	run(t, 1, func(s site) {
		s.create("ann")
		s.On("vm-1", func(m *sim.Machine) { m.Cut(time.Hour) })
		first := s.AwaitCondition(gate(), condition.Unreachable)
		assert.Equal(s, "vm-1", first.Host)
		assert.Equal(s, condition.Fault, first.Severity)

		time.Sleep(5 * time.Minute)
		assert.Equal(s, resource.UnableToReconcile, s.Get(gate()).Status.State)
		assert.Equal(s, first.Since, s.AwaitCondition(gate(), condition.Unreachable).Since)
		s.applyUser("bob", "")
		s.AwaitCondition(user("bob"), openvpn.ServerFailing)

		s.On("vm-1", func(m *sim.Machine) { m.Cut(0) })
		s.AwaitReconciled(gate(), user("bob"))
		assert.Empty(s, s.Get(gate()).Status.Conditions)
	})
}

func TestUnitThatDoesNotStartComesWithItsJournal(t *testing.T) {
	run(t, 1, func(s site) {
		s.create()
		s.On("vm-1", func(m *sim.Machine) {
			s.vpn.BrokenUnit = "airlift-openvpn"
			s.vpn.Stop(m, "airlift-openvpn")
		})
		assert.Equal(s, "`airlift describe` has its journal", s.AwaitCondition(gate(), condition.Unhealthy).Remedy)
		events := s.Events(gate())
		journal := events[len(events)-2]
		assert.Equal(s, "startOpenVPN", journal.Step)
		assert.Contains(s, journal.Output, "airlift-openvpn")

		s.Do(func() { s.vpn.BrokenUnit = "" })
		s.AwaitReconciled(gate())
	})
}

func TestAccessIsTakenAwayWhateverElseIsWrong(t *testing.T) {
	for name, obstacle := range map[string]func(site){
		"paused": func(s site) { s.Operate(gate(), "pause", nil) },
		"the playbook fails": func(s site) {
			s.On("vm-1", func(m *sim.Machine) {
				m.Drift = []string{"file server.conf was changed"}
				m.PlaybookFails = true
			})
			s.AwaitCondition(gate(), condition.PlaybookFailed)
		},
		"its successor does not work": func(s site) {
			s.On("vm-2", func(m *sim.Machine) { m.PlaybookFails = true })
			_, failure := s.TryOperation(gate(), "replace", nil)
			assert.Contains(s, failure, "vm-1 (10.20.1.11) serves until its successor works")
		},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, 2, func(s site) {
				s.create("ann", "bob")
				ann, bob := s.profile("ann"), s.profile("bob")
				obstacle(s)
				s.Delete(user("bob"))
				assert.ErrorIs(s, s.connect(bob), simvpn.ErrRevoked)
				assert.NoError(s, s.connect(ann))
			})
		})
	}
}

func TestPausedServerIsDeletedOnlyOnceResumed(t *testing.T) {
	run(t, 1, func(s site) {
		s.create()
		s.Operate(gate(), "pause", nil)
		path := s.Path(gate())
		s.Call(http.MethodDelete, path, nil, nil)
		s.RequireIdle()
		assert.Contains(s, s.Get(gate()).Status.Message, "paused before removing the server")

		s.Do(func() { s.vpn.Deleting = true })
		s.Call(http.MethodPost, path+"/resume", nil, nil)
		s.RequireBare()
	})
}

func TestSuccessorThatTurnsOutUnfitIsGivenBack(t *testing.T) {
	run(t, 3, func(s site) {
		s.create("ann")
		// The pool does not know of this yet.
		s.On("vm-2", func(m *sim.Machine) { m.Existing = "/etc/openvpn/server.conf\n" })
		s.Operate(gate(), "replace", nil)
		assert.Equal(s, "vm-3", s.status().Machine)
		s.On("vm-2", func(m *sim.Machine) { assert.False(s, m.Marked()) })

		time.Sleep(2 * sim.Resync)
		s.On("vm-1", func(m *sim.Machine) { m.Unfit = "tar is missing" })
		_, failure := s.TryOperation(gate(), "replace", nil)
		assert.Contains(s, failure, "the server stays on vm-3 (10.20.1.13), since no other Machine is fit")
		s.AwaitReconciled(gate())
		assert.Equal(s, "vm-3", s.status().Machine)
		assert.NoError(s, s.connect(s.profile("ann")))
	})
}

func TestUserWithoutAnAddressWaitsForAWiderRange(t *testing.T) {
	run(t, 1, func(s site) {
		s.applyServer(", tunnelCidr: 10.8.0.0/29")
		for _, name := range []string{"a", "b", "c", "d"} {
			s.applyUser(name, "")
			s.AwaitReconciled(user(name))
		}
		s.applyUser("e", "")
		assert.Equal(s, "widen it, or delete a user", s.AwaitCondition(user("e"), openvpn.TunnelFull).Remedy)
		s.applyServer(", tunnelCidr: 10.8.0.0/28")
		s.AwaitReconciled(gate(), user("e"))
		assert.NoError(s, s.connect(s.profile("e")))
	})
}

func TestTunnelThatWouldHideTheDaemonIsRefused(t *testing.T) {
	sim.Run(t, func(base *sim.Site) {
		s := inPool(base, 2)
		s.Do(func() { s.vpn.LoginSource = "10.213.0.7" })
		s.applyServer("")
		assert.Equal(s, "choose another tunnelCidr", s.AwaitCondition(gate(), condition.PreflightFailed).Remedy)
		assert.Equal(s, "vm-1", s.status().Machine, "another host would be no better")
		s.RequireBare()
	})
}

func TestLinkIsOnlyForAnActiveUser(t *testing.T) {
	run(t, 1, func(s site) {
		s.create("ann")
		var link struct{ URL, PublicKey string }
		s.Call(http.MethodPost, s.Path(user("ann"))+"/link", map[string]string{"ttl": "1m"}, &link)
		assert.Regexp(s, `^https://203\.0\.113\.10/\w{26}/60-\w+\.ovpn$`, link.URL)
		assert.Contains(s, link.PublicKey, "sha256//")

		profile := s.profile("ann")
		s.applyUser("ann", ", expiresAt: '"+time.Now().Add(time.Minute).UTC().Format(time.RFC3339)+"'")
		s.AwaitReconciled(user("ann"))
		require.NoError(s, s.connect(profile))
		time.Sleep(time.Minute + 2*sim.Resync)
		assert.ErrorIs(s, s.connect(profile), simvpn.ErrNotAdmitted)
		status, reply := s.Request(http.MethodPost, s.Path(user("ann"))+"/link", nil)
		assert.Equal(s, http.StatusUnprocessableEntity, status)
		assert.Contains(s, string(reply), "its access is not active")
	})
}
