// Package simetcd models etcd, and what the etcd role and the scripts of the kind do to a simulated host.
//
// It refuses what etcd refuses and allows what etcd allows, however harmful. The promises are checked apart from that.
package simetcd

import (
	"fmt"
	"slices"
	"time"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/registry"
	"airlift.example/airlift/internal/sim"
)

// Program is a sim.Program for one Etcd. Use it only under the world's lock, except as an etcd.Dialer.
type Program struct {
	// Deleting says that members may be wiped, and MayStop that they may be stopped whatever that costs.
	Deleting, MayStop bool
	// BrokenVersion names one that does not start.
	BrokenVersion string
	// DrillsFail says that etcd exits on the data of each drill.
	DrillsFail bool
	// Occupied names a machine whose data directory has its owner's files.
	Occupied string
	// Size is what the current keys take.
	Size int64
	// CatchUpTime is how long a new learner takes to get the data, and DefragmentTime how long that blocks a member.
	CatchUpTime, DefragmentTime time.Duration
	// BeforeScript, if set, is called with the name of each script that is about to run.
	BeforeScript func(name string)

	world    *sim.World
	hosts    []*host
	clusters []*cluster
	// bootstrapped holds the clusters by their token and first members, from which etcd derives its ids.
	bootstrapped map[string]*cluster
	// current is the one that clients should reach.
	current *cluster
	lastID  uint64
	writer
	// verified remembers the outcome of each check of a certificate against a CA.
	verified map[[2]string]error
}

// config is what etcd reads only at its start.
type config struct {
	name, version, authority string
	address, tuning          string
	httpPort, quotaGiB       int
	clientCertificates       bool
	outsiders                string
}

// host is what the service has on one machine.
type host struct {
	machine *sim.Machine
	config
	serverPEM, peerPEM string
	trouble

	data, staged, drilled *disk
	etcd, stage, drill    *process
	// started says that systemd keeps the unit running, and permit is the one-time permission for an empty directory.
	started bool
	permit  *permit
	open    bool
	// disabled says that the unit does not start at boot.
	disabled bool
	boots    int
	// aside holds the names of the data that was set aside.
	aside    map[string]bool
	joinedAs string
	// onlySSHIsCut says that a cut link does not keep etcd from its peers and clients.
	onlySSHIsCut bool
}

type permit struct {
	isNew                 bool
	token, initialCluster string
}

// Install adds the model to a world.
func Install(w *sim.World) *Program {
	p := &Program{Size: 1 << 20, world: w, bootstrapped: map[string]*cluster{}, verified: map[[2]string]error{}}
	w.Install(p)
	return p
}

// Serve returns the kinds, with an Etcd whose controller talks to this model.
func (p *Program) Serve(kinds registry.Descriptors) registry.Descriptors {
	kinds = slices.Clone(kinds)
	at := slices.IndexFunc(kinds, func(d registry.Descriptor) bool { return d.Name == etcd.Kind })
	kinds[at] = etcd.ClustersThrough(p)
	return kinds
}

// Name implements sim.Program.
func (*Program) Name() string { return "etcd" }

// Converge implements sim.Program. The role neither starts nor restarts etcd.
func (p *Program) Converge(m *sim.Machine, run agent.Run) error {
	h := p.hostOn(m)
	if h == nil {
		h = &host{machine: m, aside: map[string]bool{}}
		p.hosts = append(p.hosts, h)
	}
	h.config = config{
		name:               run.Vars["etcd_name"].(string),
		version:            run.Layers[0].Version,
		address:            run.Vars["airlift_private_address"].(string),
		tuning:             fmt.Sprint(run.Vars["etcd_heartbeat_ms"], "/", run.Vars["etcd_election_ms"]),
		authority:          run.Vars["etcd_ca_certificate"].(string),
		httpPort:           run.Vars["etcd_http_port"].(int),
		quotaGiB:           run.Vars["etcd_quota_gib"].(int),
		clientCertificates: run.Vars["etcd_client_certificates"].(bool),
		outsiders:          fmt.Sprint(run.Vars["etcd_outsiders"]),
	}
	if h.clientCertificates && run.Vars["etcd_site_certificate"] == true {
		h.tuning += "/gateway"
	}
	h.serverPEM = run.Vars["etcd_server_pem"].(string)
	h.peerPEM = run.Vars["etcd_peer_pem"].(string)
	h.disabled = false
	return nil
}

