package etcd

import (
	"context"
	"crypto/tls"
	"io"

	"airlift.example/airlift/internal/hosts"
)

// Endpoint is a port of an etcd, as it is reached through a host's SSH connection.
type Endpoint struct {
	Via     hosts.Host
	Address string
	// TLS offers a client certificate only for a caller that is to be root by it.
	TLS *tls.Config
}

// Dialer and Client are all that the controller asks of etcd. NetworkDialer is the real one, and the tests have
// a simulated one. Where etcd refuses a call, the error is the one of its package rpctypes.
type Dialer interface {
	// Health asks for a linearizable read over HTTP, which needs no login: without a quorum nobody can log in.
	// A full quota does not make a member unhealthy.
	Health(context.Context, Endpoint) error
	// Examine is Health, and also returns a healthy member's versions if it tells them.
	Examine(context.Context, Endpoint) (Versions, error)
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
	// ClearNoSpace leaves any other alarm to the operator.
	ClearNoSpace(context.Context) error
	Snapshot(context.Context) (io.ReadCloser, error)

	Close() error
}

// Versions are a member's own, and the one that its cluster has agreed on.
type Versions struct {
	Server  string `json:"etcdserver"`
	Cluster string `json:"etcdcluster"`
}

// MemberStatus is what a member says of itself.
type MemberStatus struct {
	LeaderID            uint64
	Revision            int64
	DBSize, DBSizeInUse int64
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
