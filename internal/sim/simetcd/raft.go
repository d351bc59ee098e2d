package simetcd

import (
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"airlift.example/airlift/internal/kinds/etcd"
)

const (
	// startTime is how long a process takes to serve.
	startTime = 200 * time.Millisecond
	// connectedFor is how long a voter must have been up to count when the membership is to change.
	connectedFor = 5 * time.Second
)

// database is etcd's replicated state. A snapshot is its JSON.
type database struct {
	// Index is raft's, and Writes counts those of the writer.
	Index    uint64
	Revision int64
	Writes   int
	// Old is the size of the revisions that a compaction would drop.
	Old         int64
	Compacted   int64
	NoSpace     bool
	Corrupt     bool
	AuthEnabled bool
	Password    string
}

// disk is one member's data directory.
type disk struct {
	cluster  *cluster
	memberID uint64
	db       database
	// unused is what defragmenting would free.
	unused    int64
	lastWrite time.Time
	// arrivesAt is when a learner has all of the data.
	arrivesAt time.Time
	// damaged says that etcd cannot start on it. corruption, unless it is 0, stands for a value that was changed.
	damaged    bool
	corruption uint64
}

// process is a running etcd. It keeps the configuration with which it started.
type process struct {
	// stagePEM is the certificate of a process on a stage.
	stagePEM string
	config
	host      *host
	disk      *disk
	startedAt time.Time
	id        uint64
	// It answers nothing while it is frozen, or until either of the times.
	frozen                         bool
	blockedUntil, defragmentsUntil time.Time
	fsyncs                         etcd.Fsyncs
}

func (p *process) answers() bool {
	return !p.frozen && !time.Now().Before(p.blockedUntil) && time.Since(p.startedAt) >= startTime
}

// member is a line of the member list. It has no name until it has started.
type member struct {
	id            uint64
	name, peerURL string
	learner       bool
}

// cluster is what has been committed.
type cluster struct {
	program *Program
	id      uint64
	members []*member
	leader  *member
	db      database
	// minor is the cluster version, such as "3.6". It never goes back.
	minor string
	// initial is the data with which it began.
	initial database
}

func minorOf(version string) string { return version[:strings.LastIndex(version, ".")] }

func (c *cluster) find(test func(*member) bool) *member {
	if at := slices.IndexFunc(c.members, test); at >= 0 {
		return c.members[at]
	}
	return nil
}

func (c *cluster) member(id uint64) *member {
	return c.find(func(m *member) bool { return m.id == id })
}

func (c *cluster) memberAt(peerURL string) *member {
	return c.find(func(m *member) bool { return m.peerURL == peerURL })
}

// processOf returns nil unless the member runs, and can reach its peers.
func (c *cluster) processOf(m *member) *process {
	for _, h := range c.program.hosts {
		if h.stage != nil && h.stage.serves(c, m) {
			return h.stage
		}
		if h.drill != nil && h.drill.serves(c, m) {
			return h.drill
		}
		if h.etcd != nil && h.etcd.serves(c, m) && h.connected() && h.etcd.foundAt(m.peerURL) {
			return h.etcd
		}
	}
	return nil
}

func (p *process) serves(c *cluster, m *member) bool {
	hasData := !time.Now().Before(p.disk.arrivesAt)
	return p.disk.cluster == c && p.disk.memberID == m.id && p.answers() && hasData && !p.defragments()
}

func (p *process) defragments() bool { return time.Now().Before(p.defragmentsUntil) }

// foundAt says that its peers reach it there. A lone member has none.
func (p *process) foundAt(peerURL string) bool {
	listens := peerURL == "https://"+p.address+":2380" && p.host.machine.Has(p.address)
	return listens || len(p.disk.cluster.members) == 1
}

func (c *cluster) active(m *member) bool { return c.processOf(m) != nil }

func (c *cluster) longConnected(m *member) bool {
	p := c.processOf(m)
	return p != nil && time.Since(p.startedAt) >= connectedFor
}

