package kindpages

import (
	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/console"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/kinds/network"
	"airlift.example/airlift/internal/view"
)

// guide leads from a key to a first cluster. It is empty for a visitor who could not make one.
func guide(v *console.Visit) ([]console.Step, error) {
	if !v.May(access.Create, etcd.Kind) {
		return nil, nil
	}
	var steps []console.Step
	reached := true
	for _, s := range []struct{ kind, text, help, button string }{
		{machine.KeyKind, "Add an SSH key", "Airlift logs in to your VMs with it.", "Add a key"},
		{network.VpcKind, "Describe the network", "Its range decides who may reach private ports.", "Add a VPC"},
		{network.SubnetKind, "Describe a subnet", "It is the part of the network that the VMs are in.", "Add a subnet"},
		{machine.Kind, "Register your VMs", "Three make a cluster that survives the loss of one.", "Add a Machine"},
		{etcd.Kind, "Create a cluster", "Airlift picks free Machines, and pushes all that they need.", "Create a cluster"},
	} {
		found, err := v.API.Search(v.Context(), client.Query{Kind: s.kind, Limit: 1})
		if err != nil {
			return nil, err
		}
		step := console.Step{Text: s.text, Help: s.help}
		switch {
		case found.Total > 0:
			step.Tone = view.Good
		case reached:
			step.Tone = view.Busy
			reached = false
		}
		wanted := step.Tone == view.Busy || step.Tone == view.Good && s.kind == machine.Kind
		if wanted && v.May(access.Create, s.kind) {
			step.Link = console.Link{Text: s.button, URL: v.NewURL(s.kind), Primary: step.Tone == view.Busy}
		}
		steps = append(steps, step)
	}
	return steps, nil
}
