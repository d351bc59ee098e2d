// Package toy is the smallest whole service, and exists only in tests. This file and the role in testdata are all of
// it, so they are also the example to copy for a new one.
package toy

import (
	"cmp"
	"context"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/kinds/network"
	"airlift.example/airlift/internal/registry"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/service/addon"
	"airlift.example/airlift/internal/store"
)

// Motds describes the kind Motd: a message of the day, on one VM.
func Motds() registry.Descriptor {
	kind := resource.Kind{Name: "Motd", Segment: "motd", Array: "motds"}
	return service.Describe[Spec, Status](kind, func(env *service.Env) (service.Service, service.Extras) {
		definition := service.Definition[*deployment]{VMs: vms, Load: load, DeleteText: "removing the message"}
		return controller{service.Controller[*deployment]{Env: env, Definition: definition}}, service.Extras{}
	})
}

type Spec struct {
	VpcSubnetID string        `json:"vpcSubnetId"`
	Text        string        `json:"text"`
	Addons      []addon.Addon `json:"addons,omitempty"`
}

func (s *Spec) References() []resource.Reference {
	return []resource.Reference{{Path: "spec.vpcSubnetId", Kind: network.SubnetKind, Value: &s.VpcSubnetID}}
}

func (*Spec) Secrets() map[string]*string     { return nil }
func (s *Spec) Validate(p *resource.Problems) { p.RequireText("spec.text", s.Text, 80) }
func (s *Spec) SubnetID() string              { return s.VpcSubnetID }
func (s *Spec) WantedAddons() []addon.Addon   { return s.Addons }

type Status struct {
	service.CommonStatus
	ShownOn []service.HostAddress `json:"shownOn"`
}

func (s *Status) Hosts() []service.HostAddress { return s.ShownOn }

type controller struct {
	service.Controller[*deployment]
}

func (c controller) Admit(change *admission.Change) error {
	c.Addons.Admit(&change.Problems, change.New.Spec.(*Spec).Addons, nil)
	return nil
}

func (c controller) Fitness(ctx context.Context, host hosts.Host, address string) error {
	_, err := host.Preflight(ctx, hosts.Needs(c.Bundle, address))
	return err
}

func vms(_ *store.Tx, r *resource.Resource) ([]hosting.VMRequest, error) {
	return []hosting.VMRequest{{SubnetID: r.Spec.(*Spec).VpcSubnetID}}, nil
}

type deployment struct {
	*service.Pass
	spec *Spec
}

func load(_ *store.Tx, pass *service.Pass) (*deployment, error) {
	return &deployment{Pass: pass, spec: pass.Resource.Spec.(*Spec)}, nil
}

// The service has nothing to remember.
func (*deployment) RecordSpec(context.Context) error        { return nil }
func (*deployment) RecordObservation(context.Context) error { return nil }

func (d *deployment) desired(host *service.Host) service.Desired {
	run := d.NewRun("motd.yml", map[string]any{"motd_text": d.spec.Text})
	needs := hosts.Needs(d.Bundle, host.Machine.PrivateIPv4)
	d.Addons.Extend(&run, &needs, d.spec.Addons)
	return service.Desired{Run: run, Needs: needs, Changed: host.MarkBehind}
}

func (d *deployment) Observe(ctx context.Context) error {
	for _, host := range d.Hosts() {
		host.Observe(ctx, hosts.Script{}, func() (service.Desired, error) { return d.desired(host), nil })
	}
	return nil
}

func (d *deployment) Plan() service.Plan {
	take := func(name, text string, run func(context.Context) error) service.Plan {
		return service.Plan{Next: &service.Step{Name: name, Text: text, Run: run}, Pending: []string{text}}
	}
	host := d.HostIn("")
	switch {
	case d.Shortage != nil:
		return service.Plan{Fault: d.Shortage}
	case len(d.Missing()) > 0:
		return take("claim", "finding a VM", d.Acquire)
	case host.Fault != nil || host.Unfit != nil:
		return service.Plan{Fault: host.Attribute(cmp.Or(host.Fault, host.Unfit))}
	case host.NeedsRun:
		converge := func(ctx context.Context) error { return host.Converge(ctx, d.desired(host).Run) }
		return take("prepare", "preparing "+host.Label(), converge)
	case host.MarkBehind:
		return take("mark", "updating the owner mark on "+host.Label(), host.Mark)
	}
	return service.Plan{}
}

func (d *deployment) Status() service.Status {
	status := &Status{}
	for _, host := range d.Hosts() {
		if vm := host.Machine; vm != nil {
			status.ShownOn = append(status.ShownOn, service.HostAddress{Name: vm.Name, PrivateIPv4: vm.PrivateIPv4})
		}
	}
	return service.Status{Observed: status}
}
