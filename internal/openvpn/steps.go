package openvpn

import (
	"context"
	"fmt"
	"strings"

	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/resource"
)

func (s *server) take(ctx context.Context, seen situation, next step) error {
	announce := s.pass.Step
	if next.action.urgent() {
		announce = s.pass.UrgentStep
	}
	if err := announce(next.text); err != nil {
		return err
	}
	err := s.act(ctx, seen, next.action)
	switch {
	case s.pass.Err() != nil:
		return s.pass.Err()
	case err == nil:
		return nil
	case next.action.urgent() && s.needsRun && s.unfit == nil:
		s.damaged = true // the run may mend what the step lacked
		return nil
	}
	return fmt.Errorf("%s: %w", next.text, err)
}

func (s *server) act(ctx context.Context, seen situation, a action) error {
	switch a {
	case cut:
		return s.exec(ctx, cutScript(seen.intruders))
	case revoke:
		return s.sign(ctx, pkiWork{revoke: seen.pki.revoke})
	case publishCRL:
		return s.exec(ctx, s.crl().script())
	case release:
		return s.release(ctx, s.vm)
	case releaseRetired:
		s.predecessor = nil
		return s.release(ctx, s.retired...)
	case claim:
		if err := s.Hosting.Acquire(ctx, s.pass, []hosting.Want{s.want()}); err != nil {
			return err
		}
		return s.Store.Read(ctx, s.readVMs)
	case prepare:
		s.unfit = s.prepare(ctx) // what does not depend on the run goes on
		return nil
	case mark:
		s.markBehind = false
		return s.host.Mark(ctx, s.owner)
	case confirm:
		proof, err := s.Connections.Fresh(ctx, s.vm.MachineID)
		if err != nil {
			return fmt.Errorf("%w; ufw goes off again within 20 minutes", err)
		}
		_ = proof.Close()
		// Unless it is quiet, systemctl asks about the timer once it has gone, and systemd logs an error.
		return s.exec(ctx, "systemctl stop --quiet "+rollbackTimer+"\n")
	case issue:
		return s.sign(ctx, seen.pki)
	case publish:
		return s.exec(ctx, s.publishScript())
	case startVPN:
		if seen.links.running && seen.links.stale {
			return s.start(ctx, vpnUnit, "systemctl stop "+linksUnit+"\n") // it may hold OpenVPN's new port
		}
		return s.start(ctx, vpnUnit, "")
	case startLinks:
		return s.start(ctx, linksUnit, "")
	case detach:
		return s.detach(ctx)
	case attach:
		return s.attach(ctx)
	}
	return fmt.Errorf("unknown action %d", a)
}

func (s *server) release(ctx context.Context, vms ...hosting.Holding) error {
	for _, vm := range vms {
		if err := s.Hosting.Release(ctx, s.pass, vm); err != nil {
			return err
		}
	}
	return s.Store.Read(ctx, s.readVMs)
}

func (s *server) exec(ctx context.Context, script string) error {
	_, err := s.host.Exec(ctx, s.owner, script)
	return err
}

func (s *server) prepare(ctx context.Context) error {
	if len(s.drift) > 0 {
		s.report(resource.EventDrift, strings.Join(s.drift, "; "))
	}
	run, _ := s.planRun()
	if err := s.host.Converge(ctx, s.owner, run); err != nil {
		return err
	}
	s.needsRun, s.markBehind, s.damaged = false, false, false
	s.report(resource.EventDone, "prepared")
	return nil
}

func (s *server) start(ctx context.Context, unit, first string) error {
	err := s.exec(ctx, first+"systemctl restart "+unit+"\n")
	if err != nil {
		journal, _ := s.host.Query(ctx, "journalctl --unit "+unit+" --lines 20 --output cat --no-pager\n") // the failure is told with or without it
		s.pass.Report(resource.Event{Host: s.vm.Machine.Metadata.Name, Type: resource.EventFailed, Message: unit + " does not start", Output: journal})
		return fmt.Errorf("%s does not start; `airlift describe` has its journal", unit)
	}
	return nil
}

func (s *server) detach(ctx context.Context) error {
	if err := s.Hosting.Detach(ctx, s.record.Attachment.FloatingID, s.record.Attachment.ClaimID); err != nil {
		return err
	}
	s.record.Attachment = attachment{}
	return s.save()
}

func (s *server) attach(ctx context.Context) error {
	s.record.Attachment = s.attachment()
	s.record.Attachment.Done = false
	if err := s.save(); err != nil {
		return err
	}
	if err := s.Hosting.Attach(ctx, s.floating.Key(), s.vm.Claim); err != nil {
		return err
	}
	s.record.Attachment.Done = true
	return s.save()
}
