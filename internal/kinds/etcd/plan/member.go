package plan

import (
	"errors"

	"airlift.example/airlift/internal/condition"
)

// Member is one instance on one VM, whether or not etcd lists it yet. An instance that is being replaced has two.
type Member struct {
	// Key tells the members apart. ID is the instance's, in lower case.
	Key, ID string
	// Machine is the name of the VM's Machine, and Label names the host in messages.
	Machine, Label string
	// Wanted says that the spec has the instance, and that it is to stay on this VM.
	Wanted bool
	// Vacant says that there is no VM yet.
	Vacant bool
	Intent
	HostState
	EtcdState
	MemberMaintenance
	Repair
	Requests
}

// Intent is what the record says of a member.
type Intent struct {
	// Admitted is set before the member bootstraps the cluster or is first added to it.
	Admitted bool `json:"admitted"`
	// Leaving is set before an unwanted member is removed or released.
	Leaving bool `json:"leaving"`
	// Former says that the member was of the cluster from before a restore, and has not joined the new one yet.
	Former bool `json:"former,omitempty"`
	// Differs says that its data was found to differ from a majority's. That holds until it has left or is compared anew.
	Differs bool `json:"differs,omitempty"`
	// Rebuilding is the id under which the member is to be removed. It is set until the member is back under a new one.
	Rebuilding uint64 `json:"rebuilding,omitempty,string"`
}

// HostState is what SSH tells of a member.
type HostState struct {
	// Fault is why nothing can be done to the host for now.
	Fault error
	// Unreachable says that the fault is a failure to log in, and Gone that the hosting has given the VM up.
	Unreachable, Gone bool
	// Drained says that the fault is the operator's wish that the host be left alone.
	Drained bool
	// NeedsRun says that the host is not as the playbook would leave it.
	NeedsRun bool
	// Unfit is why that run cannot be made, or has failed. It does not keep etcd from being started.
	Unfit error
	// Marked says that the host has this cluster's owner mark, and MarkBehind that it lacks this generation's.
	Marked, MarkBehind bool
	HasData            bool
	Running            bool
	// Misowned says that some of the data does not belong to etcd's account, and Disabled that it would not start at boot.
	Misowned, Disabled bool
	// Stale says that the process started with another configuration or binary than is there now.
	Stale bool
	// Open says that the firewall admits clients.
	Open bool
	// Staged says that restored data waits beside the old.
	Staged bool
	// HasUpload says that a snapshot, or a part of one, was uploaded for a restore.
	HasUpload bool
	// JoinedAs is the id under which the host was last started as a learner.
	JoinedAs uint64
	// LastWrite is the Unix time of the last write to the log. Every start writes, so it does not tell the data's age.
	LastWrite int64
	// CommitIndex is the last raft index that the log knows to be committed, or 0. It is read while no member serves.
	CommitIndex uint64
}

// EtcdState is what etcd tells of a member.
type EtcdState struct {
	// Healthy says that the member served a linearizable read; if not, HealthError may say why.
	// So a healthy learner is alive, connected and caught up.
	Healthy     bool
	HealthError error
	// Degraded is a fault beside etcd itself, such as an addon that does not answer.
	Degraded error

	// These come from the member list.
	Role     Role
	MemberID uint64
	// Started says that the member has run, so that the leader counts on its log.
	Started bool
	Leads   bool
	// AtFormerAddress says that the list still has the address from which the member has moved.
	AtFormerAddress bool
}

// Role is a member's place in etcd's member list.
type Role int

// The roles. Without a list, every member has the first.
const (
	NotMember Role = iota
	Learner
	Voter
)

// Title names the instance. It is also the label of a member that has no VM yet.
func (m Member) Title() string { return "instance " + m.ID }

// Attribute ties a fault to the member's host. It returns nil for nil.
func (m Member) Attribute(err error) error { return condition.OnHost(m.Machine, m.Label, err) }

// Votes says that etcd lists the member as a voter.
func (m Member) Votes() bool { return m.Role == Voter }

// HealthyVoter says that the member's vote and its data can be counted on. etcd runs on for a while after its files
// are deleted.
func (m Member) HealthyVoter() bool { return m.Votes() && m.Healthy && m.HasData && !m.Differs }

// Manageable says that a command may be run on the host.
func (m Member) Manageable() bool { return !m.Vacant && m.Fault == nil && !m.foreign() }

// Ready says that the host has all that etcd needs.
func (m Member) Ready() bool { return m.Manageable() && !m.NeedsRun }

// Lost says that the leader counts on a log that the host no longer has. Under its
// old id such a member could vote twice in a term, so it must leave and join anew.
func (m Member) Lost() bool {
	countedOn := m.Votes() || m.Role == Learner && m.Started
	return m.Ready() && !m.HasData && countedOn
}

// Settled says that the member is in its final place.
func (m Member) Settled() bool { return m.Wanted && m.HealthyVoter() && m.Open }

// Newcomer says that the VM is yet to join for the first time.
func (m Member) Newcomer() bool { return m.Wanted && !m.Admitted && !m.Former }

// Unusable says that a newcomer's host has a fault that waiting will not fix, and is known to hold no data of this
// cluster. Data under the cluster's own mark means an old record, and a host that cannot be asked may have some.
func (m Member) Unusable() bool {
	switch {
	case !m.Newcomer() || m.Vacant:
		return false
	case m.Fault != nil:
		return condition.Has(m.Fault, condition.OtherOwner)
	case m.foreign():
		return !m.Marked
	}
	return errors.Is(m.Unfit, condition.ErrNeedsOperator)
}

// foreign says that the host has an etcd that this cluster did not put there.
func (m Member) foreign() bool { return !m.Admitted && !m.Former && (m.HasData || m.Open || m.Running) }

// mayBeListed takes a member that the record lacks for ours only if its data is on our host.
// The store is then an old copy.
func (m Member) mayBeListed() bool { return m.Admitted || m.HasData && m.Fault == nil }

// needsRestart requires the member's data and repaired files, without which it might not come back.
func (m Member) needsRestart() bool {
	return m.Ready() && m.Running && (m.Stale || m.RestartDue) && m.HasData
}

func (m Member) needsReboot() bool { return m.Ready() && m.RebootDue && m.HasData }

// isJoining says that a learner has been started under its present id. etcd tells that only once it has caught up.
func (m Member) isJoining() bool {
	return m.Role == Learner && m.JoinedAs != 0 && m.JoinedAs == m.MemberID
}

// mustLeave says that etcd lists the member under an id that is to go.
func (m Member) mustLeave() bool {
	return m.Role != NotMember && (!m.Wanted || m.Lost() || m.awaitsRemoval())
}

func (m Member) awaitsRemoval() bool { return m.Rebuilding != 0 && m.Rebuilding == m.MemberID }
