package openvpn

import (
	"context"
	"fmt"
	"slices"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
)

// mostRepeats is more than one, since a step can bring about another with the same text, as a run does a restart.
const mostRepeats = 8

func (d *deployment) executable(s step) service.Step {
	run := func(ctx context.Context) error {
		err := s.execute(d, ctx)
		if err == nil {
			return nil
		}
		if s.urgent && d.host.NeedsRun && d.host.Unfit == nil && !d.damaged {
			d.damaged = true // the run may restore what the step lacked
			return nil
		}
		return condition.New(condition.StepFailed, "%s: %w", s.text, err)
	}
	return service.Step{
		Name: s.name, Text: s.text, Urgent: s.urgent, Run: run, Limit: service.Limit{Times: mostRepeats},
	}
}

func (d *deployment) cutOff(ctx context.Context) error {
	ids := slices.DeleteFunc(slices.Clone(d.seen.unauthorized), func(id string) bool { return !resource.IsID(id) })
	return d.host.Do(ctx, scripts().Script("cut_off", nil, ids...))
}

func (d *deployment) publishCRL(ctx context.Context) error {
	return d.host.Do(ctx, scripts().Script("write_files", nil, fileArguments(d.crl())...))
}

func (d *deployment) releaseGone(ctx context.Context) error { return d.Release(ctx, d.host) }

func (d *deployment) claim(ctx context.Context) error {
	if err := d.Acquire(ctx); err != nil {
		return err
	}
	return d.Shortage
}

// prepare does not fail, so that what does not depend on the run goes on.
func (d *deployment) prepare(ctx context.Context) error {
	d.host.Unfit = d.host.Converge(ctx, d.desired().Run)
	if d.host.Unfit == nil {
		d.damaged = false
	}
	return nil
}

func (d *deployment) confirmFirewall(ctx context.Context) error {
	proof, err := d.Connections.Fresh(ctx, d.host.MachineID)
	if err != nil {
		return fmt.Errorf("%w; the new firewall goes off again within 20 minutes", err)
	}
	_ = proof.Close()
	return d.host.Do(ctx, scripts().Script("keep_firewall", nil))
}

func (d *deployment) publish(ctx context.Context) error {
	vars := hosts.Vars{"staged_key": ""}
	if d.keyIsStaged() {
		vars["staged_key"] = "yes"
	}
	return d.host.Do(ctx, scripts().Script("publish", vars, fileArguments(d.unpublishedFiles()...)...))
}

func (d *deployment) startOpenVPN(ctx context.Context) error {
	if d.seen.links.running && d.seen.links.stale {
		return d.restart(ctx, vpnUnit(), linksUnit()) // nginx may hold OpenVPN's new port
	}
	return d.restart(ctx, vpnUnit())
}

func (d *deployment) startNginx(ctx context.Context) error { return d.restart(ctx, linksUnit()) }

func (d *deployment) restart(ctx context.Context, unit string, stopFirst ...string) error {
	if d.host.Do(ctx, scripts().Script("restart", hosts.Vars{"unit": unit}, stopFirst...)) == nil {
		return nil
	}
	d.host.ReportJournal(ctx, unit, unit+" does not start")
	return condition.New(condition.Unhealthy, "%s does not start", unit).WithRemedy("`airlift describe` has its journal")
}

func (d *deployment) detachAddress(ctx context.Context) error {
	had := d.record.Get().Attachment
	if err := d.Hosting.Detach(ctx, had.FloatingID, had.ClaimID); err != nil {
		return err
	}
	return d.record.Set(func(r *record) { r.Attachment = attachment{} })
}

// attachAddress records the attempt first, so that an address that may be attached is detached later.
func (d *deployment) attachAddress(ctx context.Context) error {
	begun := d.attachment()
	begun.Done = false
	if err := d.record.Set(func(r *record) { r.Attachment = begun }); err != nil {
		return err
	}
	if err := d.Hosting.Attach(ctx, d.floating.Key(), d.host.Claim); err != nil {
		return err
	}
	return d.record.Set(func(r *record) { r.Attachment.Done = true })
}

func (d *deployment) releaseRetired(ctx context.Context) error {
	d.predecessor = nil
	d.history().collectAtLast(ctx, d.retired)
	return d.Release(ctx, d.retired...)
}
