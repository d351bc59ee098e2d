package openvpn

import (
	"context"
	"errors"

	policy "airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/preview"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// Replace reads the operation that moves a server to another VM.
func (c *Controller) Replace([]byte) (admission.Operation, error) {
	var caller policy.Rights
	return admission.Operation{
		Arguments: struct{}{},
		Authorize: func(_ *store.Tx, rights policy.Rights) error {
			caller = rights
			return nil
		},
		Begin: func(tx *store.Tx, r *resource.Resource) error {
			s, err := c.read(tx, r)
			if err != nil {
				return err
			}
			return c.Hosting.ReplaceAs(tx, caller, r, s.want())
		},
	}, nil
}

// Rehearse is the preview.Rehearsal of an OpenVpn.
func (c *Controller) Rehearse(tx *store.Tx, r *resource.Resource) (preview.Forecaster, error) {
	s, err := c.read(tx, r)
	if err != nil {
		return nil, err
	}
	claims := s.vm.Machine == nil
	var shortage error
	if claims {
		if shortage = c.Hosting.Rehearse(tx, r, []hosting.Want{s.want()}); shortage != nil && !errors.Is(shortage, hosting.ErrShortage) {
			return nil, shortage
		}
	}
	return func(ctx context.Context, p *api.Plan) {
		if err := errors.Join(shortage, s.forecast(ctx, p, claims && shortage == nil)); err != nil {
			p.Obstacle = err.Error()
		}
	}, s.readVMs(tx)
}

// forecast does not visit a VM that is not claimed yet.
func (s *server) forecast(ctx context.Context, p *api.Plan, claims bool) error {
	if err := s.enrol(); err != nil {
		return err
	}
	switch {
	case claims && s.vm.Machine == nil:
		p.Claims = []api.Claim{{}}
	case claims:
		p.Claims, s.needsRun = []api.Claim{{Machine: s.vm.Machine.Metadata.Name, PrivateIPv4: s.privateAddress}}, true
	case s.vm.Machine == nil:
		return nil
	default:
		s.fault = s.observeHost(ctx)
	}
	seen, err := s.situation()
	seen.addressPending = false
	p.Steps = texts(plan(seen))
	return errors.Join(err, s.fault, s.unfit)
}
