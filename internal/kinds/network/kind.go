// Package network has the kinds Vpc, VpcSubnet and FloatingIp.
package network

import (
	"net/netip"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/registry"
	"airlift.example/airlift/internal/resource"
)

// The names of the kinds.
const (
	VpcKind        = "Vpc"
	SubnetKind     = "VpcSubnet"
	FloatingIPKind = "FloatingIp"
)

// Vpcs describes the kind Vpc.
func Vpcs() registry.Descriptor {
	return registry.Descriptor{
		Group: "network",
		Kind: resource.Kind{
			Name: VpcKind, Segment: "vpc", Array: "vpcs",
			NewSpec: func() resource.Spec { return new(VpcSpec) },
		},
		View: vpcView(),
		Behaviour: func(*registry.Runtime) registry.Behaviour {
			return registry.Behaviour{Rules: admission.Rules{Admit: admitVpc}}
		},
	}
}

// Subnets describes the kind VpcSubnet.
func Subnets() registry.Descriptor {
	return registry.Descriptor{
		Group: "network", Aliases: []string{"subnet", "subnets"},
		Kind: resource.Kind{
			Name: SubnetKind, Segment: "vpc-subnet", Array: "vpcSubnets",
			NewSpec: func() resource.Spec { return new(SubnetSpec) },
			Addresses: func(r *resource.Resource) (string, netip.Prefix) {
				spec := r.Spec.(*SubnetSpec)
				return spec.VpcID, spec.Range()
			},
		},
		View: subnetView(),
		Behaviour: func(runtime *registry.Runtime) registry.Behaviour {
			rules := subnets{admission: runtime.Admission}
			return registry.Behaviour{Rules: admission.Rules{Admit: rules.admit, AfterDelete: rules.afterDelete}}
		},
	}
}

// FloatingIPs describes the kind FloatingIp.
func FloatingIPs() registry.Descriptor {
	return registry.Descriptor{
		Group: "network", Aliases: []string{"fip", "fips"},
		Kind: resource.Kind{
			Name: FloatingIPKind, Segment: "floating-ip", Array: "floatingIps",
			NewSpec:   func() resource.Spec { return new(FloatingIPSpec) },
			NewStatus: func() any { return new(FloatingIPStatus) },
			Addresses: func(r *resource.Resource) (string, netip.Prefix) {
				return "", HostRange(resource.StatusOrZero[FloatingIPStatus](r).PublicIPv4)
			},
		},
		View: floatingIPView(),
		Behaviour: func(runtime *registry.Runtime) registry.Behaviour {
			controller := floatingIPs{hosting: runtime.Hosting}
			return registry.Behaviour{Rules: admission.Rules{Admit: controller.admit}, Controller: controller}
		},
	}
}
