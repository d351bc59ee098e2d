package simvpn_test

import (
	"fmt"

	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/sim"
	"airlift.example/airlift/internal/sim/simvpn"
)

func gate() sim.Ref            { return sim.Ref{Segment: "open-vpn", Name: "gate"} }
func user(name string) sim.Ref { return sim.Ref{Segment: "open-vpn-user", Name: name} }

// site has the settings staff and, once create is called, the server gate.
type site struct {
	*sim.Site
	vpn *simvpn.Program
}

func inPool(base *sim.Site, machines int) site {
	s := site{Site: base, vpn: simvpn.Install(base.World)}
	s.Start(machines)
	s.Apply("- {kind: FloatingIp, metadata: {name: gate}, spec: {address: 203.0.113.10}}")
	s.applySettings("10.20.1.0/24")
	return s
}

func inCloud(base *sim.Site) site {
	s := site{Site: base, vpn: simvpn.Install(base.World)}
	s.StartWithCloud()
	s.Apply("- {kind: FloatingIp, metadata: {name: gate}, spec: {}}")
	s.applySettings("10.20.1.0/24")
	return s
}

func (s site) applySettings(allowed string) {
	s.Apply("- {kind: OpenVpnUserSettings, metadata: {name: staff}, spec: {allowedIpV4Cidrs: [%s]}}", allowed)
}

// server takes further fields of the spec, each after a comma, as applyUser does.
func server(more string) string {
	return fmt.Sprintf("- {kind: OpenVpn, metadata: {name: gate}, spec: {vpcSubnetId: app, floatingIpId: gate%s}}", more)
}

func (s site) applyServer(more string) { s.Apply("%s", server(more)) }

func (s site) applyUser(name, more string) {
	s.Apply("- {kind: OpenVpnUser, metadata: {name: %s}, spec: {openVpnId: gate, openVpnSettingsIds: [staff]%s}}",
		name, more)
}

func (s site) create(users ...string) {
	s.applyServer("")
	refs := []sim.Ref{gate()}
	for _, name := range users {
		s.applyUser(name, "")
		refs = append(refs, user(name))
	}
	s.AwaitReconciled(refs...)
}

type serverStatus struct {
	PrivateIPv4, PublicIPv4, Machine string
	Addons                           []string
}

func (s site) status() (status serverStatus) {
	s.Status(gate(), &status)
	return status
}

func (s site) profile(name string) string {
	var status struct{ Config string }
	s.Status(user(name), &status)
	return status.Config
}

// connect goes where the floating IP leads. In the pool the operator routes that to the Machine of the status.
func (s site) connect(profile string) (err error) {
	status := s.status()
	s.Do(func() {
		m := s.MachineAt(status.PrivateIPv4)
		if s.Cloud != nil {
			m = s.Cloud.Routes[status.PublicIPv4]
		}
		err = s.vpn.Connect(m, profile)
	})
	return err
}

// change is UnderFaults for work after which the server must be Reconciled.
func (s site) change(work func()) {
	s.UnderFaults(func() {
		work()
		s.AwaitReconciled(gate())
	})
	s.AwaitReconciled(gate())
}

// replace does not ask twice. The move goes on even if faults have lasted long enough to fail its request.
func (s site) replace() {
	former := s.status().PrivateIPv4
	_, failure := s.TryOperation(gate(), "replace", nil)
	if s.Fault == sim.NoFault {
		require.Empty(s, failure)
	}
	s.Await("the move", func() bool { return s.status().PrivateIPv4 != former })
}

func (s site) deleteAll(users ...string) {
	s.Do(func() { s.vpn.Deleting = true })
	s.UnderFaults(func() {
		for _, name := range users {
			s.Delete(user(name))
		}
		s.Delete(gate())
	})
	s.RequireBare()
}

// rekey waits for the new key even if faults have lasted long enough to fail its request.
func (s site) rekey(name string) {
	former := s.profile(name)
	_, failure := s.TryOperation(user(name), "rekey", nil)
	if s.Fault == sim.NoFault {
		require.Empty(s, failure)
	}
	s.Await("the new key", func() bool { return s.profile(name) != former && s.Get(user(name)).Reconciled() })
}

func (s site) upgradePackages() {
	s.On(s.status().Machine, func(m *sim.Machine) { s.vpn.Outdate(m, "libssl3") })
	_, failure := s.TryOperation(gate(), "refresh", nil)
	if s.Fault == sim.NoFault {
		require.Empty(s, failure)
	}
}
