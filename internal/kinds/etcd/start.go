package etcd

import (
	"cmp"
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
	// exitPollInterval is longer, since that takes a command on the host.
	exitPollInterval = time.Second
	// bootstrapStagger keeps new members from starting at the same moment. Each opens its peer port, and then asks the
	// others whether the cluster exists. Two that ask each other before they serve both wait for a second.
	bootstrapStagger = 75 * time.Millisecond
)

// prepare does not fail, since etcd can still be started on a host whose run has failed.
func (c *cluster) prepare(ctx context.Context, m *member) error {
	m.mended = true
	m.Unfit = m.Converge(ctx, c.desired(m).Run)
	return nil
}

func (c *cluster) mark(ctx context.Context, m *member) error { return m.Mark(ctx) }

// bootstrap reads only the record of the other members, which start at the same time.
func (c *cluster) bootstrap(ctx context.Context, m *member) error {
	var peers []string
	var delay time.Duration
	for _, peer := range c.members {
		if peer == m {
			delay = time.Duration(len(peers)) * bootstrapStagger
		}
		if c.recordOf(peer).Admitted {
			peers = append(peers, peer.Slot+"="+peer.peerURL())
		}
	}
	if err := service.Sleep(ctx, delay); err != nil {
		return err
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
	c.memory.logins.Delete(m.key)
	err := m.Do(ctx, script)
	// systemctl fails too if etcd exits at once.
	if err == nil || m.Probe(ctx, c.probe(m)) == nil && m.awaitsRestart() {
		return c.awaitStart(ctx, m)
	}
	m.ReportJournal(ctx, unit(), err.Error())
	return err
}

// awaitStart does not fail for an etcd that runs on, or that systemd keeps starting: the next observation tells more.
func (c *cluster) awaitStart(ctx context.Context, m *member) error {
	m.mended = false
	m.Report(resource.EventStep, "waiting for etcd to answer")
	unhealthy := c.awaitHealth(ctx, m)
	if unhealthy == nil {
		m.Report(resource.EventDone, "etcd is healthy")
		return nil
	}
	if err := m.Probe(ctx, c.probe(m)); err != nil {
		return err
	}
	if m.Facts.Has("running") && !m.keepsExiting() && m.receivedBytes() >= leastTransfer {
		return nil
	}
	m.ReportJournal(ctx, unit(), unhealthy.Error())
	if m.Facts.Has("running") || m.keepsExiting() {
		return nil
	}
	return cmp.Or(c.explain(m, c.lastExit(ctx, m)), unhealthy)
}

// awaitHealth gives up early once two more tries of systemd have failed.
func (c *cluster) awaitHealth(ctx context.Context, m *member) error {
	began := time.Now()
	probed := began
	mostRestarts := -1
	for {
		unhealthy := c.checkHealth(ctx, m)
		if unhealthy == nil || time.Since(began) > startTimeout {
			return unhealthy
		}
		if time.Since(probed) > exitPollInterval && m.Probe(ctx, c.probe(m)) == nil {
			probed = time.Now()
			restarts := m.Facts.Int("NRestarts")
			if mostRestarts < 0 {
				mostRestarts = restarts + 1
			}
			if restarts > mostRestarts {
				return unhealthy
			}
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
