package simetcd

import (
	"fmt"
	"time"

	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/sim"
)

const drillName = "airlift-drill"

// runOnDrill runs a script that was given the stage of a restore drill.
func (p *Program) runOnDrill(h *host, script string, vars hosts.Vars) (string, error) {
	switch script {
	case "stage_pid":
		if h.drill == nil {
			return "0\n", nil
		}
		return "4322\n", nil
	case "clear_drill":
		h.drill = nil
		h.drilled = nil
		delete(h.machine.Uploads, vars["upload"])
		return "", nil
	case "start_drill":
		return "", p.startDrill(h, vars)
	}
	return "", fmt.Errorf("the simulation cannot run the script %s for a drill", script)
}

func (p *Program) startDrill(h *host, vars hosts.Vars) error {
	db, err := h.readUpload(vars)
	if err != nil || h.drilled != nil {
		return errScript
	}
	delete(h.machine.Uploads, vars["upload"])
	only := &member{id: p.newID(), peerURL: "https://" + vars["etcd_stage_peer_address"]}
	h.drilled = &disk{cluster: p.newCluster(db, only), memberID: only.id, db: db}
	if !p.DrillsFail {
		h.drill = &process{config: h.config, host: h, disk: h.drilled, startedAt: time.Now(), stagePEM: vars["stage_pem"]}
		h.drill.clientCertificates = true
	}
	return nil
}

// HasDrill tells whether anything of a drill is on the machine.
func (p *Program) HasDrill(m *sim.Machine) bool {
	h := p.hostOn(m)
	return h != nil && (h.drilled != nil || len(m.Uploads) > 0)
}

// LeaveDrill puts on the machine what a drill leaves that was cut short.
func (p *Program) LeaveDrill(m *sim.Machine) {
	if h := p.hostOn(m); h != nil {
		h.drilled = &disk{cluster: p.newCluster(database{})}
	}
}

// Accepts tells why a client that trusts the CAs would refuse the member on the machine.
func (p *Program) Accepts(m *sim.Machine, trusted string) error {
	h := p.hostOn(m)
	return verify(decodeChain(h.serverPEM), poolOf(trusted), h.address)
}

// Trusted returns the CAs whose certificates the member on the machine takes from peers and clients.
func (p *Program) Trusted(m *sim.Machine) string { return p.hostOn(m).authority }
