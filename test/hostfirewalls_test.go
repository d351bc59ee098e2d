package test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

const (
	// This address of the hub stands for a neighbour that each firewall shuts out by name.
	bannedNeighbour = "10.20.1.66"

	firewalldRules = "firewall-cmd --list-all-zones; firewall-cmd --permanent --list-all-zones"

	jumpingRules = `table inet own {
	chain refuse {
		counter
		drop
	}
	chain flood {
		limit rate 1000/second return
		drop
	}
	chain services {
		tcp dport 22 accept
		jump refuse
	}
	chain input {
		type filter hook input priority filter; policy accept;
		ct state vmap { established : accept, related : accept, invalid : drop }
		tcp flags syn jump flood
		ip saddr 10.20.1.66 jump refuse
		iifname vmap { "lo" : accept, "eth0" : jump services }
	}
}
`
	plainIptables = `iptables -N services; iptables -A services -p tcp --dport 22 -j ACCEPT; iptables -A services -j REJECT
		iptables -A INPUT -i lo -j ACCEPT; iptables -A INPUT -m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT
		iptables -A INPUT -s 10.20.1.66 -j DROP; iptables -A INPUT -m conntrack --ctstate NEW -j services
		netfilter-persistent save`
)

// withFirewalld stands in for RHEL's kin.
func withFirewalld(spec lab.HostSpec) lab.HostSpec {
	spec.Suite = "trixie"
	spec.Packages = []string{"firewalld", "netbase"}
	return spec
}

func withIptables(spec lab.HostSpec) lab.HostSpec {
	spec.Packages = []string{"iptables", "iptables-persistent"}
	return spec
}

func (s *site) acceptsFromBanned(address string) bool {
	// curl ends with 7 or 28 if it cannot connect.
	const script = `curl -s --noproxy '*' --connect-timeout 2 --interface ` + bannedNeighbour + ` "http://$1" >/dev/null
		case $? in 7 | 28) exit 1 ;; esac`
	_, err := s.try("", "sh", "-c", script, "sh", address)
	return err == nil
}

func TestOneClusterBehindThreeFirewalls(t *testing.T) {
	requireLong(t)
	t.Parallel()
	s := newSite(t)
	hosts := s.boot(t, withFirewalld(vm(1)), withIptables(vm(2)), vm(3))
	firewalld, iptables, nftables := hosts[0], hosts[1], hosts[2]
	s.at(t, s.Router(""), "ip address add "+bannedNeighbour+"/32 dev lo")
	s.sh(t, firewalld, `firewall-cmd --permanent --zone=drop --add-source=`+bannedNeighbour+`; firewall-cmd --reload
		firewall-cmd --add-port=7777/tcp`)
	s.sh(t, iptables, plainIptables)
	require.NoError(t, nftables.LoadRules(s.ctx, jumpingRules))
	s.serve(t)
	s.register(t, hosts...)
	rules := func(t require.TestingT) []string {
		ruleset, err := nftables.Ruleset(s.ctx)
		require.NoError(t, err)
		counters := regexp.MustCompile(`packets \d+ bytes \d+`)
		return []string{
			s.sh(t, firewalld, firewalldRules),
			s.sh(t, iptables, "iptables -S"),
			counters.ReplaceAllString(ruleset, ""),
		}
	}
	before := rules(t)
	assertOpen := func(t *testing.T, hosts ...*lab.Host) {
		for _, host := range hosts {
			eventually(t, func(c *assert.CollectT) { assert.True(c, s.accepts(s.Dial, host, 9100), host.Name) })
			assert.False(t, s.acceptsFromBanned(host.IP()+":9100"), host.Name)
			assert.False(t, s.accepts(s.Outside().Dial, host, 9100), host.Name)
		}
	}

	runStages(t, []stage{
		{"each lets the VPC in, and keeps its own denials", func(t *testing.T) {
			require.NoError(t, s.tryApply(kv("abc", withExporter)))
			s.requireServing(t, 3)
			assert.Empty(t, s.get(t, "etcd", "kv").Status.Warnings)
			assertOpen(t, hosts...)
			assert.Contains(t, s.sh(t, firewalld, "firewall-cmd --list-ports"), "7777/tcp", "a reload would drop it")
			s.sh(t, nftables, hostNft+" insert rule inet own input ip saddr "+bannedNeighbour+" accept")
			assert.True(t, s.acceptsFromBanned(nftables.IP()+":9100"), "the neighbour's tries do arrive")
		}},
		{"the openings last over a reload", func(t *testing.T) {
			s.kill(t)
			s.sh(t, firewalld, "firewall-cmd --reload")
			s.sh(t, iptables, "netfilter-persistent reload")
			require.NoError(t, nftables.LoadRules(s.ctx, "flush ruleset\n"+jumpingRules))
			assertOpen(t, hosts...)
		}},
		{"and over a boot, here into the legacy back end of iptables", func(t *testing.T) {
			s.sh(t, iptables, "update-alternatives --set iptables /usr/sbin/iptables-legacy")
			s.each(t, hosts[:2], (*lab.Host).Stop)
			s.each(t, hosts[:2], (*lab.Host).Start)
			assertOpen(t, hosts[:2]...)
			assert.Contains(t, s.sh(t, iptables, "iptables-legacy -S"), "managed-by-airlift")
			s.serve(t)
			s.await(t, "etcd", "kv", reconciled, "")
		}},
		{"a delete removes them, even while firewalld is stopped", func(t *testing.T) {
			s.sh(t, firewalld, "systemctl stop firewalld")
			s.airlift(t, "delete", "etcd", "kv", "--yes", "--wait")
			s.sh(t, firewalld, "systemctl start firewalld; firewall-cmd --add-port=7777/tcp")
			assert.Equal(t, before, rules(t))
		}},
	})
}

func TestClosedPortIsSeenFromOutside(t *testing.T) {
	requireLong(t)
	t.Parallel()
	s := newSite(t)
	host := s.boot(t, publicVM(1, false))[0]
	const closing = `table inet own {
		chain input {
			type filter hook input priority filter; iif lo accept; tcp dport 2379 drop; udp dport 1194 drop;
		}
	}
	`
	require.NoError(t, host.LoadRules(s.ctx, closing))
	s.serve(t, often)
	s.register(t, host)

	require.NoError(t, s.tryApply(kv("a")))
	assert.Contains(t, s.awaitCondition(t, "NotCheckedFromOutside"), "cannot be reached from the daemon's machine")
	s.addSpares(t, vm(2))
	s.airlift(t, "check", "vm-1")
	s.await(
		t,
		"etcd",
		"kv",
		unableToReconcile,
		"port 2379/tcp works on the host itself, but cannot be reached from 10.20.1.12",
	)
	// From here on only the neighbour gets through.
	const neighbourAlone = "insert rule inet own input ip saddr 10.20.1.12 accept\n"
	require.NoError(t, host.LoadRules(s.ctx, neighbourAlone))
	assert.Empty(t, s.await(t, "etcd", "kv", reconciled, "").Status.Warnings)
	s.airlift(t, "delete", "etcd", "kv", "--yes", "--wait")

	require.NoError(t, host.LoadRules(s.ctx, "flush ruleset\n"+closing))
	assert.ErrorContains(t, s.tryApply(gateAt(host)), "port 1194/udp works on the host itself, but cannot be reached")
	require.NoError(t, host.LoadRules(s.ctx, neighbourAlone))
	assert.Empty(t, s.await(t, "open-vpn", "gate", reconciled, "").Status.Warnings)
}
