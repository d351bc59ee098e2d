package simetcd

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/sim"
)

const (
	retryInterval = 250 * time.Millisecond
	slowToHash    = 128 << 20
)

// client is a simulated etcd.Client.
type client struct {
	program  *Program
	endpoint etcd.Endpoint
	password string
	// connected is the process with which the last handshake was made.
	connected *process
}

// connect returns the member, if it would carry out a call of this client's.
func (c *client) connect() (*process, error) {
	server, err := c.program.listener(c.endpoint, false)
	if err != nil {
		return nil, err
	}
	if server != c.connected {
		if err := handshake(c.endpoint, server); err != nil {
			return nil, err
		}
		c.connected = server
	}
	cluster := server.disk.cluster
	switch {
	case !server.inQuorum():
		return nil, errNoQuorum
	case cluster.member(server.disk.memberID).learner:
		return nil, rpctypes.Error(rpctypes.ErrGRPCNotSupportedForLearner)
	case !cluster.db.AuthEnabled, c.password == "" && server.clientCertificates:
		return server, nil
	case c.password == "":
		return nil, rpctypes.ErrUserEmpty
	case c.password != cluster.db.Password:
		return nil, rpctypes.ErrAuthFailed
	}
	return server, nil
}

// persist waits for a member that is down or has no quorum until the context ends, as etcd's client does.
func persist(ctx context.Context, try func() error) error {
	for {
		err := try()
		if !errors.Is(err, errRefused) && !errors.Is(err, errNoQuorum) {
			return err
		}
		pause(ctx, retryInterval)
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

func (c *client) read(ctx context.Context, look func(*process)) error {
	return persist(ctx, func() error {
		return c.endpoint.Via.(*sim.Conn).Look(ctx, func() error {
			server, err := c.connect()
			if err == nil {
				look(server)
			}
			return err
		})
	})
}

func (c *client) change(ctx context.Context, what string, effect func(*cluster, *process) error) error {
	return persist(ctx, func() error {
		return c.endpoint.Via.(*sim.Conn).Change(ctx, "etcd "+what, func() error {
			server, err := c.connect()
			if err != nil {
				return err
			}
			server.disk.cluster.db.Index++
			return c.program.keepingQuorum(what, func() error { return effect(server.disk.cluster, server) })
		})
	})
}

func (c *client) Revision(ctx context.Context) (revision int64, err error) {
	err = c.read(ctx, func(p *process) { revision = p.disk.db.Revision })
	return revision, err
}

func (c *client) Status(ctx context.Context) (status etcd.MemberStatus, err error) {
	err = c.read(ctx, func(p *process) {
		db := p.disk.db
		status = etcd.MemberStatus{LeaderID: p.disk.cluster.leader.id, Revision: db.Revision}
		if db.NoSpace {
			status.Errors = []string{"memberID:1 alarm:NOSPACE "}
		}
		if db.Corrupt {
			status.Errors = append(status.Errors, "memberID:1 alarm:CORRUPT ")
		}
	})
	return status, err
}

func (c *client) Members(ctx context.Context) (list etcd.MemberList, err error) {
	err = c.read(ctx, func(p *process) {
		list.ClusterID = p.disk.cluster.id
		for _, m := range p.disk.cluster.members {
			listed := etcd.ListedMember{ID: m.id, Name: m.name, PeerURLs: []string{m.peerURL}, IsLearner: m.learner}
			list.Members = append(list.Members, listed)
		}
	})
	return list, err
}

func (c *client) AddLearner(ctx context.Context, peerURL string) error {
	return c.change(ctx, "add "+peerURL, func(cluster *cluster, _ *process) error { return cluster.addLearner(peerURL) })
}

func (c *client) Promote(ctx context.Context, id uint64) error {
	return c.change(ctx, "promote", func(cluster *cluster, _ *process) error { return cluster.promote(id) })
}

func (c *client) Remove(ctx context.Context, id uint64) error {
	return c.change(ctx, "remove", func(cluster *cluster, _ *process) error { return cluster.remove(id) })
}

func (c *client) UpdatePeerURL(ctx context.Context, id uint64, peerURL string) error {
	return c.change(ctx, "update "+peerURL, func(cluster *cluster, _ *process) error {
		return cluster.updatePeerURL(id, peerURL)
	})
}

func (c *client) MoveLeader(ctx context.Context, id uint64) error {
	return c.change(ctx, "move leader", func(cluster *cluster, p *process) error {
		return cluster.moveLeader(cluster.member(p.disk.memberID), id)
	})
}

func (c *client) AuthEnabled(ctx context.Context) (enabled bool, err error) {
	err = c.read(ctx, func(p *process) { enabled = p.disk.db.AuthEnabled })
	return enabled, err
}

// EnableAuth is two calls, so that a fault can leave authentication off.
func (c *client) EnableAuth(ctx context.Context, password string) error {
	err := c.change(ctx, "make root", func(cluster *cluster, _ *process) error {
		cluster.db.AuthEnabled = false
		cluster.db.Password = password
		return nil
	})
	if err != nil {
		return err
	}
	return c.change(ctx, "enable auth", func(cluster *cluster, _ *process) error {
		cluster.db.AuthEnabled = true
		return nil
	})
}

func (c *client) SetRootPassword(ctx context.Context, password string) error {
	return c.change(ctx, "set password", func(cluster *cluster, _ *process) error {
		cluster.db.Password = password
		return nil
	})
}

func (c *client) Compact(ctx context.Context, revision int64) error {
	return c.change(ctx, "compact", func(cluster *cluster, _ *process) error {
		if revision > cluster.db.Revision {
			return rpctypes.ErrFutureRev
		}
		if revision > cluster.db.Compacted {
			cluster.db.Compacted = revision
			cluster.db.Old = 0
		}
		return nil
	})
}

func (c *client) Defragment(ctx context.Context) error {
	var takes time.Duration
	err := c.change(ctx, "defragment", func(cluster *cluster, p *process) error {
		if active, _ := cluster.tally(cluster.active); active > 1 && cluster.leader.id == p.disk.memberID {
			c.program.world.Violate("the leader on %s was defragmented, so leases expire", p.host.machine.Name)
		}
		p.disk.unused = 0
		takes = c.program.DefragmentTime
		p.defragmentsUntil = time.Now().Add(takes)
		return nil
	})
	if err != nil {
		return err
	}
	pause(ctx, takes)
	return ctx.Err()
}

// ClearAlarm of NOSPACE is undone at once by a member that is still over its quota.
func (c *client) ClearAlarm(ctx context.Context, alarm string) error {
	return c.change(ctx, "clear "+alarm, func(cluster *cluster, _ *process) error {
		if alarm == etcd.AlarmCorrupt {
			if cluster.corrupted() > 0 {
				c.program.world.Violate("the alarm CORRUPT was cleared although a member is")
			}
			cluster.db.Corrupt = false
			return nil
		}
		full := cluster.find(func(m *member) bool {
			p := cluster.processOf(m)
			return p != nil && p.disk.db.Old+p.disk.unused >= int64(p.quotaGiB)<<30
		})
		cluster.db.NoSpace = cluster.db.NoSpace && full != nil
		return nil
	})
}

func (c *client) Hash(ctx context.Context, revision int64) (hash etcd.Hash, err error) {
	var refusal error
	err = c.read(ctx, func(p *process) {
		cluster := p.disk.cluster
		stallsLeader := len(cluster.members) > 1 && cluster.leader.id == p.disk.memberID && c.program.Size >= slowToHash
		if stallsLeader && cluster.corrupted() == 0 && !cluster.db.Corrupt {
			c.program.world.Violate("the leader on %s has hashed a large database, so leases expire", p.host.machine.Name)
		}
		revision = cmp.Or(revision, p.disk.db.Revision)
		sum := uint32(revision) + uint32(p.disk.corruption)
		hash = etcd.Hash{Revision: revision, CompactRevision: p.disk.db.Compacted, Sum: sum}
		if revision < p.disk.db.Compacted {
			refusal = rpctypes.ErrCompacted
		}
	})
	return hash, errors.Join(err, refusal)
}

func (c *client) Snapshot(ctx context.Context) (io.ReadCloser, error) {
	var file []byte
	var failure error
	err := c.read(ctx, func(p *process) { file, failure = c.program.snapshotOf(p.disk) })
	return io.NopCloser(bytes.NewReader(file)), errors.Join(err, failure)
}

func (*client) Close() error { return nil }
