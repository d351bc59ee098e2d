package service

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"strings"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

var errNotFenced = errors.New("the host was not inspected and fenced before it was changed")

// Host is one of a resource's VMs during a pass. Different Hosts may be used at once.
type Host struct {
	hosting.Allocation
	HostState
	// Facts are from the last probe.
	Facts Facts
	// DrainRefusal is for a service to say why it cannot spare the host.
	DrainRefusal error

	// asked is the pending drain or undrain of the host, if any.
	asked store.Operation
	pass  *Pass
	conn  hosts.Host
	// inspection is nil until the host has been compared with its receipt, which happens once in a pass.
	inspection *hosts.Inspection
	fenced     bool
	// planned is set in a dry run for a VM that the resource does not hold yet, and so must not visit.
	planned bool
}

// HostState is what a pass knows of a host, whatever runs on it.
type HostState struct {
	// Fault is why nothing can be done to the host. Once set, it stays for the pass.
	Fault error
	// Unreachable says that the fault is a failure to log in, and Gone that the hosting has given up the VM.
	Unreachable, Gone bool
	// Marked says that the host has this resource's owner mark, and MarkBehind that it lacks this generation's.
	Marked, MarkBehind bool
	// NeedsRun says that the host is not as the playbook would leave it.
	NeedsRun bool
	// Outdated says that a run would change the host, although nothing asks for one.
	Outdated bool
	// Unfit is why that run cannot be made, or has failed. What is installed already can still be used.
	Unfit error
}

// Desired is what a service wants of a host.
type Desired struct {
	Run   agent.Run
	Needs agent.Needs
	// Existing is searched for only on a host that is not the resource's yet: one that came later must not hold
	// up repairs.
	Existing hosts.ExistingInstall
	// Changed says that the spec has moved on since the host's last run, which for most services is MarkBehind.
	// Until it has, a newer bundle or playbook is no reason to touch the host.
	Changed bool
	// Lacking says that the probe has shown a need for a run that the receipt cannot show.
	Lacking bool
}

// NewRun returns a run of one of the embedded playbooks, with the daemon's bundle.
func (e *Env) NewRun(playbook string, vars map[string]any, layers ...agent.LayerRef) agent.Run {
	return agent.Run{Bundle: e.Bundle, Layers: layers, Content: e.Content, Playbook: playbook, Vars: vars}
}

// Observe runs the probe and updates Facts and the HostState. It changes nothing, and leaves a host with a fault alone.
//
// The first time in a pass it also connects, compares the host with its receipt, calls desire, and runs the
// preflight if the host needs a run. It then returns true, so that the service can add checks of its own to Unfit.
// An error of desire becomes the host's fault.
func (h *Host) Observe(ctx context.Context, probe hosts.Script, desire func() (Desired, error)) (inspected bool) {
	switch {
	case h.Machine == nil, h.planned, h.Fault != nil:
		return false
	case h.Machine.Drained:
		h.Fault = h.drained()
		return false
	case h.inspection != nil:
		h.Fault = h.Probe(ctx, probe)
		return false
	}
	h.Fault = h.inspect(ctx, probe, desire)
	return h.Fault == nil
}

// Probe only updates Facts.
func (h *Host) Probe(ctx context.Context, probe hosts.Script) error {
	output, err := h.Query(ctx, probe)
	h.Facts = ParseFacts(output)
	return err
}

func (h *Host) inspect(ctx context.Context, probe hosts.Script, desire func() (Desired, error)) error {
	if err := h.connect(ctx); err != nil {
		return err
	}
	found, err := hosts.Inspect(ctx, h.pass.Store, h.conn, h.MachineID, h.pass.Resource.Metadata.Generation, probe)
	if err != nil {
		return err
	}
	h.inspection = &found
	h.Facts = ParseFacts(found.Probe)
	h.Marked = found.Mark != agent.Owner{}
	h.MarkBehind = found.Mark.Generation < found.Owner.Generation

	desired, err := desire()
	if err != nil {
		return err
	}
	inputs, err := desired.Run.Inputs()
	if err != nil {
		return err
	}
	neverConverged := found.Inputs == ""
	_, refreshing := h.pass.Operation(api.VerbRefresh)
	differs := found.Inputs != inputs
	h.NeedsRun = neverConverged || len(found.Drift) > 0 || desired.Lacking || differs && (desired.Changed || refreshing)
	h.Outdated = differs && !h.NeedsRun
	h.Unfit = nil
	if h.Marked {
		desired.Existing = hosts.ExistingInstall{}
	}
	if h.NeedsRun {
		h.Unfit = desired.Existing.Preflight(ctx, h.conn, desired.Needs)
	}
	return nil
}

func (h *Host) connect(ctx context.Context) error {
	conn, err := h.pass.Connections.Get(ctx, h.MachineID)
	if err == nil {
		h.conn = conn
		return nil
	}
	h.Unreachable = true
	h.Gone = h.pass.Hosting.IsGone(ctx, h.MachineID)
	if h.Gone {
		return condition.New(condition.HostGone, "the hosting command says that this VM is gone").NeedsOperator()
	}
	return err
}