// intact says that a host within reach has the member's data.
func (c *cluster) intact(m *member) bool {
	return slices.ContainsFunc(c.program.hosts, func(h *host) bool {
		if !h.connected() || h.disabled || h.data == nil || h.data.damaged || h.data.corruption != 0 {
			return false
		}
		return h.data.cluster == c && h.data.memberID == m.id && m.peerURL == h.peerURL() && h.machine.Has(h.address)
	})
}

// tally counts the voters that pass the test, and all voters.
func (c *cluster) tally(test func(*member) bool) (passing, voters int) {
	for _, m := range c.members {
		if m.learner {
			continue
		}
		voters++
		if test(m) {
			passing++
		}
	}
	return passing, voters
}

func (c *cluster) majority(test func(*member) bool) bool {
	passing, voters := c.tally(test)
	return 2*passing > voters
}

func (c *cluster) hasQuorum() bool { return c.majority(c.active) }

// replicate does what a cluster does by itself: it elects a leader, and brings its members up to date.
func (c *cluster) replicate() {
	if !c.hasQuorum() {
		c.leader = nil
		return
	}
	if c.leader == nil || !c.active(c.leader) || c.member(c.leader.id) == nil {
		c.leader = c.find(func(m *member) bool { return !m.learner && c.active(m) })
	}
	var minors []string
	for _, m := range c.members {
		if p := c.processOf(m); p != nil {
			m.name = p.name
			p.disk.unused += max(0, p.disk.db.Old-c.db.Old)
			p.disk.db = c.db
			minors = append(minors, minorOf(p.version))
		}
	}
	if len(minors) == len(c.members) {
		c.minor = max(c.minor, slices.Min(minors))
	}
}

func (c *cluster) addLearner(peerURL string) error {
	connected, voters := c.tally(c.longConnected)
	switch {
	case voters > 1 && 2*connected <= voters+1:
		return rpctypes.ErrUnhealthy
	case c.memberAt(peerURL) != nil:
		return rpctypes.ErrPeerURLExist
	case voters < len(c.members):
		return rpctypes.ErrTooManyLearners
	}
	c.members = append(c.members, &member{id: c.program.newID(), peerURL: peerURL, learner: true})
	return nil
}

// promote does not ask whether a learner that has once caught up is still alive, as etcd does not.
func (c *cluster) promote(id uint64) error {
	m := c.member(id)
	switch {
	case m == nil:
		return rpctypes.ErrMemberNotFound
	case !m.learner:
		return rpctypes.ErrMemberNotLearner
	case m.name == "":
		return rpctypes.ErrMemberLearnerNotReady
	}
	m.learner = false
	return nil
}

func (c *cluster) remove(id uint64) error {
	m := c.member(id)
	if m == nil {
		return rpctypes.ErrMemberNotFound
	}
	if !m.learner {
		connected, voters := c.tally(func(other *member) bool { return other != m && c.longConnected(other) })
		if voters == 1 {
			return rpctypes.ErrMemberNotEnoughStarted
		}
		if c.active(m) && 2*connected <= voters-1 {
			return rpctypes.ErrUnhealthy
		}
	}
	c.members = slices.DeleteFunc(c.members, func(other *member) bool { return other == m })
	return nil
}

func (c *cluster) updatePeerURL(id uint64, peerURL string) error {
	m := c.member(id)
	if m == nil {
		return rpctypes.ErrMemberNotFound
	}
	if c.memberAt(peerURL) != nil {
		return rpctypes.ErrPeerURLExist
	}
	m.peerURL = peerURL
	return nil
}

func (c *cluster) moveLeader(from *member, to uint64) error {
	successor := c.member(to)
	switch {
	case from != c.leader:
		return rpctypes.ErrNotLeader
	case successor == nil || successor.learner:
		return rpctypes.ErrBadLeaderTransferee
	case !c.active(successor):
		return rpctypes.ErrTimeout
	}
	c.leader = successor
	return nil
}
