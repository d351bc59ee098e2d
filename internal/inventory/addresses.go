package inventory

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// lookupTime bounds all lookups together, since an isolated site's resolver may never answer.
	lookupTime     = time.Minute
	lookupsAtOnce  = 32
	setAddressHint = "set ip to its private IPv4 address"
)

// Lookup returns the IPv4 addresses of a name.
type Lookup func(ctx context.Context, name string) ([]netip.Addr, error)

// resolveAll returns the addresses of each name, which are none for one that does not resolve.
func resolveAll(ctx context.Context, lookup Lookup, names []string) map[string][]netip.Addr {
	ctx, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	slices.Sort(names)
	names = slices.Compact(names)
	answers := make([][]netip.Addr, len(names))
	var group errgroup.Group
	group.SetLimit(lookupsAtOnce)
	for i, name := range names {
		if address, err := netip.ParseAddr(name); err == nil {
			answers[i] = []netip.Addr{address}
			continue
		}
		if lookup == nil {
			continue
		}
		group.Go(func() error {
			// A failure of any sort leaves the name without an address, which is then reported.
			answers[i], _ = lookup(ctx, name)
			return nil
		})
	}
	_ = group.Wait()
	resolved := map[string][]netip.Addr{}
	for i, name := range names {
		for _, address := range answers[i] {
			if !slices.Contains(resolved[name], address.Unmap()) {
				resolved[name] = append(resolved[name], address.Unmap())
			}
		}
	}
	return resolved
}

// privateAddress takes Kubespray's variable ip, or else the one address of the name that SSH connects to.
func privateAddress(variables Variables, name string, addresses []netip.Addr) (netip.Addr, error) {
	ip, err := variables.setting("ip")
	if err != nil {
		return netip.Addr{}, err
	}
	if ip != "" {
		address, err := netip.ParseAddr(ip)
		if err != nil || !address.Is4() {
			return netip.Addr{}, errors.New("ip is not an IPv4 address")
		}
		return address, nil
	}
	switch {
	case len(addresses) == 0:
		return netip.Addr{}, fmt.Errorf("the name %.253s does not resolve; %s", name, setAddressHint)
	case len(addresses) > 1:
		return netip.Addr{}, fmt.Errorf("the name %s has %d addresses; %s", name, len(addresses), setAddressHint)
	case !addresses[0].Is4() || addresses[0].IsLoopback():
		return netip.Addr{}, fmt.Errorf("it is reached at %s; %s", addresses[0], setAddressHint)
	}
	return addresses[0], nil
}
