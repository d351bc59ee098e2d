package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/parallel"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

const (
	// startTimeout bounds the wait in one pass. A member that needs longer is left running.
	startTimeout = 20 * time.Second
	pollInterval = 50 * time.Millisecond
)

// attempt is what a pass remembers of an action on a seat, so that it cannot go on repeating it.
type attempt struct {
	first time.Time
	err   error
}

// take carries out a step. If it fails, that shows in the next situation and the pass goes on
// with what else it can do. An error ends the pass: the step must not be taken, or the store failed.
func (c *cluster) take(ctx context.Context, seen situation, s step) error {
	if err := c.pass.Step("", s.String()); err != nil {
		return err
	}
	if err := c.remember(seen.committedTo(s)); err != nil {
		return err
	}
	members := slices.DeleteFunc(slices.Clone(c.members), func(m *member) bool { return !s.has(m.key) })
	if s.action == restart || s.action == defragment {
		// The member may come to lead again, and a later transfer is then no repeat of the last.
		delete(members[0].attempts, handOver)
	}
	switch {
	case s.action.reconfigures():
		c.reconfigure(ctx, s, members[0])
	case s.action.isChore():
		return c.doChore(ctx, s, members)
	case s.action == claim:
		return c.claim(ctx)
	case s.action == release:
		return c.release(ctx, members)
	default:
		parallel.Each(members, func(m *member) error {
			c.workOn(ctx, s.action, m)
			return nil
		})
	}
	if s.action == open {
		c.introduce(ctx)
	}
	return c.pass.Err()
}

// introduce tells each member whom to ask, at its next start, whether it still belongs. One that misses this only asks fewer.
func (c *cluster) introduce(ctx context.Context) {
	parallel.Each(c.members, func(m *member) error {
		if !m.workable() || !m.votes() {
			return nil
		}
		return c.exec(ctx, m, c.peersScript(m)+fmt.Sprintf("echo %x | replace_file %s\n", m.memberID, identityFile))
	})
}

func (c *cluster) claim(ctx context.Context) error {
	var held []hosting.Allocation
	for _, m := range c.members {
		held = append(held, m.Allocation)
	}
	shortage := c.Hosting.Acquire(ctx, c.pass, vacancies(c.spec, held))
	if err := c.pass.Err(); err != nil {
		return err
	}
	c.shortage = shortage
	return c.reseat(ctx)
}

func (c *cluster) release(ctx context.Context, members []*member) error {
	errs := parallel.Each(members, func(m *member) error {
		m.logOut()
		return c.Hosting.Release(ctx, c.pass, m.Allocation)
	})
	if err := errors.Join(errs...); err != nil {
		return err
	}
	c.shortage = nil
	if err := c.reseat(ctx); err != nil {
		return err
	}
	c.introduce(ctx)
	return nil
}

func (c *cluster) reseat(ctx context.Context) error {
	held, err := store.Fetch(ctx, c.Store, func(tx *store.Tx) ([]hosting.Allocation, error) {
		if err := c.pass.Guard(tx); err != nil {
			return nil, err
		}
		return hosting.Allocations(tx, c.resource)
	})
	if err != nil {
		return err
	}
	return c.seat(held)
}

func (c *cluster) workOn(ctx context.Context, a action, m *member) {
	if _, repeated := m.attempts[a]; repeated {
		m.fault = fmt.Errorf("%s did not have the intended effect", a.on("it"))
	} else if err := c.act(ctx, a, m); a == prepare {
		m.unfit = err
	} else if err != nil {
		m.fault = fmt.Errorf("%s failed: %w", a.on("it"), err)
	}
	m.attempts[a] = attempt{}
}

func (c *cluster) act(ctx context.Context, a action, m *member) error {
	switch a {
	case prepare:
		return c.prepare(ctx, m)
	case mark:
		m.markBehind = false
		return m.host.Mark(ctx, m.owner)
	case bootstrap:
		return c.start(ctx, m, c.bootstrapScript())
	case launch:
		return c.start(ctx, m, c.launchScript(m))
	case start:
		return c.start(ctx, m, c.peersScript(m)+startScript)
	case silence:
		m.logOut()
		// Each restore has a name of its own, or a second would destroy what a mistaken first had replaced.
		return c.exec(ctx, m, c.setAsideScript(fmt.Sprint("member.before-", c.record.RestoredRevision)))
	case install:
		return c.install(ctx, m)
	case restart:
		return c.start(ctx, m, restartScript)
	case secure:
		defer c.logOut()
		return c.secure(ctx, m)
	case open:
		return c.open(ctx, m)
	}
	return fmt.Errorf("unknown action %q", a)
}

func (c *cluster) exec(ctx context.Context, m *member, script string) error {
	_, err := m.host.Exec(ctx, m.owner, hosts.Inline(script))
	return err
}

func (c *cluster) prepare(ctx context.Context, m *member) error {
	if len(m.drift) > 0 {
		c.report(m, resource.EventDrift, strings.Join(m.drift, "; "))
	}
	if err := m.host.Converge(ctx, m.owner, m.run); err != nil {
		return err
	}
	m.needsRun, m.markBehind = false, false
	c.report(m, resource.EventDone, "prepared")
	return nil
}

func (c *cluster) start(ctx context.Context, m *member, script string) error {
	m.logOut()
	err := c.exec(ctx, m, script)
	if err == nil {
		c.report(m, resource.EventStep, "waiting for etcd to answer")
		err = c.awaitHealth(ctx, m)
	}
	if err != nil {
		journal, _ := m.host.Query(ctx, hosts.Inline(journalOf(unit))) // the failure is told with or without it
		c.pass.Report(resource.Event{Host: m.Machine.Name, Type: resource.EventFailed, Message: err.Error(), Output: journal})
		return err
	}
	c.report(m, resource.EventDone, "etcd is healthy")
	return nil
}

func (c *cluster) awaitHealth(ctx context.Context, m *member) error {
	deadline := time.Now().Add(startTimeout)
	for {
		if err := c.checkHealth(ctx, m); err == nil || time.Now().After(deadline) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}
