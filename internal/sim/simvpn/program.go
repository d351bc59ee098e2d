// Package simvpn models what the OpenVPN role and the scripts of the kind do to a simulated host.
package simvpn

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/sim"
)

// These are written out, and not read from the role, since stored state depends on them.
const (
	vpnUnit    = "airlift-openvpn"
	linksUnit  = "airlift-vpn-links"
	keysDir    = "/etc/airlift-openvpn/keys/"
	stagedFile = keysDir + ".server.pem"
	accessFile = "/var/lib/airlift-openvpn/access.json"
	crlFile    = "/var/lib/airlift-openvpn/crl.pem"
)

// Program is a sim.Program for one VPN server. Use it only under the world's lock.
type Program struct {
	// Deleting says that the server may be taken down without a successor.
	Deleting bool
	// BrokenUnit names one that does not start, on any host.
	BrokenUnit string
	// LoginSource is the address from which hosts see the daemon.
	LoginSource string
	// OldContent makes a run install a keeper as the first release had it.
	OldContent bool
	// ClockOffset is that of every host.
	ClockOffset time.Duration
	// DpkgLocked says that another process holds dpkg's lock, on every host.
	DpkgLocked bool
	// HeldPackage names one that apt cannot upgrade.
	HeldPackage string

	world *sim.World
	hosts map[*sim.Machine]*host
	// served holds the machines on which OpenVPN has run since they were last released.
	served map[*sim.Machine]bool
	// authority is the first CA that was published.
	authority string
}

// host is what the service has on one machine.
type host struct {
	vars  map[string]any
	files map[string]file
	// running holds, by unit, a digest of the configuration with which it started.
	running map[string]string
	// unconfirmed says that ufw's rollback is pending.
	unconfirmed bool
	cut         map[string]bool
	// loaded is the document that the keeper enforces, and shutOut those in it who were cut off by then.
	loaded  string
	shutOut map[string]bool

	oldKeeper bool
	// requestedKey waits for its certificate.
	requestedKey string
	// outdated holds the packages of which the bundle has a newer version.
	outdated []string
	// log names the history, whose one file is history.
	log, history string
}

type file struct{ mode, group, content string }

// Install adds the model to a world.
func Install(w *sim.World) *Program {
	p := &Program{LoginSource: "10.20.0.2", world: w, hosts: map[*sim.Machine]*host{}, served: map[*sim.Machine]bool{}}
	w.Install(p)
	return p
}

// Name implements sim.Program.
func (*Program) Name() string { return "openvpn" }

// Converge implements sim.Program. The role starts neither OpenVPN nor nginx.
func (p *Program) Converge(m *sim.Machine, run agent.Run) error {
	h := p.hosts[m]
	if h == nil && p.DpkgLocked {
		p.world.Violate("a run waits for dpkg's lock on %s", m.Name)
	}
	if h == nil {
		h = &host{files: map[string]file{}, running: map[string]string{}, cut: map[string]bool{}, unconfirmed: true}
		h.log = digest(m.Name + time.Now().String())[:12]
		h.history = "\n"
		p.hosts[m] = h
	}
	h.vars = run.Vars
	h.oldKeeper = p.OldContent
	if run.Vars["openvpn_public_address"] == "" {
		h.stop(m, linksUnit)
	}
	return nil
}

// Run implements sim.Program.
func (p *Program) Run(m *sim.Machine, script hosts.Script) (string, error) {
	h := p.hosts[m]
	name := strings.TrimPrefix(script.Name, "openvpn/")
	if name == "probe" {
		return p.probe() + h.probe(), nil
	}
	if err := checkNoSecretTravels(script, p.authority); err != nil {
		p.world.Violate("%s", err)
	}
	if h == nil {
		return "", errors.New("exit status 1: no such file or directory")
	}
	switch name {
	case "request_key":
		return h.requestKey()
	case "stage_key":
		h.files[stagedFile] = file{"600", "root", script.Vars["certificate"] + h.requestedKey}
		return digest(h.files[stagedFile].content) + "  -\n", nil
	case "write_files":
		h.write(script.Args)
	case "publish":
		h.write(script.Args)
		if script.Vars["staged_key"] != "" {
			h.files[keysDir+"server.pem"] = h.files[stagedFile]
			delete(h.files, stagedFile)
		}
		clear(h.cut)
		h.restartKeeper()
	case "cut_off":
		for _, id := range script.Args {
			h.cut[id] = true
		}
		h.restartKeeper()
	case "keep_firewall":
		h.unconfirmed = false
	case "restart":
		return "", p.restart(m, script.Vars["unit"], script.Args)
	case "place_link":
		return fmt.Sprintf("%s/%s-%s.ovpn\n", script.Vars["user"], script.Vars["seconds"], script.Vars["token"]), nil
	default:
		return p.runForUpkeep(h, script)
	}
	return "", nil
}

func (p *Program) runForUpkeep(h *host, script hosts.Script) (string, error) {
	switch strings.TrimPrefix(script.Name, "openvpn/") {
	case "list_sessions":
		return h.listHistory(), nil
	case "read_history":
		return h.readHistory(script.Vars)
	case "newer_packages":
		return strings.Join(h.outdated, "\n"), nil
	case "upgrade_packages":
		for unit := range h.running {
			h.running[unit] = "what has been upgraded since"
		}
		h.outdated = slices.DeleteFunc(h.outdated, func(name string) bool { return name != p.HeldPackage })
		if len(h.outdated) > 0 {
			return "", errors.New("exit status 1: apt's output\napt cannot upgrade " + p.HeldPackage)
		}
		return "", nil
	}
	return "", fmt.Errorf("the simulation has no script %s", script.Name)
}

