package openvpn

import (
	"net"
	"net/netip"
	"slices"
)

func netmask(p netip.Prefix) string { return net.IP(net.CIDRMask(p.Bits(), 32)).String() }

func holds(ranges []netip.Prefix, address netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(address) })
}

func liesWithin(inner, outer netip.Prefix) bool {
	return outer.Overlaps(inner) && inner.Bits() >= outer.Bits()
}

// without returns what is left of a range once those of the holes that lie within it are taken out.
func without(whole netip.Prefix, holes []netip.Prefix) []netip.Prefix {
	notWithin := func(hole netip.Prefix) bool { return !liesWithin(hole, whole) }
	holes = slices.DeleteFunc(slices.Clone(holes), notWithin)
	switch {
	case len(holes) == 0:
		return []netip.Prefix{whole}
	case slices.Contains(holes, whole):
		return nil
	}
	upper := whole.Addr().AsSlice()
	upper[whole.Bits()/8] |= 0x80 >> (whole.Bits() % 8)
	upperStart, _ := netip.AddrFromSlice(upper)
	lowerHalf := netip.PrefixFrom(whole.Addr(), whole.Bits()+1)
	upperHalf := netip.PrefixFrom(upperStart, whole.Bits()+1)
	return append(without(lowerHalf, holes), without(upperHalf, holes)...)
}

func parseRanges(lists ...[]string) (ranges []netip.Prefix) {
	for _, text := range slices.Concat(lists...) {
		ranges = append(ranges, netip.MustParsePrefix(text))
	}
	return ranges
}

// outermost sorts the ranges, and drops each that lies within another.
func outermost(ranges []netip.Prefix) (kept []netip.Prefix) {
	for _, p := range slices.SortedFunc(slices.Values(ranges), netip.Prefix.Compare) {
		if len(kept) == 0 || !kept[len(kept)-1].Overlaps(p) {
			kept = append(kept, p)
		}
	}
	return kept
}

func rangeTexts(ranges []netip.Prefix) []string {
	texts := []string{}
	for _, p := range ranges {
		texts = append(texts, p.String())
	}
	return texts
}

// joined makes one range of any two that are its halves. It stops at /1, since a default route means more than that.
func joined(ranges []netip.Prefix) (kept []netip.Prefix) {
	parent := func(p netip.Prefix) netip.Prefix { return netip.PrefixFrom(p.Addr(), p.Bits()-1).Masked() }
	for _, p := range outermost(ranges) {
		for len(kept) > 0 && p.Bits() > 1 && parent(kept[len(kept)-1]) == parent(p) {
			kept = kept[:len(kept)-1]
			p = parent(p)
		}
		kept = append(kept, p)
	}
	return kept
}
