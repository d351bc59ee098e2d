package kindpages

import (
	"airlift.example/airlift/internal/console"
	"airlift.example/airlift/internal/console/form"
	"airlift.example/airlift/internal/kinds/network"
)

func vpcs() console.KindPages {
	return console.KindPages{
		Kind: network.VpcKind, Noun: "VPC", Title: "VPCs", Section: infrastructure,
		About: "A VPC describes a private network that you have. Its range decides who may reach private ports.",
		// The fields that are left out are only stored, for clients that send them.
		Hints: fixed(form.Hints{
			"spec.ipv4Cidr":          {Label: "IPv4 range", Placeholder: "10.20.0.0/16"},
			"spec.hostingProviderId": {Omitted: true},
			"spec.natFloatingIpId":   {Omitted: true},
			"spec.securityGroupIds":  {Omitted: true},
			"spec.externallyManaged": {Omitted: true},
		}),
	}
}

func subnets() console.KindPages {
	return console.KindPages{
		Kind: network.SubnetKind, Noun: "subnet", Title: "Subnets", Section: infrastructure,
		About: "A subnet is a part of a VPC. A service gets its Machines from the subnet that it names.",
		Hints: fixed(form.Hints{
			"spec.vpcId":    {Required: true},
			"spec.ipv4Cidr": {Label: "IPv4 range", Placeholder: "10.20.1.0/24"},
		}),
	}
}

func floatingIPs() console.KindPages {
	return console.KindPages{
		Kind: network.FloatingIPKind, Noun: "floating IP", Title: "Floating IPs", Section: infrastructure,
		About: "A floating IP is the public address of a VPN server.",
		Hints: fixed(form.Hints{
			"spec.address":           {Help: "An address that you route. Without one, the hosting command allocates it."},
			"spec.hostingProviderId": {Omitted: true},
		}),
	}
}