// Outdate gives the machine older versions of the packages than the bundle has.
func (p *Program) Outdate(m *sim.Machine, packages ...string) {
	if h := p.hosts[m]; h != nil {
		h.outdated = packages
	}
}

// Access returns the document that the machine's keeper enforces.
func (p *Program) Access(m *sim.Machine) string { return p.hosts[m].loaded }

func (p *Program) probe() string {
	facts := fmt.Sprintf("ssh 22\nipv6\nfrom %s\nclock %d\n", p.LoginSource, time.Now().Add(p.ClockOffset).Unix())
	if p.DpkgLocked {
		facts += "locked /var/lib/dpkg/lock-frontend, which process 7 (unattended-upgr) holds\n"
	}
	return facts
}

func (h *host) write(arguments []string) {
	for each := range slices.Chunk(arguments, 4) {
		h.files[each[0]] = file{mode: each[1], group: each[2], content: each[3]}
	}
}

func (h *host) restartKeeper() {
	h.loaded = h.files[accessFile].content
	h.shutOut = maps.Clone(h.cut)
}

func (p *Program) restart(m *sim.Machine, unit string, stopFirst []string) error {
	h := p.hosts[m]
	for _, other := range append(stopFirst, unit) {
		h.stop(m, other)
	}
	key := keysDir + "server.pem"
	if unit == linksUnit {
		key = keysDir + "links.pem"
	}
	pem := []byte(h.files[key].content)
	certificate, err := tls.X509KeyPair(pem, pem)
	if err != nil || unit == p.BrokenUnit {
		return errors.New("exit status 1: the job has failed")
	}
	h.running[unit] = h.configuration(unit)
	if unit == linksUnit {
		m.Listeners[h.vars["openvpn_links_port"].(int)] = sim.WebServer(&certificate)
	} else {
		p.served[m] = true
	}
	return nil
}

func (h *host) stop(m *sim.Machine, unit string) {
	delete(h.running, unit)
	if unit == linksUnit {
		delete(m.Listeners, 443)
		delete(m.Listeners, 8443)
	}
}

// Stop ends a unit, as an operator or a crash might.
func (p *Program) Stop(m *sim.Machine, unit string) { p.hosts[m].stop(m, unit) }

func (h *host) configuration(unit string) string {
	if unit == linksUnit {
		return digest(fmt.Sprint(h.vars["openvpn_links_port"], h.files[keysDir+"links.pem"]))
	}
	return digest(fmt.Sprint(h.vars["openvpn_port"], h.vars["openvpn_protocol"], h.vars["openvpn_tunnel_network"],
		h.vars["openvpn_largest_tcp_packet"], h.oldKeeper,
		h.files[keysDir+"server.pem"], h.files[keysDir+"ca.pem"], h.files[keysDir+"tls-crypt.key"]))
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// admitted returns the users for whom the keeper has written a client configuration.
func (h *host) admitted() []string {
	var document struct {
		Users []struct {
			ID      string
			Expires int64
		}
	}
	_ = json.Unmarshal([]byte(h.loaded), &document) // until something is published, nobody is admitted
	var ids []string
	for _, user := range document.Users {
		expired := user.Expires > 0 && user.Expires <= time.Now().Unix()
		if !expired && !h.shutOut[user.ID] {
			ids = append(ids, user.ID)
		}
	}
	return ids
}

// probe also works on a nil host, which has nothing of the server.
func (h *host) probe() string {
	if h == nil {
		return ""
	}
	lines := []string{"installed", fmt.Sprint("packages ", h.outdated), h.listHistory()}
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	if h.unconfirmed {
		add("unconfirmed")
	}
	if !h.oldKeeper {
		add("keeper-admits")
	}
	for path, f := range h.files {
		add("file %s %s,%s %s  -", path, f.mode, f.group, digest(f.content))
	}
	for _, id := range h.admitted() {
		add("admitted %s", id)
	}
	for id := range h.cut {
		add("cut %s", id)
	}
	add("loaded %s\napplied %[1]s", digest(h.loaded))
	for unit, startedWith := range h.running {
		add("running %s", unit)
		if startedWith != h.configuration(unit) {
			add("stale %s", unit)
		}
	}
	if h.serves() {
		add("connected 0")
	}
	return strings.Join(lines, "\n") + "\n"
}

func (h *host) serves() bool { return h != nil && h.running[vpnUnit] != "" }

// Release implements sim.Program.
func (p *Program) Release(m *sim.Machine) {
	delete(p.served, m)
	if p.hosts[m].serves() && !p.Deleting && len(p.served) == 0 {
		p.world.Violate("%s was released while it served, and no successor had started", m.Name)
	}
	delete(p.hosts, m)
}

// Wipe implements sim.Program.
func (p *Program) Wipe(m *sim.Machine) { delete(p.hosts, m) }

// MayWipe implements sim.Program. A host has only copies, and a key that can be made anew.
func (*Program) MayWipe(*sim.Machine) bool { return true }

// Check implements sim.Program.
func (p *Program) Check() error {
	for m, h := range p.hosts {
		authority := h.files[keysDir+"ca.pem"].content
		if p.authority == "" {
			p.authority = authority
		}
		switch {
		case authority != "" && authority != p.authority:
			return fmt.Errorf("%s got another CA, so the profiles no longer work", m.Name)
		case h.serves() && h.files[crlFile].content == "":
			return fmt.Errorf("%s serves without a CRL", m.Name)
		case h.serves() && h.unconfirmed:
			return fmt.Errorf("%s serves behind a firewall that is going to switch itself off", m.Name)
		}
	}
	return nil
}
