package etcd

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/kinds/openvpn"
)

// These repeat roles/etcd/vars/main.yml and its templates.
const (
	clientPort     = 2379
	peerPort       = 2380
	metricsPort    = 2381
	splitHTTPPort  = 2382
	unit           = "airlift-etcd.service"
	account        = "airlift-etcd"
	configDir      = "/etc/airlift-etcd"
	stateDir       = "/var/lib/airlift-etcd"
	defaultDataDir = stateDir + "/data"
	identityFile   = stateDir + "/member-id"
	peersFile      = stateDir + "/peers"
	openFile       = stateDir + "/open.nft"
	bootstrapFile  = "/run/airlift-agent/etcd-bootstrap.env"
	binary         = "/opt/airlift/current/etcd/bin/etcd"
	nft            = "/opt/airlift/current/nftables/bin/nft"
	gate           = "inet airlift_etcd_gate"
)

const (
	startScript   = "systemctl start " + unit + "\n"
	restartScript = "systemctl restart " + unit + "\n"
)

func journalOf(name string) string {
	return "journalctl --unit " + name + " --lines 20 --output cat --no-pager\n"
}

// The file keeps the port open from now on. Its "add" makes it work whether or not the gate is there.
const openScript = `
rm -f ` + bootstrapFile + `
echo 'add table ` + gate + `; delete table ` + gate + `' | replace_file ` + openFile + `
` + nft + ` --file ` + openFile + `
`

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
	return fmt.Sprintf("if [ \"$(cat %[1]s 2>/dev/null)\" != %[2]x ]; then\n%[3]secho %[2]x | replace_file %[1]s\nfi\n",
		c.dataDir()+"/joined-as", joiner.memberID, c.setAsideScript("member.removed")) + permitScript("existing", c.record.Token, peers)
}

// setAsideScript leaves the host with no member that could start. etcd is killed if it
// cannot end in good order, as one without a quorum cannot; its log is safe either way.
func (c *cluster) setAsideScript(name string) string {
	return fmt.Sprintf(`timeout 2 systemctl stop %[1]s || { systemctl kill --signal=KILL %[1]s; systemctl stop %[1]s; } || true
[ "$(systemctl show --value -p MainPID %[1]s)" = 0 ]
rm -f %[2]s %[3]s
if [ -e %[4]s/member ]; then
	rm -rf %[4]s/%[5]s
	mv %[4]s/member %[4]s/%[5]s
fi
`, unit, openFile, identityFile, c.dataDir(), name)
}

func (c *cluster) peersScript(own *member) string {
	var addresses []string
	for _, m := range c.members {
		if m != own && m.Admitted {
			addresses = append(addresses, m.address)
		}
	}
	return fmt.Sprintf("echo %s | replace_file %s\n", strings.Join(addresses, " "), peersFile)
}

// httpPort serves what needs no login, so it is not the client port where other networks reach that.
func (c *cluster) httpPort() int {
	if c.spec.CreatePublicIPv4 || c.usesPassword() && len(c.spec.AllowedClientCIDRs) > 0 {
		return splitHTTPPort
	}
	return clientPort
}

// outsiders are the sources beside the VPC that may reach the client port.
func (c *cluster) outsiders(m *member) []string {
	if len(c.spec.AllowedClientCIDRs) == 0 && m.publicAddress != "" {
		return []string{"0.0.0.0/0"}
	}
	return append([]string{}, c.spec.AllowedClientCIDRs...)
}

func (m *member) peerURL() string { return "https://" + m.at(peerPort) }

func (m *member) at(port int) string { return net.JoinHostPort(m.address, strconv.Itoa(port)) }

// planRun describes a member's playbook run, and what its host must offer for it.
// Nothing about other members is an input, so that theirs changing touches no host.
func (c *cluster) planRun(m *member) {
	issued := c.record.Seats[m.key]
	m.run = agent.Run{
		Bundle:   c.Bundle,
		Layers:   []agent.LayerRef{{Name: component, Version: issued.Version}},
		Content:  c.Content,
		Playbook: "etcd.yml",
		Vars: map[string]any{
			"airlift_private_address":  m.address,
			"airlift_vpc_range":        c.vpc.String(),
			"etcd_public":              c.spec.CreatePublicIPv4,
			"etcd_public_address":      m.publicAddress,
			"etcd_http_port":           c.httpPort(),
			"etcd_outsiders":           c.outsiders(m),
			"etcd_client_certificates": !c.usesPassword(),
			"etcd_quota_gib":           c.spec.QuotaGiB,
			"etcd_data_dir":            c.dataDir(),
			"etcd_name":                m.id,
			"etcd_ca_certificate":      c.record.Authority.Trusted(),
			"etcd_peer_name":           peerName,
			"etcd_server_pem":          issued.Server.PEM(),
			"etcd_peer_pem":            issued.Peer.PEM(),
		},
		Report: func(e agent.Event) { c.report(m, string(e.Type), e.Message) },
	}
	m.needs = c.needs(m.address)
	m.needs.Ports[c.httpPort()] = unit
	c.Addons.Extend(&m.run, &m.needs, c.spec.Addons)

	var openings []hosts.Opening
	for _, port := range slices.Sorted(maps.Keys(m.needs.Ports)) {
		for _, source := range c.vpc {
			openings = append(openings, hosts.Opening{Protocol: openvpn.TCP, Source: source.String(), Port: port})
		}
	}
	for _, source := range c.outsiders(m) {
		openings = append(openings, hosts.Opening{Protocol: openvpn.TCP, Source: source, Port: clientPort})
	}
	m.run.Vars["host_firewall_openings"] = openings
}

func (c *Controller) needs(address string) agent.Needs {
	needs := hosts.Needs(c.Bundle, address)
	needs.Layers, needs.Ports = []agent.LayerRef{{Name: component}}, map[int]string{clientPort: unit, peerPort: unit, metricsPort: unit}
	return needs
}

func rival() hosts.ExistingInstall {
	return hosts.ExistingInstall{Program: "etcd", Unit: "etcd.service", Files: []string{"/var/lib/etcd/member", "/var/lib/etcd/*/member"}}
}

// Fitness is a hosts.Fitness.
func (c *Controller) Fitness(ctx context.Context, host hosts.Host, address string) error {
	return rival().Preflight(ctx, host, c.needs(address))
}
