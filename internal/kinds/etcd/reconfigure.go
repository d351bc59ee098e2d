package etcd

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/parallel"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
)

const (
	// etcd refuses a change for five seconds after a member has joined or restarted.
	reconfigureTimeout = 20 * time.Second
	reconfigureRetry   = 200 * time.Millisecond
)

type (
	// coordinator returns the member to which a change of the subject is sent, or nil.
	coordinator func(c *cluster, subject *member) *member
	// membershipCall is one call to etcd that changes who votes or leads.
	membershipCall func(ctx context.Context, client Client, subject *member, s plan.Step) error
)

func addLearner(ctx context.Context, client Client, subject *member, _ plan.Step) error {
	return client.AddLearner(ctx, subject.peerURL())
}

func promote(ctx context.Context, client Client, _ *member, s plan.Step) error {
	return client.Promote(ctx, s.Members[0].MemberID)
}

func transferLeadership(ctx context.Context, client Client, _ *member, s plan.Step) error {
	return client.MoveLeader(ctx, s.Successor.MemberID)
}

func remove(ctx context.Context, client Client, _ *member, s plan.Step) error {
	return client.Remove(ctx, s.Members[0].MemberID)
}

func throughItself(_ *cluster, subject *member) *member { return subject }

// throughOtherVoter prefers the leader, since that forwards nothing.
func throughOtherVoter(c *cluster, subject *member) *member {
	others := slices.DeleteFunc(slices.Clone(c.seen.Members), func(m plan.Member) bool {
		return m.Key == subject.key || !m.Votes() || !m.Healthy
	})
	if len(others) == 0 {
		return nil
	}
	return c.member(slices.MinFunc(others, func(a, b plan.Member) int { return plan.TrueFirst(a.Leads, b.Leads) }).Key)
}

// throughAnyVoter is for a change that a lone member can make to itself.
func throughAnyVoter(c *cluster, subject *member) *member {
	return cmp.Or(throughOtherVoter(c, subject), subject)
}

// reconfiguration makes one try at each step. A call that failed may have committed, and what made it safe may have
// changed, so it is never simply repeated: the planner looks again and asks again. Once the time for that has run
// out, the membership stays as it is for the rest of the pass.
func reconfiguration(through coordinator, call membershipCall) executor {
	return func(c *cluster, s plan.Step) service.Step {
		subject := c.member(s.Members[0].Key)
		run := func(ctx context.Context) error {
			err := c.reconfigure(ctx, s, through(c, subject), call)
			subject.lastFailure[s.Action] = err
			if err == nil {
				return nil
			}
			if c.Attempts(string(s.Action), subject.key) == 1 {
				subject.Report(resource.EventStep, "waiting: "+err.Error())
			}
			return service.Sleep(ctx, reconfigureRetry)
		}
		giveUp := func(string) {
			cause := cmp.Or(subject.lastFailure[s.Action], errors.New("it did not have the intended effect"))
			c.stalled = stepFailed(s.String(), cause)
		}
		return service.Step{
			Run:     run,
			Limit:   service.Limit{Within: reconfigureTimeout},
			Targets: []string{subject.key},
			GiveUp:  giveUp,
		}
	}
}

func (c *cluster) reconfigure(ctx context.Context, s plan.Step, through *member, call membershipCall) error {
	subject := c.member(s.Members[0].Key)
	if err := c.confirm(ctx, subject); err != nil {
		return err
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
	return call(ctx, client, subject, s)
}

// confirm looks once more at what the decision rests on, since one slow host makes an observation seconds old.
func (c *cluster) confirm(ctx context.Context, subject *member) error {
	return errors.Join(parallel.Each(c.members, func(m *member) error {
		state := c.stateOf(m)
		if m == subject && state.Lost() {
			if err := c.confirmLost(ctx, m); err != nil {
				return state.Attribute(err)
			}
		}
		if state.Healthy {
			return state.Attribute(c.checkHealth(ctx, m))
		}
		return nil
	})...)
}

func (c *cluster) confirmLost(ctx context.Context, m *member) error {
	if err := m.Probe(ctx, c.probe(m)); err != nil {
		return err
	}
	if m.Facts.Has("data") {
		return errors.New("its data is back")
	}
	return c.checkDisk(m)
}

// allowAnotherTransfer is for a member that has had its turn as a follower.
// It may come to lead again, and a later transfer is then no repeat of the last.
func (c *cluster) allowAnotherTransfer(m *member) {
	c.ForgetAttempts(string(plan.TransferLeadership), m.key)
}
