package simetcd

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/sim"
)

const disabledDrift = "unit airlift-etcd.service is disabled"

var errScript = errors.New("exit status 1")

// Run implements sim.Program.
func (p *Program) Run(m *sim.Machine, script hosts.Script) (string, error) {
	name := strings.TrimPrefix(script.Name, "etcd/")
	if p.BeforeScript != nil {
		p.BeforeScript(name)
	}
	p.settle()
	h := p.hostOn(m)
	switch {
	case name == "probe" && m.Name == p.Occupied:
		return p.probe(h) + "occupied\n", nil
	case name == "probe":
		return p.probe(h), nil
	case name == "ping":
		return "", nil
	case h == nil:
		return "", errScript
	case name == "commit_index" && h.data != nil:
		return fmt.Sprintln(h.data.db.Index), nil
	case script.Vars["etcd_stage_name"] == drillName && name != "snapshot_status":
		return p.runOnDrill(h, name, script.Vars)
	case name == "stage_pid" && h.stage != nil:
		return "4321\n", nil
	case name == "stage_pid":
		return "0\n", nil
	case name == "last_exits":
		return h.journal(), nil
	case name == "send_snapshot":
		return p.sendSnapshot(h, script.Vars)
	case name == "snapshot_status":
		return h.snapshotStatus(script.Vars), nil
	}
	return "", p.keepingQuorum(name, func() error { return p.change(h, name, script.Vars, script.Args) })
}

func (p *Program) change(h *host, script string, vars hosts.Vars, args []string) error {
	switch script {
	case "bootstrap":
		h.permit = &permit{isNew: true, token: vars["token"], initialCluster: vars["initial_cluster"]}
		h.started = true
	case "start_learner":
		if h.joinedAs != vars["member_id"] {
			p.setAside(h, "member.removed")
			h.joinedAs = vars["member_id"]
		}
		h.permit = &permit{token: vars["token"], initialCluster: vars["initial_cluster"]}
		h.started = true
	case "start":
		h.started = true
	case "restart", "restart_hung":
		h.stop()
		h.started = true
	case "fix_ownership":
		h.misowned = false
	case "drain":
		h.stop()
		h.disabled = true
		h.machine.Drift = []string{disabledDrift}
	case "undrain":
		h.disabled = false
		h.machine.Drift = slices.DeleteFunc(h.machine.Drift, func(drift string) bool { return drift == disabledDrift })
	case "reboot":
		p.Reboot(h.machine)
	case "remove_upload":
		clear(h.machine.Uploads)
	case "write_peers":
	case "open":
		h.permit = nil
		h.open = true
	case "stop_old_member":
		p.setAside(h, vars["aside"])
		for _, name := range args {
			delete(h.aside, name)
		}
	case "start_restored":
		return p.startRestored(h)
	case "stop_stage":
		h.stage = nil
	case "clear_stage":
		h.clearStage()
	case "stage_snapshot":
		return p.stageSnapshot(h, vars)
	case "stage_copy":
		return p.stageCopy(h, vars)
	default:
		return fmt.Errorf("the simulation cannot run the script %s here", script)
	}
	return nil
}

// launch is one try of systemd to start the unit.
func (p *Program) launch(h *host) {
	permitted := h.permit
	h.permit = nil
	if h.data == nil && permitted == nil {
		h.stop()
		return
	}
	if words := p.obstacle(h); words != "" {
		h.fail(words)
		return
	}
	h.failure = ""
	if h.data == nil && permitted.isNew {
		h.data = p.bootstrap(h, permitted)
	} else if h.data == nil {
		h.data = p.join(h, permitted)
	}
	if h.data == nil || h.data.cluster.member(h.data.memberID) == nil || minorOf(h.version) < h.data.cluster.minor {
		return
	}
	h.data.lastWrite = time.Now()
	if h.damagesAll {
		h.data.damaged = true
		return
	}
	h.etcd = &process{id: p.newID(), config: h.config, host: h, disk: h.data, startedAt: time.Now()}
}

func peerURLs(initialCluster string) []string {
	var all []string
	for peer := range strings.SplitSeq(initialCluster, ",") {
		_, peerURL, _ := strings.Cut(peer, "=")
		all = append(all, peerURL)
	}
	return all
}

