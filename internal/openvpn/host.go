package openvpn

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/machine"
	"airlift.example/airlift/internal/resource"
)

// These repeat roles/openvpn/vars/main.yml and its templates.
const (
	keysDir       = "/etc/airlift-openvpn/keys"
	stateDir      = "/var/lib/airlift-openvpn"
	accessFile    = stateDir + "/access.json"
	crlFile       = stateDir + "/crl.pem"
	cutDir        = stateDir + "/cut"
	clientsDir    = stateDir + "/keeper/clients"
	linksDir      = stateDir + "/links"
	vpnUnit       = "airlift-openvpn"
	linksUnit     = "airlift-vpn-links"
	keeperUnit    = "airlift-vpn-keeper"
	rollbackTimer = "airlift-ufw-rollback.timer"
	// The keeper is ready only once it enforces what it has read.
	applyScript = "systemctl restart " + keeperUnit + "\n"
)

//go:embed probe.sh
var probeScript string

// probe holds the rest of each line of probe.sh, by its first word.
type probe map[string][]string

func parseProbe(output string) probe {
	facts := probe{}
	for line := range strings.Lines(output) {
		key, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		facts[key] = append(facts[key], rest)
	}
	return facts
}

func (p probe) says(key, rest string) bool { return slices.Contains(p[key], rest) }

func (p probe) number(key string) int {
	n, _ := strconv.Atoi(strings.Join(p[key], "")) // an absent one is 0
	return n
}

// file is something that is published without a playbook run, since it changes with the users or comes from easy-rsa.
type file struct {
	path, content string
	mode          int
	group         string
}

func digest(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func (p probe) has(f file) bool {
	return p.says("file", fmt.Sprintf("%s %o,%s %s  -", f.path, f.mode, f.group, digest(f.content)))
}

// script gives the file its mode before it appears, since OpenVPN may read the CRL at any moment.
func (f file) script() string {
	return fmt.Sprintf("(umask %03o; rm -f %[3]s.new; echo %[2]s | base64 -d | replace_file %[3]s)\nchgrp %[4]s %[3]s\n",
		0o666&^f.mode, base64.StdEncoding.EncodeToString([]byte(f.content)), f.path, f.group)
}

func (s *server) crl() file { return file{crlFile, s.record.CRL, 0o644, "root"} }

// files ends with the server's own key, without which its unit does not start.
func (s *server) files() []file {
	files := []file{
		s.crl(),
		{accessFile, s.access, 0o644, "root"},
		{keysDir + "/ca.pem", s.record.Authority.Certificate, 0o644, "root"},
		{keysDir + "/tls-crypt.key", s.record.TLSCrypt, 0o600, "root"},
	}
	if s.publicAddress != "" {
		files = append(files, file{keysDir + "/links.pem", s.record.Links.PEM(), 0o640, linksUnit})
	}
	return append(files, file{keysDir + "/server.pem", s.record.Server.PEM(), 0o600, "root"})
}

func (s *server) publishScript() (script string) {
	for _, f := range s.files() {
		if !s.probe.has(f) {
			script += f.script()
		}
	}
	return script + "rm -rf " + cutDir + "\n" + applyScript
}

// cutScript takes access away and gives none, whatever else is pending.
func cutScript(ids []string) string {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !resource.IsID(id) })
	return fmt.Sprintf("mkdir -p %[1]s\ncd %[1]s\ntouch . %s\nsync %[1]s\n", cutDir, strings.Join(ids, " ")) + applyScript
}

// linksPort gives way to a VPN that poses as HTTPS.
func linksPort(spec *resource.OpenVpn) int {
	if spec.Protocol == resource.TCP && spec.Port == 443 {
		return 8443
	}
	return 443
}

// planRun describes the playbook run, and what the host must offer for it. Nothing about users is an input.
func (s *server) planRun() (agent.Run, agent.Needs) {
	run := agent.Run{
		Bundle:   s.Bundle,
		Layers:   []agent.LayerRef{{Name: component}},
		Content:  s.Content,
		Playbook: "openvpn.yml",
		Vars: map[string]any{
			"airlift_private_address": s.privateAddress,
			"airlift_vpc_range":       s.vpc.String(),
			"openvpn_public_address":  s.publicAddress,
			"openvpn_port":            s.spec.Port,
			"openvpn_protocol":        s.spec.Protocol,
			"openvpn_tunnel_network":  s.tunnel.ipv4.Addr().String() + " " + netmask(s.tunnel.ipv4),
			"openvpn_tunnel_ipv6":     s.tunnel.ipv6,
			"openvpn_links_port":      linksPort(s.spec),
			"openvpn_ssh_port":        s.probe.number("ssh"),
			"openvpn_private_ports":   s.Addons.Ports(s.spec.Addons),
		},
		Report: func(e agent.Event) { s.report(string(e.Type), e.Message) },
	}
	run.Vars["host_firewall_openings"] = s.openings()
	needs := machine.Needs(s.Bundle, s.privateAddress)
	// A port that one of our own two services holds may be about to go to the other.
	holder := func(unit, other string) string {
		if !s.probe.says("running", unit) {
			unit = other
		}
		return unit + ".service"
	}
	if s.publicAddress != "" {
		needs.Ports[linksPort(s.spec)] = holder(linksUnit, vpnUnit)
	}
	if s.spec.Protocol == resource.TCP {
		needs.Ports[s.spec.Port] = holder(vpnUnit, linksUnit)
	} else {
		needs.UDPPorts = map[int]string{s.spec.Port: vpnUnit + ".service"}
	}
	s.Addons.Extend(&run, &needs, s.spec.Addons)
	return run, needs
}

func (s *server) openings() []machine.Opening {
	const anywhere = "0.0.0.0/0"
	var all []machine.Opening
	openToVpc := func(protocol string, port int) {
		for _, source := range s.vpc {
			all = append(all, machine.Opening{Protocol: protocol, Source: source.String(), Port: port})
		}
	}
	if s.publicAddress == "" {
		openToVpc(s.spec.Protocol, s.spec.Port)
	} else {
		all = append(all, machine.Opening{Protocol: s.spec.Protocol, Source: anywhere, Port: s.spec.Port})
		all = append(all, machine.Opening{Protocol: resource.TCP, Source: anywhere, Port: linksPort(s.spec)})
	}
	for _, port := range s.Addons.Ports(s.spec.Addons) {
		openToVpc(resource.TCP, port)
	}
	return all
}
