package etcd

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"

	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/service/addon"
)

// member is the controller's handle on one instance on one VM.
//
// Each part of its state has one home: its intent is in the record, what SSH tells is in Host, and what etcd tells
// is in the cluster's last observation. stateOf puts them together for the planner.
type member struct {
	// Host has no Machine while there is no VM, and no ID before there is a claim.
	*service.Host
	key string
	// instanceID is spelled as in the spec.
	instanceID             string
	wanted                 bool
	address, publicAddress string

	// admin is logged in. It is kept for the pass, since a login costs etcd a bcrypt.
	admin Client
	// These are from the last observation, and are not for the planner.
	versions Versions
	figures  figures
	// watch is the record's, with what the last observation adds.
	watch watch
	// mended says that a step has changed the host since etcd was last started, so that a start may now succeed.
	mended         bool
	addons         addon.Sighting
	outsideWarning error
	// lastFailure holds the outcome of the pass's last try at each change of membership.
	lastFailure  map[plan.Action]error
	defragmented bool
}

// memberOn keeps what the pass knows of a member that has its VM already.
func (c *cluster) memberOn(host *service.Host, instanceID string, wanted bool) *member {
	if known := c.member(host.ID); known != nil && !known.vacant() {
		return known
	}
	m := &member{Host: host, key: host.ID, instanceID: instanceID, wanted: wanted, lastFailure: map[plan.Action]error{}}
	if host.ID == "" {
		m.key = "for " + host.Slot
	}
	if host.Machine != nil {
		m.address = c.addressOf(m)
		if c.spec.CreatePublicIPv4 {
			m.publicAddress = host.Machine.PublicIPv4
		}
	}
	return m
}

// addressOf is the Machine's, unless a cluster knows the member by another. A record of the first release has none.
func (c *cluster) addressOf(m *member) string {
	kept := c.recordOf(m)
	isSeed := c.record.Get().Restore.Seed == m.key
	if !kept.Admitted && !isSeed {
		return m.Machine.PrivateIPv4
	}
	return cmp.Or(kept.Address, c.lastStatusOf(m).PrivateIPv4, m.Machine.PrivateIPv4)
}

// member returns nil if none has the key.
func (c *cluster) member(key string) *member {
	if i := slices.IndexFunc(c.members, func(m *member) bool { return m.key == key }); i >= 0 {
		return c.members[i]
	}
	return nil
}

// stateOf may be newer than the last observation, since a step can change the record or find a fault on a host.
func (c *cluster) stateOf(m *member) plan.Member {
	state := plan.Member{
		Key:       m.key,
		ID:        m.Slot,
		Wanted:    m.wanted,
		Vacant:    m.vacant(),
		Intent:    c.recordOf(m).Intent,
		HostState: m.hostState(),
		EtcdState: c.seen.Member(m.key).EtcdState,
	}
	state.Label = state.Title()
	if !m.vacant() {
		state.Machine = m.Machine.Name
		state.Label = m.Label()
	}
	return state
}

// membersWhere goes by stateOf.
func (c *cluster) membersWhere(test func(plan.Member) bool) []*member {
	return slices.DeleteFunc(slices.Clone(c.members), func(m *member) bool { return !test(c.stateOf(m)) })
}

func (c *cluster) recordOf(m *member) memberRecord { return c.record.Get().Members[m.key] }

// requestFor is only for a wanted member.
func (c *cluster) requestFor(m *member) hosting.VMRequest {
	requests := c.Requests()
	return requests[slices.IndexFunc(requests, func(r hosting.VMRequest) bool { return r.Slot() == m.Slot })]
}

func (m *member) hostState() plan.HostState {
	lastWrite, _ := strconv.ParseInt(m.fact("data"), 10, 64) // 0 without data
	joinedAs, _ := strconv.ParseUint(m.fact("joined"), 16, 64)
	return plan.HostState{
		JoinedAs:    joinedAs,
		Fault:       m.Fault,
		Unreachable: m.Unreachable,
		Gone:        m.Gone,
		Drained:     m.Machine != nil && m.Machine.Drained,
		Misowned:    m.Facts.Has("misowned"),
		Disabled:    m.fact("UnitFileState") == "disabled",
		HasUpload:   len(m.sizes("snapshot*.db")) > 0,
		NeedsRun:    m.NeedsRun,
		Unfit:       m.Unfit,
		Marked:      m.Marked,
		MarkBehind:  m.MarkBehind,
		HasData:     m.Facts.Has("data"),
		Running:     m.Facts.Has("running"),
		Stale:       m.Facts.Has("stale"),
		Open:        m.Facts.Has("open"),
		Staged:      m.Facts.Has("staged"),
		LastWrite:   lastWrite,
	}
}

// fact returns the word that follows the key in the probe's output.
func (m *member) fact(key string) string {
	word, _, _ := strings.Cut(m.Facts.Text(key), " ")
	return word
}

func (m *member) vacant() bool { return m.address == "" }

func (m *member) at(port int) string { return net.JoinHostPort(m.address, strconv.Itoa(port)) }

func (m *member) peerURL() string { return peerURLAt(m.address) }

func peerURLAt(address string) string {
	return "https://" + net.JoinHostPort(address, strconv.Itoa(peerPort()))
}