// bootstrap returns nil where etcd says that the member has already been bootstrapped.
func (p *Program) bootstrap(h *host, permitted *permit) *disk {
	if p.acknowledged > 0 {
		p.world.Violate("%s bootstraps a cluster after clients have written", h.machine.Name)
	}
	key := permitted.token + permitted.initialCluster
	c := p.bootstrapped[key]
	if c == nil {
		c = p.newCluster(database{Index: 1, Revision: 1})
		for _, peerURL := range peerURLs(permitted.initialCluster) {
			c.members = append(c.members, &member{id: p.newID(), peerURL: peerURL})
		}
		p.bootstrapped[key] = c
		p.current = c
	}
	own := c.memberAt(h.peerURL())
	if own == nil || own.name != "" && c.find(c.active) != nil {
		return nil
	}
	return &disk{cluster: c, memberID: own.id}
}

// join returns nil unless a cluster that answers has exactly the given members.
func (p *Program) join(h *host, permitted *permit) *disk {
	named := peerURLs(permitted.initialCluster)
	for _, c := range p.clusters {
		own := c.memberAt(h.peerURL())
		matches := own != nil && len(named) == len(c.members) && c.hasQuorum() && h.connected()
		for _, peerURL := range named {
			matches = matches && c.memberAt(peerURL) != nil
		}
		if !matches {
			continue
		}
		if own.name != "" {
			p.world.Violate("%s starts empty under an id whose log the leader counts on", h.machine.Name)
		}
		joined := &disk{cluster: c, memberID: own.id, arrivesAt: time.Now().Add(p.CatchUpTime)}
		if c.leader != nil && c.active(c.leader) {
			joined.corruption = c.processOf(c.leader).disk.corruption
		}
		return joined
	}
	return nil
}

func (p *Program) setAside(h *host, name string) {
	p.checkMayDestroy(h, "set aside")
	h.stop()
	h.open = false
	if h.data != nil {
		h.aside[name] = true
	}
	h.data = nil
	h.misowned = false
}

func (p *Program) startRestored(h *host) error {
	h.open = false
	if h.staged == nil || h.data != nil {
		return errScript
	}
	clear(h.machine.Uploads)
	h.data = h.staged
	h.staged = nil
	h.started = true
	p.switchTo(h.data.cluster)
	return nil
}

func (h *host) clearStage() {
	h.stage = nil
	h.staged = nil
}

func (p *Program) sendSnapshot(h *host, vars hosts.Vars) (string, error) {
	if vars["tools"] == "" || vars["authorities"] == "" {
		return "", errScript
	}
	if h.etcd == nil || !h.etcd.inQuorum() || vars["password"] != h.data.db.Password {
		return "", errScript
	}
	file, err := p.snapshotOf(h.data)
	return fmt.Sprintf("sending %d\n%s", len(file), file), err
}

func (p *Program) snapshotOf(d *disk) ([]byte, error) {
	if d.corruption != 0 {
		p.world.Violate("corrupt data was saved as a snapshot")
	}
	file, err := json.Marshal(d.db)
	hash := sha256.Sum256(file)
	return append(file, hash[:]...), err
}

func (h *host) readUpload(vars hosts.Vars) (db database, err error) {
	file := h.machine.Uploads[vars["upload"]]
	if vars["tools"] == "" || len(file) < sha256.Size {
		return db, errScript
	}
	err = json.Unmarshal(file[:len(file)-sha256.Size], &db)
	return db, err
}

func (h *host) snapshotStatus(vars hosts.Vars) string {
	db, err := h.readUpload(vars)
	if err != nil {
		return "Error: invalid database\n"
	}
	return fmt.Sprintf(`{"revision":%d,"totalKey":%d}`+"\n", db.Revision, db.Writes)
}

func (p *Program) stageSnapshot(h *host, vars hosts.Vars) error {
	db, err := h.readUpload(vars)
	if err != nil || h.staged != nil {
		return errScript
	}
	bump, err := strconv.ParseInt(vars["bump"], 10, 64)
	if err != nil {
		return err
	}
	db.Revision += bump
	p.runStage(h, vars, db, &member{id: p.newID(), peerURL: vars["peer_url"]})
	return nil
}

func (p *Program) stageCopy(h *host, vars hosts.Vars) error {
	h.clearStage()
	h.stop()
	h.started = true
	if h.data == nil {
		return errScript
	}
	p.runStage(h, vars, h.data.db, &member{id: h.data.memberID, peerURL: h.peerURL()})
	return nil
}

func (p *Program) runStage(h *host, vars hosts.Vars, db database, only *member) {
	h.staged = &disk{cluster: p.newCluster(db, only), memberID: only.id, db: db}
	if h.version != p.BrokenVersion {
		h.stage = &process{config: h.config, host: h, disk: h.staged, startedAt: time.Now(), stagePEM: vars["stage_pem"]}
		h.stage.clientCertificates = true
	}
}
