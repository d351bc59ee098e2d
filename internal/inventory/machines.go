package inventory

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"airlift.example/airlift/internal/inventory/sshconfig"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/resource"
)

// Options are what an inventory does not say.
type Options struct {
	Subnet string
	Folder string
	// Key names a stored key, for all hosts.
	Key string
	// Labels, if set, are the only variables that become labels.
	Labels    []string
	SSHConfig sshconfig.Config
	// Lookup is nil where names cannot be resolved.
	Lookup Lookup
}

// Result is what has become of an inventory's hosts.
type Result struct {
	Machines []*resource.Resource
	Keys     []Key
	// LeftOut tells why hosts have no Machine, and Warnings what a Machine lacks.
	LeftOut  []Finding
	Warnings []Finding
}

// Finding is one message, and the hosts that it holds for.
type Finding struct {
	Message string
	Hosts   []string
}

// findings keeps messages in the order in which they first came.
type findings struct {
	all    []Finding
	places map[string]int
}

func (f *findings) add(host, message string) {
	place, found := f.places[message]
	if !found {
		place = len(f.all)
		f.places[message] = place
		f.all = append(f.all, Finding{Message: message})
	}
	f.all[place].Hosts = append(f.all[place].Hosts, host)
}

type converter struct {
	Options
	keyring  keyring
	resolved map[string][]netip.Addr
	// owners has the host that has taken each private address.
	owners map[netip.Addr]string
}

// Machines makes one for each host of which it knows the address and the way there. It contacts none of them.
func Machines(ctx context.Context, hosts []*Host, options Options) Result {
	routes := make([][]sshconfig.Hop, len(hosts))
	failures := make([]error, len(hosts))
	var names []string
	for i, host := range hosts {
		routes[i], failures[i] = route(host, host.Variables(), options.SSHConfig)
		if failures[i] == nil {
			names = append(names, routes[i][0].Address, routes[i][len(routes[i])-1].Address)
		}
	}
	c := converter{
		Options:  options,
		keyring:  keyring{chosen: options.Key, names: map[string]string{}, taken: map[string]bool{}},
		resolved: resolveAll(ctx, options.Lookup, names),
		owners:   map[netip.Addr]string{},
	}
	var result Result
	leftOut := findings{places: map[string]int{}}
	warnings := findings{places: map[string]int{}}
	for i, host := range hosts {
		if failures[i] != nil {
			leftOut.add(host.Name, failures[i].Error())
			continue
		}
		r, messages, err := c.convert(host, routes[i])
		if err != nil {
			leftOut.add(host.Name, err.Error())
			continue
		}
		result.Machines = append(result.Machines, r)
		for _, message := range messages {
			warnings.add(host.Name, message)
		}
	}
	result.Keys = c.keyring.keys
	result.LeftOut = leftOut.all
	result.Warnings = warnings.all
	return result
}

func (c *converter) convert(host *Host, hops []sshconfig.Hop) (*resource.Resource, []string, error) {
	variables := host.Variables()
	last := &hops[len(hops)-1]
	private, err := privateAddress(variables, last.Address, c.resolved[last.Address])
	if err != nil {
		return nil, nil, err
	}
	if owner, taken := c.owners[private]; taken {
		return nil, nil, fmt.Errorf("it has the address %s, as %s has", private, owner)
	}
	warnings := slices.Concat(loginWarnings(variables), c.routeWarnings(hops))
	// The daemon then needs no resolver.
	if slices.Equal(c.resolved[last.Address], []netip.Addr{private}) {
		last.Address = private.String()
	}
	keys, err := c.keyring.namesFor(hops)
	if err != nil {
		return nil, nil, err
	}
	spec := &machine.Spec{VpcSubnetID: c.Subnet, PrivateIPv4: private.String(), SSH: sshSpec(hops, keys)}
	if spec.SSH.Address == spec.PrivateIPv4 {
		spec.SSH.Address = ""
	}
	hostLabels, labelWarnings := labels(host, variables, c.Labels)
	if len(hostLabels) > resource.MaxLabels {
		return nil, nil, fmt.Errorf("it would have more than %d labels; choose variables with --labels", resource.MaxLabels)
	}
	var problems resource.Problems
	spec.Validate(&problems)
	problems.CheckLabels("metadata.labels", hostLabels)
	if len(problems) > 0 {
		return nil, nil, errors.New(strings.Join(problems, "; "))
	}
	for _, file := range host.encryptedFiles() {
		warnings = append(warnings, file+" is encrypted by Ansible Vault, so what it sets is not carried over")
	}
	c.owners[private] = host.Name
	r := machine.Machines().New()
	r.Metadata = resource.Metadata{Name: host.Name, FolderID: c.Folder, Labels: hostLabels}
	r.Spec = spec
	return r, append(warnings, labelWarnings...), nil
}

func (c *converter) routeWarnings(hops []sshconfig.Hop) []string {
	var warnings []string
	// Each later name is for the jump host before it to resolve.
	if first := hops[0].Address; len(c.resolved[first]) == 0 {
		warnings = append(warnings, fmt.Sprintf("the name %s does not resolve here, and the daemon must resolve it", first))
	}
	for i, hop := range hops {
		where := ""
		if i < len(hops)-1 {
			where = " for the jump host " + hop.Address
		}
		if hop.User == "" {
			warnings = append(warnings, "no user is set"+where+", so Airlift logs in as root")
		}
		if len(hop.IdentityFiles) > 1 && c.Key == "" {
			warnings = append(warnings, "several key files are set"+where+", and Airlift uses only the first")
		}
	}
	return warnings
}

func sshSpec(hops []sshconfig.Hop, keys []string) machine.SSH {
	var all []machine.Hop
	for i, hop := range hops {
		address := hop.Address
		if hop.Port != 22 {
			address = hop.WithPort()
		}
		all = append(all, machine.Hop{Address: address, User: hop.User, PrivateKeyID: keys[i]})
	}
	return machine.SSH{Hop: all[len(all)-1], Jump: all[:len(all)-1]}
}
