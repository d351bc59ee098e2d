// Package machine has the kinds Machine, a VM that Airlift may use, and SshPrivateKey, with which it logs in to one.
package machine

import (
	"net/netip"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/kinds/network"
	"airlift.example/airlift/internal/registry"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/server"
)

// The names of the kinds.
const (
	Kind    = "Machine"
	KeyKind = "SshPrivateKey"
)

// Keys describes the kind SshPrivateKey.
func Keys() registry.Descriptor {
	return registry.Descriptor{
		Group: "iam", Aliases: []string{"ssh-key", "ssh-keys"},
		Kind: resource.Kind{
			Name: KeyKind, Segment: "ssh-private-key", Array: "sshPrivateKeys", NeverPruned: true,
			NewSpec:   func() resource.Spec { return new(KeySpec) },
			NewStatus: func() any { return new(KeyStatus) },
		},
		View: keyView(),
		Behaviour: func(*registry.Runtime) registry.Behaviour {
			return registry.Behaviour{Rules: admission.Rules{Prepare: prepareKey, Admit: admitKey}}
		},
	}
}

// Machines describes the kind Machine.
func Machines() registry.Descriptor {
	return registry.Descriptor{
		Group: "core",
		Kind: resource.Kind{
			Name: Kind, Segment: "machine", Array: "machines",
			NewSpec:   func() resource.Spec { return new(Spec) },
			NewStatus: func() any { return new(Status) },
			SetClaim:  setClaim,
			Addresses: func(r *resource.Resource) (string, netip.Prefix) {
				spec := r.Spec.(*Spec)
				return spec.VpcSubnetID, network.HostRange(spec.PrivateIPv4)
			},
		},
		View:      machineView(),
		Behaviour: behaviour,
	}
}

func behaviour(runtime *registry.Runtime) registry.Behaviour {
	c := NewController(runtime)
	return registry.Behaviour{
		Controller: c,
		Rules: admission.Rules{
			Admit: admit, CheckDelete: checkDelete, CanAbandon: true,
			Verbs: map[string]admission.Verb{
				VerbAccept:      {Summary: "Go on with a host that is ahead of the store", Read: c.Accept},
				api.VerbDrain:   {Summary: "Take it out of service, if its holder can spare it", Read: readDrain},
				api.VerbUndrain: {Summary: "Put it back in service", Read: readUndrain},
			},
		},
		API: server.API{
			Redact: hideHolder,
			Actions: map[string]server.Action{
				"check":   {Summary: "Run the preflight on it", Needs: access.Read, Reply: Check{}, Run: c.Check},
				VerbFacts: {Summary: "Read its host's vital facts", Needs: access.ReadLogs, Reply: Facts{}, Run: c.Facts},
			},
		},
	}
}
