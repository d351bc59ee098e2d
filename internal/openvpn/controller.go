// Package openvpn keeps VPN servers and their users. A server's pass does all the work,
// for any number of users at once; a user's pass only waits for its server's.
package openvpn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/addon"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/machine"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/store"
)

const (
	// settleTimeout is for what goes on by itself after a step: a start, and the first look-up of names.
	settleTimeout = 20 * time.Second
	pollInterval  = 100 * time.Millisecond
	// mostRepeats ends a pass whose step does not help. The CRL is rightly published once for each batch.
	mostRepeats = 8
)

// Controller is the reconcile.Controller of the kind OpenVpn.
type Controller struct {
	Store       *store.Store
	Hosting     *hosting.Service
	Connections *machine.Connections
	Bundle      *bundle.Bundle
	Content     *agent.Content
	Addons      *addon.Catalogue
	// Wake asks for a pass over a resource.
	Wake func(kind, id string)
}

// Reconcile implements reconcile.Controller.
func (c *Controller) Reconcile(ctx context.Context, pass *reconcile.Pass) error {
	s, err := store.Fetch(ctx, c.Store, func(tx *store.Tx) (*server, error) {
		if err := pass.Guard(tx); err != nil {
			return nil, err
		}
		return c.read(tx, pass.Resource)
	})
	if err != nil {
		return err
	}
	s.pass = pass
	if err := s.enrol(); err != nil {
		return err
	}
	if err := s.save(); err != nil {
		return err
	}
	return s.reconcile(ctx)
}

func (s *server) converge(ctx context.Context) error {
	taken, settled := map[string]int{}, time.Time{}
	for {
		seen, err := s.observe(ctx)
		if err != nil {
			return err
		}
		steps := plan(seen)
		needsProof := len(steps) == 0 || len(s.retired) > 0 && steps[0].action.handsOver()
		var trouble error
		if needsProof || s.resource.Status.Paused {
			trouble = s.verify(ctx)
		}
		s.pending = texts(steps)
		s.pass.Publish(s.status(), s.pending...)
		if err := s.acknowledge(ctx, seen); err != nil {
			return err
		}
		if len(steps) == 0 || needsProof && trouble != nil {
			if trouble == nil || cmp.Or(s.fault, s.unfit) != nil || time.Now().After(settled) {
				return trouble
			}
			select {
			case <-ctx.Done():
			case <-time.After(pollInterval):
			}
			continue
		}
		if taken[steps[0].text]++; taken[steps[0].text] > mostRepeats {
			return fmt.Errorf("%s did not have the intended effect", steps[0].text)
		}
		if err := s.take(ctx, seen, steps[0]); err != nil {
			return err
		}
		settled = time.Now().Add(settleTimeout)
	}
}

func texts(steps []step) (all []string) {
	for _, s := range steps {
		all = append(all, s.text)
	}
	return all
}

// Delete implements reconcile.Controller.
func (c *Controller) Delete(ctx context.Context, pass *reconcile.Pass) error {
	const step = "removing the server from its host"
	var cutting error
	if pass.Resource.Status.Paused {
		// The users have gone without waiting for a server that is going too, so they are cut off now.
		cutting = c.Reconcile(ctx, pass)
	}
	pass.Publish(pass.Resource.Status.Observed, step)
	if err := pass.Step(step); err != nil {
		if errors.Is(cutting, reconcile.ErrPaused) {
			return err
		}
		return errors.Join(err, cutting)
	}
	return c.Hosting.ReleaseAll(ctx, pass)
}
