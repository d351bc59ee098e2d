package lab

import (
	"context"
	"errors"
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
	_, err := output(p.Command(ctx, "sh", "-ec", "cd /proc/sys/net/ipv4; echo 1 >ip_forward; echo 0 >conf/all/rp_filter; echo 0 >conf/default/rp_filter"))
	return errors.Join(err, ip(ctx, p.namespace, "link set lo up"))
}

func (l *Lab) createHub(ctx context.Context) error {
	outside := l.Outside().namespace
	if err := errors.Join(l.Router("").createRouter(ctx), addNamespace(ctx, outside)); err != nil {
		return err
	}
	link := netip.MustParsePrefix(OutsideAddress + "/24")
	return errors.Join(
		ip(ctx, l.hub(), "link add outside type veth peer name eth0 netns "+outside,
			fmt.Sprintf("address add %s/24 dev outside", gateway(link)), "link set outside up"),
		ip(ctx, outside, "link set lo up", "link set eth0 up",
			fmt.Sprintf("address add %s dev eth0", link), fmt.Sprintf("route add default via %s", gateway(link))))
}

// ensureRouter makes a named VPC's router. Only public addresses lead into it, so its own may be another VPC's too.
func (l *Lab) ensureRouter(ctx context.Context, vpc string) error {
	router, uplink := l.Router(vpc), uplinkName(vpc)
	if router.exists() {
		return nil
	}
	if err := router.createRouter(ctx); err != nil {
		return err
	}
	return errors.Join(
		ip(ctx, l.hub(), fmt.Sprintf("link add %s type veth peer name uplink netns %s", uplink, router.namespace),
			fmt.Sprintf("address add %s/32 dev %s", hubEnd, uplink), "link set "+uplink+" up"),
		ip(ctx, router.namespace, "link set uplink up", "address add "+routerEnd+"/32 dev uplink", "route add default via "+hubEnd+" dev uplink onlink",
			"route add unreachable 10.0.0.0/8", "route add unreachable 172.16.0.0/12", "route add unreachable 192.168.0.0/16"))
}

// places returns those that exist, the hub first.
func (l *Lab) places() []Place {
	paths, _ := filepath.Glob(namespacePath(l.hub() + "_*")) // the pattern is well formed
	var found []Place
	for _, path := range append([]string{l.hub()}, paths...) {
		if p := (Place{filepath.Base(path)}); p.exists() {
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
	if err := checkName("client", name); err != nil || client.exists() {
		return client, err
	}
	number := len(l.places())
	link := fmt.Sprint("cl", number)
	return client, errors.Join(
		addNamespace(ctx, client.namespace),
		l.Router("").loadRules(ctx, "add table inet clients; delete table inet clients\n"+clientRules),
		ip(ctx, l.hub(), fmt.Sprintf("link add %s type veth peer name eth0 netns %s", link, client.namespace),
			fmt.Sprintf("address add 198.18.%d.1/24 dev %s", number, link), "link set "+link+" up"),
		ip(ctx, client.namespace, "link set lo up", "link set eth0 up",
			fmt.Sprintf("address add 198.18.%d.2/24 dev eth0", number), fmt.Sprintf("route add default via 198.18.%d.1", number)))
}
