package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"path/filepath"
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
		p := &chosen[i]
		if !p.Address.IsValid() {
			free, err := firstFree(netip.MustParsePrefix(publicRange), taken)
			if err != nil {
				return nil, err
			}
			p.Address = free
		}
		if !p.Address.Is4() || taken[p.Address] {
			return nil, fmt.Errorf("the public address %s is taken, or is not IPv4", p.Address)
		}
		taken[p.Address] = true
	}
	return chosen, nil
}

func (h *Host) route(ctx context.Context, p Public) error {
	if err := ip(ctx, h.router().namespace, fmt.Sprintf("route add %s via %s", p.Address, h.IP())); err != nil {
		return err
	}
	if h.Vpc != "" {
		toRouter := fmt.Sprintf("route add %s via %s dev %s onlink", p.Address, routerEnd, uplinkName(h.Vpc))
		if err := ip(ctx, h.lab.hub(), toRouter); err != nil {
			return err
		}
	}
	if !p.NAT {
		return nil
	}
	return h.router().loadRules(ctx, fmt.Sprintf(natRules, p.table(), p.Address, h.IP()))
}

func (h *Host) unroute(ctx context.Context, p Public) error {
	for _, namespace := range []string{h.router().namespace, h.lab.hub()} {
		if err := ip(ctx, namespace, fmt.Sprintf("route flush exact %s/32", p.Address)); err != nil {
			return err
		}
	}
	return h.router().loadRules(ctx, fmt.Sprintf("add table ip %[1]s; delete table ip %[1]s", p.table()))
}

// Attach routes one more public address to a running host, as an operator or a cloud would.
func (h *Host) Attach(ctx context.Context, p Public) error {
	if slices.Contains(h.Public, p) {
		return nil
	}
	if !p.NAT {
		if err := ip(ctx, h.namespace(), fmt.Sprintf("address add %s/32 dev eth0", p.Address)); err != nil {
			return err
		}
	}
	if err := h.route(ctx, p); err != nil {
		return err
	}
	h.Public = append(h.Public, p)
	return writeJSON(h.path("host.json"), h.HostSpec)
}

// Detach undoes Attach, if the host has the address.
func (h *Host) Detach(ctx context.Context, address netip.Addr) error {
	i := slices.IndexFunc(h.Public, func(p Public) bool { return p.Address == address })
	if i < 0 {
		return nil
	}
	p := h.Public[i]
	if err := h.unroute(ctx, p); err != nil {
		return err
	}
	if !p.NAT && h.Running() {
		if err := ip(ctx, h.namespace(), fmt.Sprintf("address delete %s/32 dev eth0", p.Address)); err != nil {
			return err
		}
	}
	h.Public = slices.Delete(h.Public, i, i+1)
	return writeJSON(h.path("host.json"), h.HostSpec)
}

// Allocate returns the floating address that has the name, and reserves one at the first call.
// They come from the upper half of 203.0.113.0/24, apart from those that hosts are booted with.
func (l *Lab) Allocate(name string) (netip.Addr, error) {
	return l.floating(name, true)
}

// Free forgets a floating address, and returns it. It is invalid if the name had none.
func (l *Lab) Free(name string) (netip.Addr, error) { return l.floating(name, false) }

func (l *Lab) floating(name string, keep bool) (netip.Addr, error) {
	unlock, err := l.Lock("floating")
	if err != nil {
		return netip.Addr{}, err
	}
	defer unlock()
	path := filepath.Join(l.Dir(), "floating.json")
	byName := map[string]netip.Addr{}
	taken := map[netip.Addr]bool{}
	if err := readJSON(path, &byName); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return netip.Addr{}, err
	}
	for _, address := range byName {
		taken[address] = true
	}
	address, known := byName[name]
	if keep && !known {
		if address, err = firstFree(netip.MustParsePrefix("203.0.113.128/25"), taken); err != nil {
			return address, err
		}
	}
	if keep {
		byName[name] = address
	} else {
		delete(byName, name)
	}
	return address, writeJSON(path, byName)
}