// Release implements sim.Program.
func (p *Program) Release(m *sim.Machine) {
	if h := p.hostOn(m); h != nil {
		p.checkMayDestroy(h, "released")
	}
	p.Wipe(m)
}

// Wipe implements sim.Program.
func (p *Program) Wipe(m *sim.Machine) {
	p.hosts = slices.DeleteFunc(p.hosts, func(h *host) bool { return h.machine == m })
}

// MayWipe implements sim.Program. A majority must keep its data, and restored data is the only copy of its cluster.
func (p *Program) MayWipe(m *sim.Machine) bool {
	h := p.hostOn(m)
	switch {
	case h == nil:
		return true
	case h.staged != nil:
		return false
	case h.data == nil:
		return true
	}
	c := h.data.cluster
	return c.majority(func(other *member) bool { return other.id != h.data.memberID && c.intact(other) })
}

func (p *Program) hostOn(m *sim.Machine) *host {
	if at := slices.IndexFunc(p.hosts, func(h *host) bool { return h.machine == m }); at >= 0 {
		return p.hosts[at]
	}
	return nil
}

func (h *host) connected() bool { return h.onlySSHIsCut || h.machine.Reachable() }

func (h *host) peerURL() string { return "https://" + h.address + ":2380" }

func (h *host) stop() {
	h.started = false
	h.etcd = nil
	h.drill = nil
	h.failure = ""
}

func (p *Program) newID() uint64 {
	p.lastID++
	return 0xa000 + p.lastID
}

func (p *Program) newCluster(db database, members ...*member) *cluster {
	c := &cluster{program: p, id: p.newID(), members: members, db: db, initial: db}
	p.clusters = append(p.clusters, c)
	return c
}

// settle lets systemd, etcd and the writer do what they would have done by now.
func (p *Program) settle() {
	for _, h := range p.hosts {
		if h.etcd != nil && h.data.cluster.member(h.data.memberID) == nil {
			h.etcd = nil // it has been told of its removal
		}
		if h.etcd != nil && h.full {
			h.etcd = nil
		}
		if h.started && h.etcd == nil {
			p.launch(h)
		}
	}
	for _, c := range p.clusters {
		c.replicate()
	}
	p.write()
}

// Stop stops etcd on the machine, as an operator would.
func (p *Program) Stop(m *sim.Machine) {
	p.settle()
	p.hostOn(m).stop()
}

// Start starts it again.
func (p *Program) Start(m *sim.Machine) {
	p.hostOn(m).started = true
	p.settle()
}

// CutSSH keeps the daemon from the machine for a time, and leaves etcd there serving.
func (p *Program) CutSSH(m *sim.Machine, duration time.Duration) {
	p.hostOn(m).onlySSHIsCut = true
	m.Cut(duration)
	m.Disconnect()
}

// Fragment leaves most of each member's database unused.
func (p *Program) Fragment() {
	for _, h := range p.hosts {
		if h.data != nil {
			h.data.unused += 100 << 20
		}
	}
}

// Fill has old revisions take up a quota of 2 GiB.
func (p *Program) Fill() {
	p.current.db.Old = 2 << 30
	p.current.db.NoSpace = true
}

// AddStranger adds a learner, as an operator might with etcdctl, and returns what removes it again.
func (p *Program) AddStranger() (remove func() error, err error) {
	const peerURL = "https://10.20.9.9:2380"
	return func() error { return p.current.remove(p.current.memberAt(peerURL).id) }, p.current.addLearner(peerURL)
}

// SetPassword changes root's, as an operator might with etcdctl.
func (p *Program) SetPassword(password string) { p.current.db.Password = password }
