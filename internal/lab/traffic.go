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
	out, err := output(l.Command(ctx, "nft", "list", "counter", "inet", "strays", "strays"))
	if err != nil {
		return 0, err
	}
	_, count, _ := strings.Cut(out, "packets ")
	_, err = fmt.Sscan(count, &packets)
	return packets, err
}
