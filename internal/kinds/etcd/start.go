package etcd

import (
	"context"
	"fmt"
	"strings"
	"time"

	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/parallel"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
)

const (
	// startTimeout bounds the wait in one pass. A member that needs longer is left running.
	startTimeout = 20 * time.Second
	pollInterval = 50 * time.Millisecond
)

// prepare does not fail, since etcd can still be started on a host whose run has failed.
func (c *cluster) prepare(ctx context.Context, m *member) error {
	m.Unfit = m.Converge(ctx, c.desired(m).Run)
	return nil
}

func (c *cluster) mark(ctx context.Context, m *member) error { return m.Mark(ctx) }

// bootstrap reads only the record of the other members, which start at the same time.
func (c *cluster) bootstrap(ctx context.Context, m *member) error {
	var peers []string
	for _, peer := range c.members {
		if c.recordOf(peer).Admitted {
			peers = append(peers, peer.Slot+"="+peer.peerURL())
		}
	}
	vars := hosts.Vars{"token": c.record.Get().Token, "initial_cluster": strings.Join(peers, ",")}
	return c.startWith(ctx, m, c.script("bootstrap", vars))
}

func (c *cluster) startLearner(ctx context.Context, joiner *member) error {
	peers := []string{joiner.Slot + "=" + joiner.peerURL()}
	for _, m := range c.members {
		// The others' names need only differ, and a replaced member has the joiner's own.
		if m != joiner && c.seen.Member(m.key).Role != plan.NotMember {
			peers = append(peers, "_"+c.hexID(m)+"="+m.peerURL())
		}
	}
	return c.startWith(ctx, joiner, c.script("start_learner", hosts.Vars{
		"member_id":       c.hexID(joiner),
		"token":           c.record.Get().Token,
		"initial_cluster": strings.Join(peers, ","),
	}))
}

func (c *cluster) start(ctx context.Context, m *member) error {
	return c.startWith(ctx, m, c.script("start", hosts.Vars{"peers": c.peersOf(m)}))
}

func (c *cluster) restart(ctx context.Context, m *member) error {
	c.allowAnotherTransfer(m)
	return c.startWith(ctx, m, c.script("restart", nil))
}

// startWith runs a script that starts etcd, and waits until that is healthy.
func (c *cluster) startWith(ctx context.Context, m *member, script hosts.Script) error {
	m.logOut()
	err := m.Do(ctx, script)
	if err == nil {
		m.Report(resource.EventStep, "waiting for etcd to answer")
		err = c.awaitHealth(ctx, m)
	}
	if err != nil {
		m.ReportJournal(ctx, unit(), err.Error())
		return err
	}
	m.Report(resource.EventDone, "etcd is healthy")
	return nil
}

func (c *cluster) awaitHealth(ctx context.Context, m *member) error {
	deadline := time.Now().Add(startTimeout)
	for {
		if err := c.checkHealth(ctx, m); err == nil || time.Now().After(deadline) {
			return err
		}
		if err := service.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}

// writePeers tells each member whom to ask, at its next start, whether it still belongs.
// One that misses this only asks fewer.
func (c *cluster) writePeers(ctx context.Context) {
	voters := c.membersWhere(func(m plan.Member) bool { return m.Manageable() && m.Votes() })
	parallel.Each(voters, func(m *member) error {
		return m.Do(ctx, c.script("write_peers", hosts.Vars{"peers": c.peersOf(m), "member_id": c.hexID(m)}))
	})
}

func (c *cluster) peersOf(own *member) string {
	var addresses []string
	for _, m := range c.members {
		if m != own && c.recordOf(m).Admitted {
			addresses = append(addresses, m.address)
		}
	}
	return strings.Join(addresses, " ")
}

// hexID is the member's id as etcd prints it.
func (c *cluster) hexID(m *member) string { return fmt.Sprintf("%x", c.seen.Member(m.key).MemberID) }
