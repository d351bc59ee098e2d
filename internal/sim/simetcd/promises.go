package simetcd

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"time"
)

const writeInterval = time.Second

// writer is a client that writes whenever a cluster lets it.
type writer struct {
	// acknowledged is how many of its writes the data must have, and revision the highest that it has seen.
	acknowledged int
	revision     int64
	lastWrite    time.Time
	// restoring says that a restore was asked for, which must keep at least mustKeep writes.
	restoring bool
	mustKeep  int
}

// Summary is the truth about the cluster that clients should reach.
type Summary struct {
	ClusterID uint64
	// Serving counts the voters that clients can use, and Members all that are listed.
	Serving, Members int
	// Writes counts the writer's in the data, and InitialWrites those with which the cluster began.
	Writes, InitialWrites int
	Versions              []string
	Password              string
	NoSpace, Fragmented   bool
	// Corrupted counts the members with a changed value, and CorruptAlarm is etcd's.
	Corrupted    int
	CorruptAlarm bool
	// Runs has the id of each serving process, Boots counts the reboots of their hosts, and Tunings is their timing.
	Runs    []uint64
	Boots   int
	Tunings []string
}

// Summary describes the cluster now.
func (p *Program) Summary() Summary {
	p.settle()
	c := p.current
	s := Summary{
		ClusterID: c.id, Members: len(c.members), Writes: c.db.Writes, InitialWrites: c.initial.Writes,
		Password: c.db.Password, NoSpace: c.db.NoSpace, Corrupted: c.corrupted(), CorruptAlarm: c.db.Corrupt,
	}
	for _, running := range c.serving() {
		s.Serving++
		s.Runs = append(s.Runs, running.id)
		s.Boots += running.host.boots
		s.Tunings = append(s.Tunings, running.tuning)
		s.Versions = append(s.Versions, running.version)
		s.Fragmented = s.Fragmented || running.disk.unused > 0
	}
	slices.Sort(s.Versions)
	s.Versions = slices.Compact(s.Versions)
	return s
}

// ExpectRestore allows the cluster to be given up for one that has at least so many of the writes.
func (p *Program) ExpectRestore(writes int) {
	p.restoring = true
	p.mustKeep = writes
}

// EndRestore ends that permission.
func (p *Program) EndRestore() { p.restoring = false }

// serving returns the voters that clients can use.
func (c *cluster) serving() []*process {
	if !c.hasQuorum() {
		return nil
	}
	var all []*process
	for _, m := range c.members {
		if p := c.processOf(m); p != nil && !m.learner && p == p.host.etcd && p.host.open {
			all = append(all, p)
		}
	}
	return all
}

func (c *cluster) corrupted() (count int) {
	for _, h := range c.program.hosts {
		if h.data != nil && h.data.cluster == c && c.member(h.data.memberID) != nil && h.data.corruption != 0 {
			count++
		}
	}
	return count
}

func (p *Program) write() {
	c := p.current
	if c == nil || len(c.serving()) == 0 || c.db.Corrupt {
		return
	}
	if c.db.NoSpace {
		c.db.Revision++ // leases go on expiring
		c.replicate()
		return
	}
	if time.Since(p.lastWrite) < writeInterval {
		return
	}
	if c.db.Writes < p.acknowledged {
		p.world.Violate("the cluster has %d of %d acknowledged writes", c.db.Writes, p.acknowledged)
	}
	if c.db.Revision < p.revision {
		p.world.Violate("the revision has gone back from %d to %d", p.revision, c.db.Revision)
	}
	c.db.Index++
	c.db.Revision++
	c.db.Writes++
	c.replicate()
	p.acknowledged = c.db.Writes
	p.revision = c.db.Revision
	p.lastWrite = time.Now()
}

func (p *Program) switchTo(restored *cluster) {
	if !p.restoring {
		p.world.Violate("restored data is started although no restore was asked for")
	}
	p.current = restored
	p.acknowledged = p.mustKeep
}

// Check implements sim.Program.
func (p *Program) Check() error {
	p.settle()
	for _, c := range p.clusters {
		if c != p.current && len(c.serving()) > 0 && p.current.hasQuorum() {
			return errors.New("two clusters serve at once")
		}
	}
	for _, h := range p.hosts {
		if h.etcd == nil {
			continue
		}
		if h.open && !h.etcd.clientCertificates && !h.data.db.AuthEnabled {
			return fmt.Errorf("%s lets clients in without a login", h.machine.Name)
		}
		if err := p.checkPeersTrust(h); err != nil {
			return err
		}
	}
	return nil
}

func (p *Program) checkPeersTrust(h *host) error {
	for _, peer := range p.hosts {
		if peer.etcd == nil || peer.data.cluster != h.data.cluster {
			continue
		}
		if err := p.verifyPEM(h.peerPEM, peer.etcd.authority); err != nil {
			return fmt.Errorf("%s does not trust %s: %w", peer.machine.Name, h.machine.Name, err)
		}
	}
	return nil
}

// keepingQuorum makes a change of Airlift's. Only a restore, or a lone member's restart, may cost the quorum.
func (p *Program) keepingQuorum(what string, change func() error) error {
	c := p.current
	hadQuorum := c != nil && c.hasQuorum()
	err := change()
	p.settle()
	if !hadQuorum || c.hasQuorum() {
		return err
	}
	_, voters := c.tally(c.active)
	loneRestart := voters == 1 && slices.Contains([]string{"restart", "reboot", "stage_copy", "defragment"}, what)
	allowed := loneRestart || p.MayStop || what == "stop_old_member" && p.restoring
	if !allowed {
		p.world.Violate("%s has cost the cluster its quorum", what)
	}
	return err
}

// checkMayDestroy allows only a delete, a removal that etcd has confirmed, and a restore.
func (p *Program) checkMayDestroy(h *host, how string) {
	listed := h.data != nil && h.data.cluster == p.current && p.current.member(h.data.memberID) != nil
	if !listed || p.Deleting {
		return
	}
	if !p.restoring {
		p.world.Violate("the data of a member on %s was %s", h.machine.Name, how)
		return
	}
	// A restore must not take down what it can reach of a cluster whose quorum it cannot stop.
	beyondReach := p.current.majority(func(m *member) bool {
		running := p.current.processOf(m)
		return running != nil && running.host.onlySSHIsCut && !running.host.machine.Reachable()
	})
	if beyondReach {
		p.world.Violate("a restore has stopped %s, while a quorum serves beyond its reach", h.machine.Name)
	}
}

func (p *Program) verifyPEM(chain, authority string) error {
	key := [2]string{chain, authority}
	err, known := p.verified[key]
	if !known {
		err = verify(decodeChain(chain), poolOf(authority), "")
		p.verified[key] = err
	}
	return err
}

func poolOf(authority string) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM([]byte(authority))
	return pool
}

func decodeChain(text string) [][]byte {
	var chain [][]byte
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			chain = append(chain, block.Bytes)
		}
	}
	return chain
}

func verify(chain [][]byte, roots *x509.CertPool, name string) error {
	certificates, err := x509.ParseCertificates(slices.Concat(chain...))
	if err != nil {
		return err
	}
	options := x509.VerifyOptions{
		Roots: roots, Intermediates: x509.NewCertPool(), DNSName: name, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny},
	}
	for _, intermediate := range certificates[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	_, err = certificates[0].Verify(options)
	return err
}
