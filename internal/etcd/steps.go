package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"airlift.example/airlift/internal/parallel"
	"airlift.example/airlift/internal/resource"
)

const (
	// startTimeout bounds the wait in one pass. A member that needs longer is left running.
	startTimeout = 20 * time.Second
	pollInterval = 50 * time.Millisecond
)

// take carries out a step. A member on which it fails gets a fault, and the pass
// goes on with the others; the error is only for a record that cannot be saved.
func (c *cluster) take(ctx context.Context, s step) error {
	if err := c.advance(s.action.phase()); err != nil {
		return err
	}
	c.pass.Step(s.String())
	members := slices.DeleteFunc(slices.Clone(c.members), func(m *member) bool {
		return !slices.ContainsFunc(s.members, func(chosen memberState) bool { return chosen.id == m.id })
	})
	parallel.Each(members, func(m *member) error {
		if m.taken[s.action] {
			m.fault = fmt.Errorf("%s it did not have the intended effect", s.action)
		} else if err := c.act(ctx, s.action, m); s.action == prepare {
			m.unfit = err
		} else if err != nil {
			m.fault = fmt.Errorf("%s it failed: %w", s.action, err)
		}
		m.taken[s.action] = true
		return nil
	})
	if s.action == secure || s.action == restart {
		c.logOut()
	}
	return nil
}

// advance records that the cluster has reached at least the phase.
func (c *cluster) advance(p phase) error {
	if p <= c.record.Phase {
		return nil
	}
	c.record.Phase, c.record.ClusterID = p, c.clusterID
	return c.pass.SaveRecord(c.record)
}

func (c *cluster) act(ctx context.Context, a action, m *member) error {
	switch a {
	case prepare:
		return c.prepare(ctx, m)
	case mark:
		m.markBehind = false
		return m.host.Mark(ctx, m.owner)
	case bootstrap:
		return c.start(ctx, m, bootstrapScript(c.record.Token, c.members))
	case start:
		return c.start(ctx, m, startScript)
	case restart:
		return c.start(ctx, m, restartScript)
	case secure:
		return c.secure(ctx, m)
	case open:
		return c.open(ctx, m)
	}
	return fmt.Errorf("unknown action %q", a)
}

func (c *cluster) exec(ctx context.Context, m *member, script string) error {
	_, err := m.host.Exec(ctx, m.owner, script)
	return err
}

func (c *cluster) prepare(ctx context.Context, m *member) error {
	if err := m.host.Converge(ctx, m.owner, m.run); err != nil {
		return err
	}
	m.needsRun, m.markBehind = false, false
	c.report(m, resource.EventDone, "prepared")
	return nil
}

func (c *cluster) start(ctx context.Context, m *member, script string) error {
	err := c.exec(ctx, m, script)
	if err == nil {
		c.report(m, resource.EventStep, "waiting for etcd to answer")
		err = c.awaitHealth(ctx, m)
	}
	if err != nil {
		journal, _ := m.host.Query(ctx, journalScript) // the failure is told with or without it
		c.pass.Report(resource.Event{Host: m.machine.Metadata.Name, Type: resource.EventFailed, Message: err.Error(), Output: journal})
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

// secure can be repeated from any point at which it was cut short.
func (c *cluster) secure(ctx context.Context, m *member) error {
	client, err := c.logIn(ctx, m)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if _, err = client.UserAdd(ctx, rootUser, c.spec.RootPassword); errors.Is(err, rpctypes.ErrUserAlreadyExist) {
		_, err = client.UserChangePassword(ctx, rootUser, c.spec.RootPassword)
	}
	if err != nil {
		return err
	}
	if _, err := client.RoleAdd(ctx, rootUser); err != nil && !errors.Is(err, rpctypes.ErrRoleAlreadyExist) {
		return err
	}
	if _, err := client.UserGrantRole(ctx, rootUser, rootUser); err != nil {
		return err
	}
	_, err = client.AuthEnable(ctx)
	return err
}

// open lets clients in only after this very member has turned away one without a login.
func (c *cluster) open(ctx context.Context, m *member) error {
	anonymous, err := c.connect(ctx, m, "", "")
	if err != nil {
		return err
	}
	defer anonymous.Close()
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if _, err := anonymous.Get(call, "airlift"); err == nil {
		return errors.New("etcd still serves clients without a login")
	} else if !errors.Is(err, rpctypes.ErrUserEmpty) {
		return err
	}
	if err := c.exec(ctx, m, openScript); err != nil {
		return err
	}
	c.report(m, resource.EventDone, "serving clients")
	return nil
}
