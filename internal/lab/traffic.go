package lab

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
)

// Hosts may also send link-local IPv6, which the kernel does by itself.
const strayRules = `table inet strays {
	counter strays {}
	chain count {
		type filter hook prerouting priority raw
		iifname != "br*" return
		meta l4proto { tcp, udp } th dport 53 counter name strays return
		ip daddr != %s counter name strays
		ip6 daddr != { fe80::/10, ff02::/16 } counter name strays
	}
}`

// CountStrays starts counting the packets that hosts send to an address outside
// the VPC, or to any DNS server.
func (l *Lab) CountStrays(ctx context.Context, vpc netip.Prefix) error {
	return l.Router("").loadRules(ctx, fmt.Sprintf(strayRules, vpc))
}

// Strays returns the count that CountStrays started.
func (l *Lab) Strays(ctx context.Context) (packets int, err error) {
	n, err := l.Router("").count(ctx, "strays", "strays", "packets")
	return int(n), err
}

// Loading these again keeps the count.
const fromRouterRules = `add table inet sent
add counter inet sent to-%[1]s
add chain inet sent to-%[1]s { type filter hook output priority filter; }
flush chain inet sent to-%[1]s
add rule inet sent to-%[1]s ip daddr %[2]s counter name to-%[1]s`

// ReceivedFromRouter returns the bytes of IP packets that programs at the host's router, such as the daemon,
// have sent it since the first call. Unlike Received, it leaves out what other hosts send.
func (h *Host) ReceivedFromRouter(ctx context.Context) (bytes int64, err error) {
	if err := h.router().loadRules(ctx, fmt.Sprintf(fromRouterRules, h.Name, h.IP())); err != nil {
		return 0, err
	}
	return h.router().count(ctx, "sent", "to-"+h.Name, "bytes")
}

func (p Place) count(ctx context.Context, table, counter, unit string) (n int64, err error) {
	out, err := output(p.Command(ctx, "nft", "list", "counter", "inet", table, counter))
	if err != nil {
		return 0, err
	}
	_, count, _ := strings.Cut(out, unit+" ")
	_, err = fmt.Sscan(count, &n)
	return n, err
}
