package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/parallel"
	"airlift.example/airlift/internal/resource"
)

const (
	// etcd refuses a change for five seconds after a member has joined or restarted.
	reconfigureTimeout = 20 * time.Second
	reconfigureRetry   = 500 * time.Millisecond
)

// reconfigure makes one try. A call that failed may have committed, and what made it safe may
// have changed, so it is never simply repeated: the planner looks again and asks again.
func (c *cluster) reconfigure(ctx context.Context, s step, m *member) {
	tried, repeated := m.attempts[s.action]
	if !repeated {
		tried.first = time.Now()
	}
	if time.Since(tried.first) > reconfigureTimeout {
		c.stalled = fmt.Errorf("%s failed: %w", s, cmp.Or(tried.err, errors.New("it did not have the intended effect")))
		return
	}
	if tried.err = c.confirm(ctx, m); tried.err == nil {
		tried.err = c.call(ctx, s, m)
	}
	m.attempts[s.action] = tried
	if tried.err == nil {
		if s.action == promote || s.action == remove {
			c.pass.Advanced()
		}
		return
	}
	if !repeated {
		c.report(m, resource.EventStep, "waiting: "+tried.err.Error())
	}
	select {
	case <-ctx.Done():
	case <-time.After(reconfigureRetry):
	}
}

// confirm looks once more at what the decision rests on, since one slow host makes an observation seconds old.
func (c *cluster) confirm(ctx context.Context, subject *member) error {
	return errors.Join(parallel.Each(c.members, func(m *member) error {
		if m == subject && m.lost() {
			output, err := m.host.Query(ctx, hosts.Inline(c.probeScript()))
			if err := cmp.Or(err, c.readProbe(m, parseProbe(output))); err != nil || m.hasData {
				return m.says(cmp.Or(err, errors.New("its data is back")))
			}
		}
		if m.healthy {
			return m.says(c.checkHealth(ctx, m))
		}
		return nil
	})...)
}

func (c *cluster) call(ctx context.Context, s step, m *member) error {
	through := m
	if s.action != handOver {
		through = c.coordinator(m)
	}
	if through == nil {
		return errors.New("no other voter is healthy")
	}
	client, err := c.logIn(ctx, through)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	switch s.action {
	case add:
		_, err = client.MemberAddAsLearner(ctx, []string{m.peerURL()})
	case promote:
		_, err = client.MemberPromote(ctx, m.memberID)
	case handOver:
		_, err = client.MoveLeader(ctx, s.successor.memberID)
	case remove:
		_, err = client.MemberRemove(ctx, m.memberID)
	}
	return err
}

// coordinator is a healthy voter other than the subject. The leader is best, since it forwards nothing.
func (c *cluster) coordinator(subject *member) *member {
	fit := slices.DeleteFunc(slices.Clone(c.members), func(m *member) bool { return m == subject || !m.votes() || !m.healthy })
	if len(fit) == 0 {
		return nil
	}
	return slices.MinFunc(fit, func(a, b *member) int { return before(a.leads, b.leads) })
}
