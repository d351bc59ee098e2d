// Package kinds lists the kinds of resource. Each lives whole in a package below this one.
package kinds

import (
	"airlift.example/airlift/internal/kinds/authority"
	"airlift.example/airlift/internal/kinds/backuptarget"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/kinds/iam"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/kinds/network"
	"airlift.example/airlift/internal/kinds/openvpn"
	"airlift.example/airlift/internal/kinds/transaction"
	"airlift.example/airlift/internal/registry"
)

// All returns Airlift's kinds, and any more that the caller has. Each may refer only to itself and to earlier ones.
func All(more ...registry.Descriptor) registry.Descriptors {
	all := registry.Descriptors{
		iam.Folders(),
		iam.Policies(),
		iam.Users(),
		iam.Tokens(),
		machine.Keys(),
		authority.Authorities(),
		backuptarget.Targets(),
		network.Vpcs(),
		network.Subnets(),
		machine.Machines(),
		etcd.Clusters(),
		network.FloatingIPs(),
		openvpn.Servers(),
		openvpn.Settings(),
		openvpn.Users(),
	}
	all = append(all, more...)
	// It holds the others, and so comes last.
	return append(all, transaction.Transactions())
}
