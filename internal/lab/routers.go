package lab

import (
	"context"
	"fmt"
	"hash/crc32"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// OutsideAddress is the address of Lab.Outside.
const OutsideAddress = "198.51.100.2"

// Each named VPC's router hangs on the hub by a link of its own, with these two ends.
const hubEnd, routerEnd = "169.254.0.1", "169.254.0.2"

func (l *Lab) hub() string { return "airlift-lab." + l.Name }

func uplinkName(vpc string) string { return fmt.Sprintf("up%08x", crc32.ChecksumIEEE([]byte(vpc))) }

// gateway is the router's address in a subnet.
func gateway(subnet netip.Prefix) netip.Addr { return subnet.Masked().Addr().Next() }

func (p Place) exists() bool {
	_, err := os.Stat(namespacePath(p.namespace))
	return err == nil
}

func (p Place) createRouter(ctx context.Context) error {
	if err := addNamespace(ctx, p.namespace); err != nil {
		return err
	}
	// A namespace inherits the machine's rp_filter, which would drop what crosses an uplink.
	const forward = `cd /proc/sys/net/ipv4
		echo 1 >ip_forward
		echo 0 >conf/all/rp_filter
		echo 0 >conf/default/rp_filter`
	if _, err := output(p.Command(ctx, "sh", "-ec", forward)); err != nil {
		return err
	}
	return ip(ctx, p.namespace, "link set lo up")
}

func (l *Lab) createHub(ctx context.Context) error {
	if err := l.Router("").createRouter(ctx); err != nil {
		return err
	}
	return l.attachPlace(ctx, l.Outside(), "outside", netip.MustParsePrefix(OutsideAddress+"/24"))
}

// attachPlace makes a place with an address, and links it to the hub, which is its gateway.
func (l *Lab) attachPlace(ctx context.Context, p Place, link string, address netip.Prefix) error {
	if err := addNamespace(ctx, p.namespace); err != nil {
		return err
	}
	err := ip(ctx, l.hub(),
		fmt.Sprintf("link add %s type veth peer name eth0 netns %s", link, p.namespace),
		fmt.Sprintf("address add %s/%d dev %s", gateway(address), address.Bits(), link),
		"link set "+link+" up")
	if err != nil {
		return err
	}
	return ip(ctx, p.namespace,
		"link set lo up",
		"link set eth0 up",
		fmt.Sprintf("address add %s dev eth0", address),
		fmt.Sprintf("route add default via %s", gateway(address)))
}

// ensureRouter makes a named VPC's router. Only public addresses lead into it, so its own may be another VPC's too.
func (l *Lab) ensureRouter(ctx context.Context, vpc string) error {
	router := l.Router(vpc)
	uplink := uplinkName(vpc)
	if router.exists() {
		return nil
	}
	if err := router.createRouter(ctx); err != nil {
		return err
	}
	err := ip(ctx, l.hub(),
		fmt.Sprintf("link add %s type veth peer name uplink netns %s", uplink, router.namespace),
		fmt.Sprintf("address add %s/32 dev %s", hubEnd, uplink),
		"link set "+uplink+" up")
	if err != nil {
		return err
	}
	return ip(ctx, router.namespace,
		"link set uplink up",
		"address add "+routerEnd+"/32 dev uplink",
		"route add default via "+hubEnd+" dev uplink onlink",
		"route add unreachable 10.0.0.0/8",
		"route add unreachable 172.16.0.0/12",
		"route add unreachable 192.168.0.0/16")
}

// places returns those that exist, the hub first.
func (l *Lab) places() []Place {
	paths, _ := filepath.Glob(namespacePath(l.hub() + "_*")) // the pattern is well formed
	var found []Place
	for _, path := range append([]string{l.hub()}, paths...) {
		p := Place{filepath.Base(path)}
		if p.exists() {
			found = append(found, p)
		}
	}
	return found
}

// empty ends what was started at the place.
func (p Place) empty(ctx context.Context) error {
	return killAll(ctx, "the processes in "+p.namespace, func() ([]int, error) {
		out, err := output(exec.CommandContext(ctx, "ip", "netns", "pids", p.namespace))
		return parsePIDs(out), err
	})
}

func (p Place) hasInterface(ctx context.Context, name string) bool {
	return ip(ctx, p.namespace, "link show "+name) == nil
}

func (p Place) ensureBridge(ctx context.Context, subnet netip.Prefix) error {
	bridge := bridgeName(subnet)
	if p.hasInterface(ctx, bridge) {
		return nil
	}
	return ip(ctx, p.namespace,
		fmt.Sprintf("link add %s address %s type bridge", bridge, hardwareAddress(gateway(subnet))),
		fmt.Sprintf("address add %s/%d dev %s", gateway(subnet), subnet.Bits(), bridge),
		"link set "+bridge+" up")
}

func (p Place) loadRules(ctx context.Context, rules string) error {
	cmd := p.Command(ctx, "nft", "-f", "-")
	cmd.Stdin = strings.NewReader(rules + "\n")
	_, err := output(cmd)
	return err
}

// clientRules leave a client nothing but the public addresses, before any NAT has made private ones of them.
const clientRules = `table inet clients {
	chain arriving { type filter hook prerouting priority raw; iifname "cl*" ip daddr != ` + publicRange + ` drop; }
}`

// Client returns a place with a network of its own, such as a VPN's client needs, and makes it at the first call.
// It reaches only the public addresses of 203.0.113.0/24.
func (l *Lab) Client(ctx context.Context, name string) (Place, error) {
	client := Place{l.hub() + "_client-" + name}
	unlock, err := l.Lock("clients")
	if err != nil {
		return client, err
	}
	defer unlock()
	if err := checkName("client", name); err != nil {
		return client, err
	}
	if client.exists() {
		return client, nil
	}
	if err := l.Router("").loadRules(ctx, "add table inet clients; delete table inet clients\n"+clientRules); err != nil {
		return client, err
	}
	number := len(l.places())
	address, err := netip.ParsePrefix(fmt.Sprintf("198.18.%d.2/24", number))
	if err != nil {
		return client, fmt.Errorf("the lab has too many clients: %w", err)
	}
	return client, l.attachPlace(ctx, client, fmt.Sprint("cl", number), address)
}
