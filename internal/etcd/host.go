package etcd

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/pki"
)

// These repeat roles/etcd/vars/main.yml and its templates.
const (
	clientPort    = 2379
	peerPort      = 2380
	unit          = "airlift-etcd.service"
	stateDir      = "/var/lib/airlift-etcd"
	dataDir       = stateDir + "/data"
	openFile      = stateDir + "/open.nft"
	bootstrapFile = "/run/airlift-agent/etcd-bootstrap.env"
	startedWith   = "/run/airlift-etcd/started-with"
	binary        = "/opt/airlift/current/etcd/bin/etcd"
	nft           = "/opt/airlift/current/nftables/bin/nft"
	gate          = "inet airlift_etcd_gate"
)

// probeScript prints a word for each fact that holds. Between fork and exec the
// main process is still systemd's, which must not pass for an outdated etcd.
const probeScript = `
for log in ` + dataDir + `/member/wal/*.wal; do [ ! -e "$log" ] || echo data; break; done
pid=$(systemctl show --value -p MainPID ` + unit + `)
if [ "$pid" != 0 ]; then
	echo running
	case $(readlink "/proc/$pid/exe") in
	'' | */systemd | */systemd-executor) ;;
	"$(readlink -f ` + binary + `)") sha256sum --status -c ` + startedWith + ` 2>/dev/null || echo stale ;;
	*) echo stale ;;
	esac
fi
if [ -e ` + openFile + ` ] && ! ` + nft + ` list table ` + gate + ` >/dev/null 2>&1; then echo open; fi
`

const (
	startScript   = "systemctl start " + unit + "\n"
	restartScript = "systemctl restart " + unit + "\n"
	journalScript = "journalctl --unit " + unit + " --lines 20 --output cat --no-pager\n"
)

// The file keeps the port open from now on. Its "add" makes it work whether or not the gate is there.
const openScript = `
rm -f ` + bootstrapFile + `
echo 'add table ` + gate + `; delete table ` + gate + `' | replace_file ` + openFile + `
` + nft + ` --file ` + openFile + `
`

func (m *memberState) readProbe(output string) {
	facts := map[string]bool{}
	for word := range strings.FieldsSeq(output) {
		facts[word] = true
	}
	m.hasData, m.running, m.stale, m.open = facts["data"], facts["running"], facts["stale"], facts["open"]
}

// bootstrapScript gives the unit its one-time permission to start on an empty
// directory. Instance ids and addresses are validated, and need no quoting.
func bootstrapScript(token string, members []*member) string {
	var peers []string
	for _, m := range members {
		peers = append(peers, m.id+"="+m.peerURL())
	}
	return fmt.Sprintf(`printf '%%s\n' ETCD_INITIAL_CLUSTER_STATE=new ETCD_INITIAL_CLUSTER_TOKEN=%s ETCD_INITIAL_CLUSTER=%s >%[3]s.new
mv %[3]s.new %[3]s
`, token, strings.Join(peers, ","), bootstrapFile) + startScript
}

func (m *member) peerURL() string { return "https://" + m.at(peerPort) }

func (m *member) at(port int) string { return net.JoinHostPort(m.address, strconv.Itoa(port)) }

// planRun describes a member's playbook run, and what its host must offer for it.
// Nothing about other members is an input, so that theirs changing touches no host.
func (c *cluster) planRun(m *member, vpc netip.Prefix) {
	issued := c.record.Members[m.id]
	m.run = agent.Run{
		Bundle:   c.Bundle,
		Layers:   []agent.LayerRef{{Name: component, Version: c.record.Version}},
		Content:  c.Content,
		Playbook: "etcd.yml",
		Vars: map[string]any{
			"airlift_private_address": m.address,
			"airlift_vpc_range":       vpc.String(),
			"etcd_name":               m.id,
			"etcd_ca_certificate":     c.record.Authority.Certificate,
			"etcd_peer_name":          peerName,
			"etcd_server_pem":         issued.Server.PEM(),
			"etcd_peer_pem":           issued.Peer.PEM(),
		},
		Report: func(e agent.Event) { c.report(m, string(e.Type), e.Message) },
	}
	m.needs = agent.Needs{
		Bundle:         c.Bundle,
		Address:        netip.MustParseAddr(m.address),
		Ports:          map[int]string{clientPort: unit, peerPort: unit},
		MaxClockOffset: pki.Backdate - time.Hour,
	}
	c.Addons.Extend(&m.run, &m.needs, c.spec.Addons)
}
