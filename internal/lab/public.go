package lab

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
)

const publicRange = "203.0.113.0/24"

// Public is an address at which the outside reaches a host.
type Public struct {
	// Address, if unset, is the first free one of 203.0.113.0/24 from .11 on.
	Address netip.Addr `json:"address"`
	// NAT has the router translate it, one to one. Otherwise it is on the host's interface.
	NAT bool `json:"nat"`
}

const natRules = `table ip %[1]s {
	chain arriving { type nat hook prerouting priority -100; ip daddr %[2]s dnat to %[3]s; }
	chain own { type nat hook output priority -100; ip daddr %[2]s dnat to %[3]s; }
	chain leaving { type nat hook postrouting priority 100; ip saddr %[3]s oifname != "br*" snat to %[2]s; }
}`

func (p Public) table() string { return fmt.Sprintf("public%x", p.Address.As4()) }

// PublicIP is the host's first public address, or empty.
func (h *Host) PublicIP() string {
	if len(h.Public) == 0 {
		return ""
	}
	return h.Public[0].Address.String()
}

func choosePublic(wanted []Public, others []*Host) ([]Public, error) {
	taken := map[netip.Addr]bool{}
	for _, other := range others {
		for _, p := range other.Public {
			taken[p.Address] = true
		}
	}
	chosen := slices.Clone(wanted)
	for i := range chosen {
		p, err := &chosen[i], error(nil)
		if !p.Address.IsValid() {
			p.Address, err = firstFree(netip.MustParsePrefix(publicRange), taken)
		}
		if err == nil && (!p.Address.Is4() || taken[p.Address]) {
			err = fmt.Errorf("the public address %s is taken, or is not IPv4", p.Address)
		}
		if err != nil {
			return nil, err
		}
		taken[p.Address] = true
	}
	return chosen, nil
}

func (h *Host) route(ctx context.Context, p Public) error {
	err := ip(ctx, h.router().namespace, fmt.Sprintf("route add %s via %s", p.Address, h.IP()))
	if h.Vpc != "" {
		err = errors.Join(err, ip(ctx, h.lab.hub(), fmt.Sprintf("route add %s via %s dev %s onlink", p.Address, routerEnd, uplinkName(h.Vpc))))
	}
	if p.NAT {
		err = errors.Join(err, h.router().loadRules(ctx, fmt.Sprintf(natRules, p.table(), p.Address, h.IP())))
	}
	return err
}

func (h *Host) unroute(ctx context.Context, p Public) error {
	flush := fmt.Sprintf("route flush exact %s/32", p.Address)
	return errors.Join(ip(ctx, h.router().namespace, flush), ip(ctx, h.lab.hub(), flush),
		h.router().loadRules(ctx, fmt.Sprintf("add table ip %[1]s; delete table ip %[1]s", p.table())))
}
