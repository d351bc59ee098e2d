package etcd

import (
	"errors"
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
	splitHTTPPort = 2381
	unit          = "airlift-etcd.service"
	stateDir      = "/var/lib/airlift-etcd"
	dataDir       = stateDir + "/data"
	memberIDFile  = dataDir + "/joined-as"
	serverPEM     = "/etc/airlift-etcd/server.pem"
	openFile      = stateDir + "/open.nft"
	bootstrapFile = "/run/airlift-agent/etcd-bootstrap.env"
	startedWith   = "/run/airlift-etcd/started-with"
	binary        = "/opt/airlift/current/etcd/bin/etcd"
	nft           = "/opt/airlift/current/nftables/bin/nft"
	gate          = "inet airlift_etcd_gate"
)

// probeScript prints a line for each fact that holds. Between fork and exec the
// main process is still systemd's, which must not pass for an outdated etcd.
const probeScript = `
for log in ` + dataDir + `/member/wal/*.wal; do
	if [ -e "$log" ]; then
		echo data
		break
	fi
	case $(systemctl is-system-running) in initializing | starting | stopping) echo booting ;; esac
	for needed in $(systemctl show --value -p Requires ` + unit + `); do
		case $needed in *.mount) systemctl is-active --quiet -- "$needed" || echo "unmounted $needed" ;; esac
	done
done
[ ! -e ` + serverPEM + ` ] || echo "certificate $(sha256sum <` + serverPEM + `)"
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

// probe holds the lines of probeScript: by their first word, the second.
type probe map[string]string

func parseProbe(output string) probe {
	facts := probe{}
	for line := range strings.Lines(output) {
		if words := strings.Fields(line); len(words) > 0 {
			facts[words[0]] = words[min(1, len(words)-1)]
		}
	}
	return facts
}

// readProbe fails if data that seems to be gone may only be late.
func (m *member) readProbe(facts probe) error {
	m.hasData, m.running, m.stale, m.open = facts["data"] != "", facts["running"] != "", facts["stale"] != "", facts["open"] != ""
	switch {
	case m.hasData || !m.Admitted:
		return nil
	case facts["unmounted"] != "":
		return fmt.Errorf("the disk of %s is not mounted; start %s", dataDir, facts["unmounted"])
	case facts["booting"] != "":
		return errors.New("the host is booting or shutting down, and shows no data yet")
	}
	return nil
}

// permitScript gives the unit its one-time permission to start on an empty directory,
// and starts it. Instance ids and addresses are validated, and need no quoting.
func permitScript(state, token string, peers []string) string {
	return fmt.Sprintf(`printf '%%s\n' ETCD_INITIAL_CLUSTER_STATE=%s ETCD_INITIAL_CLUSTER_TOKEN=%s ETCD_INITIAL_CLUSTER=%s >%[4]s.new
mv %[4]s.new %[4]s
`, state, token, strings.Join(peers, ","), bootstrapFile) + startScript
}

func (c *cluster) bootstrapScript() string {
	var founders []string
	for _, m := range c.members {
		if m.Admitted {
			founders = append(founders, m.id+"="+m.peerURL())
		}
	}
	return permitScript("new", c.record.Token, founders)
}

// launchScript can be repeated. At its first run for a member id it sets aside the data of a
// former member, and closes the gate: a joiner asks for no login until it has replayed the log.
func (c *cluster) launchScript(joiner *member) string {
	peers := []string{joiner.id + "=" + joiner.peerURL()}
	for _, m := range c.members {
		// The others' names need only differ, and a replaced member has the joiner's own.
		if m != joiner && m.standing != outside {
			peers = append(peers, fmt.Sprintf("_%x=%s", m.memberID, m.peerURL()))
		}
	}
	return fmt.Sprintf(`if [ "$(cat %[1]s 2>/dev/null)" != %[2]x ]; then
	systemctl stop %[3]s
	rm -f %[4]s
	if [ -e %[5]s/member ]; then
		rm -rf %[5]s/member.removed
		mv %[5]s/member %[5]s/member.removed
	fi
	echo %[2]x | replace_file %[1]s
fi
`, memberIDFile, joiner.memberID, unit, openFile, dataDir) + permitScript("existing", c.record.Token, peers)
}

// httpPort serves what needs no login, so a public cluster keeps it off the client port.
func (c *cluster) httpPort() int {
	if c.spec.CreatePublicIPv4 {
		return splitHTTPPort
	}
	return clientPort
}

func (m *member) peerURL() string { return "https://" + m.at(peerPort) }

func (m *member) at(port int) string { return net.JoinHostPort(m.address, strconv.Itoa(port)) }

// planRun describes a member's playbook run, and what its host must offer for it.
// Nothing about other members is an input, so that theirs changing touches no host.
func (c *cluster) planRun(m *member) {
	issued := c.record.Seats[m.key]
	m.run = agent.Run{
		Bundle:   c.Bundle,
		Layers:   []agent.LayerRef{{Name: component, Version: c.record.Version}},
		Content:  c.Content,
		Playbook: "etcd.yml",
		Vars: map[string]any{
			"airlift_private_address": m.address,
			"airlift_vpc_range":       c.vpc.String(),
			"etcd_public":             c.spec.CreatePublicIPv4,
			"etcd_public_address":     m.publicAddress,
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
	m.needs.Ports[c.httpPort()] = unit
	c.Addons.Extend(&m.run, &m.needs, c.spec.Addons)
}