// fence reports whether the observation of the host is outdated.
func (h *Host) fence(ctx context.Context) bool {
	if h.inspection == nil || h.fenced {
		return false
	}
	h.fenced = true
	outdated, err := hosts.Fence(ctx, h.pass.Store, h.conn, *h.inspection)
	if err == nil && !outdated {
		return false
	}
	// Nothing that was seen of the host can be relied on.
	h.inspection = nil
	h.Facts = nil
	h.HostState = HostState{Fault: hosts.Classify(condition.Failed, err)}
	return true
}

// Forget has the next Observe begin anew, as at the start of a pass.
func (h *Host) Forget() { *h = Host{Allocation: h.Allocation, pass: h.pass, asked: h.asked} }

// Own connects to the host and fences it, for a request that changes it outside of any pass.
func (h *Host) Own(ctx context.Context) error {
	if err := h.connect(ctx); err != nil {
		return err
	}
	owner, err := hosts.Own(ctx, h.pass.Store, h.conn, h.MachineID, h.pass.Resource.Metadata.Generation)
	if err != nil {
		return err
	}
	h.inspection = &hosts.Inspection{Owner: owner}
	h.fenced = true
	return nil
}

// Conn is for reaching a service through the host. It is nil unless the pass has connected.
func (h *Host) Conn() hosts.Host { return h.conn }

// HTTPClient asks from the host itself.
func (h *Host) HTTPClient(trust *tls.Config) *http.Client { return hosts.HTTPClient(h.conn, trust) }

// Query runs a script that changes nothing.
func (h *Host) Query(ctx context.Context, script hosts.Script) (string, error) {
	output, err := h.conn.Query(ctx, script)
	return output, hosts.Classify(condition.Failed, err)
}

// Exec runs a script under the host's lock, if its owner mark allows.
func (h *Host) Exec(ctx context.Context, script hosts.Script) (output string, err error) {
	err = h.change(func(owner agent.Owner) (err error) {
		output, err = h.conn.Exec(ctx, owner, script)
		return err
	})
	return output, err
}

// Do is Exec for a script whose output does not matter.
func (h *Host) Do(ctx context.Context, script hosts.Script) error {
	_, err := h.Exec(ctx, script)
	return err
}

// DoTo is Do for a script that may take long. It has no time limit, and writes the output as it comes.
func (h *Host) DoTo(ctx context.Context, script hosts.Script, output io.Writer) error {
	return h.change(func(owner agent.Owner) error { return h.conn.ExecTo(ctx, owner, script, output) })
}

// Push puts a tool of the bundle on the host until its next run, and returns the tool's directory.
func (h *Host) Push(ctx context.Context, layer agent.LayerRef) (dir string, err error) {
	err = h.change(func(owner agent.Owner) (err error) {
		dir, err = h.conn.Push(ctx, owner, h.pass.Bundle, layer)
		return err
	})
	return dir, err
}

// Converge runs the playbook, and reports its progress as events. The caller decides whether a failure makes the
// host Unfit.
func (h *Host) Converge(ctx context.Context, run agent.Run) error {
	run.Report = func(e agent.Event) {
		// Ansible adds this task to each role that has argument specs. If it fails, the run's error tells.
		if !strings.Contains(e.Message, "Validating arguments against arg spec") {
			h.Report(string(e.Type), e.Message)
		}
	}
	err := h.change(func(owner agent.Owner) error {
		if drift := h.inspection.Drift; len(drift) > 0 {
			h.Report(resource.EventDrift, strings.Join(drift, "; "))
		}
		return h.conn.Converge(ctx, owner, run)
	})
	if err != nil {
		return err
	}
	h.NeedsRun = false
	h.Outdated = false
	h.MarkBehind = false
	h.Report(resource.EventDone, "prepared")
	return nil
}

// Mark raises the owner mark, for a generation that asks nothing new of the host.
func (h *Host) Mark(ctx context.Context) error {
	if err := h.change(func(owner agent.Owner) error { return h.conn.Mark(ctx, owner) }); err != nil {
		return err
	}
	h.MarkBehind = false
	return nil
}

func (h *Host) change(command func(agent.Owner) error) error {
	if err := h.pass.Err(); err != nil {
		return err
	}
	if h.inspection == nil || !h.fenced {
		return errNotFenced
	}
	return hosts.Classify(condition.Failed, command(h.inspection.Owner))
}

// Report adds an event about the host to the resource's history.
func (h *Host) Report(eventType, message string) {
	h.pass.Report(resource.Event{Host: h.Machine.Name, Type: eventType, Message: message})
}

// ReportJournal adds an event of failure, with the end of the unit's journal if that can be read.
func (h *Host) ReportJournal(ctx context.Context, unit, message string) {
	journal, _ := h.Query(ctx, hosts.JournalScript(unit))
	h.pass.Report(resource.Event{Host: h.Machine.Name, Type: resource.EventFailed, Message: message, Output: journal})
}
