package etcd

import (
	"context"

	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/pki"
)

// upgrade changes only the record. The member's run and its restart follow as steps of their own.
func (c *cluster) upgrade(_ context.Context, m *member) error {
	return c.recordAndReload(func(r *record) {
		r.editMember(m, func(kept *memberRecord) {
			kept.Version = r.Version
			kept.Outdated = true
		})
	})
}

func (c *cluster) rotateCA(context.Context, plan.Step) error {
	successor, err := c.record.Get().Authority.Successor(authorityName(c.Resource))
	if err != nil {
		return err
	}
	return c.changeAuthority(successor)
}

func (c *cluster) retireCA(context.Context, plan.Step) error {
	return c.changeAuthority(c.record.Get().Authority.Alone())
}

func (c *cluster) changeAuthority(next pki.Authority) error {
	asked, _ := c.Operation(VerbRotateCA)
	return c.recordAndReload(func(r *record) {
		r.RotatedFor = asked.ID
		r.Authority = next
	})
}

// callJob is for one call that goes through the whole database. It has no deadline, since etcd tells nothing of its
// progress: a member that hangs is restarted, and that ends the call.
func (c *cluster) callJob(m *member, subject string, call func(context.Context, Client) error) *job {
	logIn := c.rootLogin(m)
	via := m.Conn()
	return &job{subject: subject, run: func(ctx context.Context, _ *meter) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		// etcd's client would wait for ever to connect again.
		go func() {
			select {
			case <-via.Done():
				cancel()
			case <-ctx.Done():
			}
		}()
		client, err := logIn(ctx, via)
		if err != nil {
			return err
		}
		defer client.Close()
		return call(ctx, client)
	}}
}

func (c *cluster) compact(ctx context.Context, m *member) (*job, error) {
	if _, err := c.logIn(ctx, m); err != nil {
		return nil, err
	}
	revision := c.revision
	j := c.callJob(m, "old revisions to be dropped", func(ctx context.Context, client Client) error {
		return client.Compact(ctx, revision)
	})
	j.finish = func(c *cluster) error {
		c.compacted = true
		return c.record.Set(func(r *record) { r.CompactedAt = revision })
	}
	return j, nil
}

// defragment does nothing to a member that has been elected since the observation: the planner moves leadership first.
func (c *cluster) defragment(ctx context.Context, m *member) (*job, error) {
	c.allowAnotherTransfer(m)
	client, err := c.logIn(ctx, m)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	status, err := client.Status(ctx)
	if err != nil {
		return nil, err
	}
	if seen := c.seen.Member(m.key); status.LeaderID == seen.MemberID && !seen.Leads {
		return nil, nil
	}
	m.defragmented = true
	return c.callJob(m, m.Label()+" to be defragmented", func(ctx context.Context, client Client) error {
		return client.Defragment(ctx)
	}), nil
}

func clearAlarm(alarm string) memberWork {
	return func(c *cluster, ctx context.Context, m *member) error {
		client, err := c.logIn(ctx, m)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		return client.ClearAlarm(ctx, alarm)
	}
}
