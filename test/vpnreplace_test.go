package test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

// These are stages of TestVpnOnOtherHosts, whose server is on vm-2, with vm-1 as the only other Machine.

func (s *site) replaceIsRefused(t *testing.T, serving *lab.Host) {
	pid := s.pid(t, serving, vpnUnit)
	_, err := s.try("", airliftPath, "vpn", "replace", "gate")
	assert.Regexp(t, `has nowhere to go: .*vm-1 \(10.20.1.11\): apt cannot install`, err)
	assert.Equal(t, pid, s.pid(t, serving, vpnUnit))
}

// replaceIsCalledOff takes a port that only this server's spec needs, so that the successor's status calls it fit.
func (s *site) replaceIsCalledOff(t *testing.T, serving, successor *lab.Host) {
	s.sh(t, successor, `dpkg --purge libpython3.11-minimal
		systemd-run --quiet --unit=squatter --socket-property=ListenStream=8443 /bin/true`)
	s.airlift(t, "check", "vm-1")
	pid := s.pid(t, serving, vpnUnit)
	before := s.footprint(t, successor)

	_, err := s.try("", airliftPath, "vpn", "replace", "gate", "--wait")
	assert.Regexp(t, `the server stays on vm-2 .*vm-1 \(10.20.1.11\): port 8443 is in use`, err)
	eventually(t, func(c *assert.CollectT) { assert.Empty(c, s.get(c, "machine", "vm-1").Status.ClaimedBy) })
	assert.Equal(t, "vm-2", s.await(t, "open-vpn", "gate", reconciled, "").Status.Machine)
	assert.Equal(t, pid, s.pid(t, serving, vpnUnit))
	s.assertFootprint(t, successor, before)
	s.sh(t, successor, "systemctl stop squatter.socket")
}

func (s *site) replaceOutlastsFaults(t *testing.T, serving, successor *lab.Host) {
	s.sh(t, successor, "mv /usr/bin/apt-get /root; cp /bin/false /usr/bin/apt-get")
	pid := s.pid(t, serving, vpnUnit)
	profile := s.airlift(t, "vpn", "profile", "one")

	_, err := s.try("", airliftPath, "vpn", "replace", "gate", "--wait")
	require.ErrorContains(t, err, "vm-2 (10.20.1.12) serves until its successor works")
	status := s.get(t, "open-vpn", "gate").Status
	assert.Equal(t, "vm-2", status.Machine)
	assert.True(t, status.Serving)

	// What is stored now, a retired claim and its successor, is all that any version stores of a replace.
	s.kill(t)
	s.serve(t, "--resync", "5s")
	leaver := "/var/lib/airlift-openvpn/keeper/clients/" + s.get(t, "open-vpn-user", "five").key()
	s.sh(t, serving, "test -e "+leaver)
	s.airlift(t, "delete", "open-vpn-user", "five", "--wait")
	s.sh(t, serving, "test ! -e "+leaver)
	assert.Contains(t, s.airlift(t, "vpn", "link", "one"), ":8443/")
	assert.Equal(t, pid, s.pid(t, serving, vpnUnit))

	s.sh(t, successor, "mv /root/apt-get /usr/bin")
	status = s.await(t, "open-vpn", "gate", reconciled, "").Status
	assert.Equal(t, "vm-1", status.Machine)
	assert.True(t, status.Serving)
	assert.Equal(t, "0", s.pid(t, serving, vpnUnit))
	assert.Empty(t, s.get(t, "machine", "vm-2").Status.ClaimedBy)
	assert.Equal(t, profile, s.airlift(t, "vpn", "profile", "one"))
}
