package test

import (
	"flag"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

var emulatedRun = flag.Bool("emulated", false, "also run the tests on VMs under QEMU")

// emulatedPatience is for a processor that is some twenty times slower.
const emulatedPatience = 20 * time.Minute

// emulatedSite has one VM, and a way to run scripts there as its operator.
type emulatedSite struct {
	*site
	host *lab.Host
}

func newEmulatedSite(t *testing.T, e lab.Emulation, packages ...string) emulatedSite {
	if !*emulatedRun {
		t.Skip("`make test-emulated` runs this")
	}
	t.Parallel()
	s := newSite(t)
	spec := publicVM(1, true)
	spec.Packages = packages
	host, err := s.Add(s.ctx, spec)
	require.NoError(t, err)
	require.NoError(t, host.Emulate(s.ctx, e))
	s.serveEcho(t, s.Router(""), allowedTarget)
	return emulatedSite{s, host}
}

func (s emulatedSite) run(t *testing.T, script string) string {
	t.Helper()
	output, err := s.connect(t, s.host, "root").Query(s.ctx, script)
	require.NoError(t, err, output)
	return strings.TrimSpace(output)
}

func (s emulatedSite) awaitSlowly(t *testing.T, kind, name string) {
	t.Helper()
	var status objectStatus
	require.Eventually(t, func() bool {
		status = s.get(t, kind, name).Status
		return status.State == reconciled || status.State == unableToReconcile
	}, emulatedPatience, 5*time.Second)
	require.Equal(t, reconciled, status.State, status.Message)
}

func (s emulatedSite) runVPN(t *testing.T) {
	manifest := gateAt(s.host) + vpnSettings("staff", "allowedIpV4Cidrs: [10.20.1.0/24]") +
		vpnUser("one", "openVpnSettingsIds: [staff]")
	s.submit(t, manifest)
	s.awaitSlowly(t, "open-vpn", "gate")
	s.awaitSlowly(t, "open-vpn-user", "one")
	l := s.logOn(t, "one")
	l.flow(t, allowedTarget)
	l.hangUp()
	_, err := s.try(manifest, airliftPath, "delete", "-f", "-", "--wait")
	require.NoError(t, err)
}

func (s emulatedSite) runCluster(t *testing.T) {
	s.submit(t, kv("a"))
	s.awaitSlowly(t, "etcd", "kv")
	s.requireServing(t, 1)
	s.airlift(t, "delete", "etcd", "kv", "--yes", "--wait")
}

func TestEmulatedArm64(t *testing.T) {
	s := newEmulatedSite(t, lab.Emulation{Architecture: "arm64"})
	s.serve(t, "--resync=1m", "--bundle", "../dist/release-arm64/bundle.tar")
	s.register(t, s.host)
	assert.Regexp(t, `arm64 .* fit for Etcd, fit for OpenVpn`, s.airlift(t, "check"))
	runStages(t, []stage{{"a cluster", s.runCluster}, {"a VPN server", s.runVPN}})
}

func TestEmulatedFapolicyd(t *testing.T) {
	s := newEmulatedSite(t, lab.Emulation{Architecture: "amd64"}, "fapolicyd")
	// The default rules let root run anything.
	const awaitEnforcement = `timeout 170 setpriv --reuid=nobody sh -c 'while /srv/untrusted; do sleep 1; done'`
	// These rules are RHEL's defaults. Debian's package lacks the program that joins them.
	s.run(t, `mkdir -p /etc/fapolicyd/rules.d; cd /usr/share/fapolicyd/sample-rules
		cp 10-* 2[01]-* 30-* 4[012]-* 7[02]-* 9[05]-* /etc/fapolicyd/rules.d
		printf '%s\n' '#!/bin/sh' 'cd /etc/fapolicyd; cat rules.d/* >compiled.rules' >/usr/sbin/fagenrules
		chmod +x /usr/sbin/fagenrules
		sed -i 's/^permissive.*/permissive = 0/' /etc/fapolicyd/fapolicyd.conf
		systemctl restart fapolicyd || { journalctl -u fapolicyd; ls -lR /etc/fapolicyd; exit 1; }
		cp /usr/bin/true /srv/untrusted; `+awaitEnforcement)
	s.serve(t, "--resync=1m")
	s.register(t)
	refusal := s.tryApply(machineManifest(s.host))
	require.ErrorContains(t, refusal, "fapolicyd would block the programs in /opt/airlift")

	rules := strings.Join(regexp.MustCompile(`'allow [^']+'`).FindAllString(refusal.Error(), 3), " ")
	s.run(t, fmt.Sprintf(`printf '%%s\n' %s >/etc/fapolicyd/rules.d/15-airlift.rules; systemctl restart fapolicyd
		%s`, rules, awaitEnforcement))
	assert.Contains(t, s.airlift(t, "check"), "fit for Etcd")
	s.await(t, "machine", "vm-1", reconciled, "")
	s.runCluster(t)
}

func TestEmulatedSELinux(t *testing.T) {
	s := newEmulatedSite(t, lab.Emulation{
		Architecture:  "amd64",
		KernelOptions: "security=selinux enforcing=1",
		SetUp: `rm -f "$root/.autorelabel"
			chroot "$root" setfiles -F -m /etc/selinux/default/contexts/files/file_contexts /`,
	}, "selinux-policy-default", "policycoreutils", "selinux-utils")
	require.Equal(t, "Enforcing", s.run(t, "getenforce"))
	s.serve(t, "--resync=1m")
	s.register(t, s.host)
	defer func() {
		if t.Failed() {
			t.Log(s.run(t, "journalctl --no-pager | grep -i 'avc\\|airlift' | tail -n 40"))
		}
	}()
	s.runCluster(t)
}
