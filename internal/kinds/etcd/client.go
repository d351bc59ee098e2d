package etcd

import (
	"context"
	"crypto/tls"
	"io"
	"sync/atomic"
	"time"

	"airlift.example/airlift/internal/hosts"
)

// Endpoint is a port of an etcd, as it is reached through a host's SSH connection.
type Endpoint struct {
	Via     hosts.Host
	Address string
	// TLS offers a client certificate only for a caller that is to be root by it.
	TLS *tls.Config
	// Token, if set, is where Dial may keep etcd's token for the next Dial with the same password. That spares etcd a
	// bcrypt, which would be most of what a resync costs the host.
	Token *atomic.Pointer[string]
}

// Dialer and Client are all that the controller asks of etcd. NetworkDialer is the real one, and the tests have
// a simulated one. Where etcd refuses a call, the error is the one of its package rpctypes.
type Dialer interface {
	// Health asks for a linearizable read over HTTP, which needs no login: without a quorum nobody can log in.
	// An alarm does not make a member unhealthy.
	Health(context.Context, Endpoint) error
	// Examine is Health, and also returns a healthy member's versions if it tells them.
	Examine(context.Context, Endpoint) (Versions, error)
	// Metrics reads those of the metrics port, which answers without a quorum too.
	Metrics(context.Context, Endpoint) (Metrics, error)
	// Watch asks the metrics port for the member's health once in each period, on one connection. It returns why the
	// member is no longer healthy, and does so at once if etcd exits.
	Watch(ctx context.Context, endpoint Endpoint, period time.Duration) error
	// RequiresCertificate reports whether the HTTP port turns away a client that has none.
	RequiresCertificate(context.Context, Endpoint) (bool, error)
	// Dial logs in as root if it is given a password. That also succeeds while authentication is off.
	Dial(ctx context.Context, endpoint Endpoint, password string) (Client, error)
}

// Client is a connection to one member. A call may wait for as long as its context allows.
type Client interface {
	// Revision makes a linearizable read.
	Revision(context.Context) (int64, error)
	Status(context.Context) (MemberStatus, error)
	// Members needs a quorum.
	Members(context.Context) (MemberList, error)

	AddLearner(ctx context.Context, peerURL string) error
	Promote(ctx context.Context, memberID uint64) error
	Remove(ctx context.Context, memberID uint64) error
	UpdatePeerURL(ctx context.Context, memberID uint64, peerURL string) error
	// MoveLeader must be sent to the leader.
	MoveLeader(ctx context.Context, successorID uint64) error

	AuthEnabled(context.Context) (bool, error)
	// EnableAuth makes root with the password, whatever root there was, and can be repeated from any point.
	// Authentication is off meanwhile, so this is only for an etcd that no client can reach.
	EnableAuth(ctx context.Context, password string) error
	SetRootPassword(ctx context.Context, password string) error

	// Compact succeeds for a revision that is compacted already.
	Compact(ctx context.Context, revision int64) error
	Defragment(context.Context) error
	// ClearAlarm clears that one for all members.
	ClearAlarm(ctx context.Context, alarm string) error
	// Hash covers all that the member keeps of the keys, up to the revision, or with 0 up to its newest.
	Hash(ctx context.Context, revision int64) (Hash, error)
	Snapshot(context.Context) (io.ReadCloser, error)

	Close() error
}

// The names of etcd's alarms.
const (
	AlarmNoSpace = "NOSPACE"
	AlarmCorrupt = "CORRUPT"
)

// Hash can be compared only with one that has the same revisions.
type Hash struct {
	Revision, CompactRevision int64
	Sum                       uint32
}

// Metrics are the few of a member's that Airlift goes by.
type Metrics struct {
	DBSize, DBSizeInUse int64
	AppliedIndex        uint64
	HasLeader           bool
	// ActivePeers holds the ids of the members to which it is connected.
	ActivePeers map[uint64]bool
	Fsyncs      Fsyncs
}

// SlowFsync is a bound of etcd's histogram, and more than two of its default heartbeats.
const SlowFsync = 256 * time.Millisecond

// Fsyncs counts those of the WAL, and among them those that took longer than SlowFsync.
type Fsyncs struct{ All, Slow uint64 }

// Versions are a member's own, and the one that its cluster has agreed on.
type Versions struct {
	Server  string `json:"etcdserver"`
	Cluster string `json:"etcdcluster"`
}

// MemberStatus is what a member says of itself.
type MemberStatus struct {
	LeaderID uint64
	Revision int64
	// Errors holds the cluster's alarms, among others.
	Errors []string
}

// MemberList is etcd's own.
type MemberList struct {
	ClusterID uint64
	Members   []ListedMember
}

// ListedMember has no name until it has started.
type ListedMember struct {
	ID        uint64
	Name      string
	PeerURLs  []string
	IsLearner bool
}
