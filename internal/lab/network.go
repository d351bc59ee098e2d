package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"os/exec"
	"strings"
)

func (h *Host) router() Place     { return h.lab.Router(h.Vpc) }
func (h *Host) namespace() string { return h.lab.hub() + "." + h.Name }

func namespacePath(name string) string { return "/run/netns/" + name }

// Interface names may have 15 characters, so they spell the address in hexadecimal.
func bridgeName(subnet netip.Prefix) string { return fmt.Sprintf("br%x", subnet.Addr().As4()) }
func (h *Host) port() string                { return fmt.Sprintf("ve%x", h.Address.Addr().As4()) }

// ip runs lines of ip(8) commands in a namespace.
func ip(ctx context.Context, namespace string, lines ...string) error {
	cmd := exec.CommandContext(ctx, "ip", "-netns", namespace, "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(lines, "\n") + "\n")
	_, err := output(cmd)
	return err
}

func addNamespace(ctx context.Context, name string) error {
	_, err := output(exec.CommandContext(ctx, "ip", "netns", "add", name))
	return err
}

func deleteNamespace(ctx context.Context, name string) error {
	if _, err := os.Stat(namespacePath(name)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	_, err := output(exec.CommandContext(ctx, "ip", "netns", "delete", name))
	return err
}

// hardwareAddress is fixed by the IP address, so that neighbours' caches stay right over a reboot.
func hardwareAddress(address netip.Addr) string {
	b := address.As4()
	return fmt.Sprintf("02:00:%02x:%02x:%02x:%02x", b[0], b[1], b[2], b[3])
}

// plugIn gives the host a new namespace, so that like a VM it boots with no firewall rules.
// Its default route ends at the hub, where an attempt to get out can be counted.
func (h *Host) plugIn(ctx context.Context) error {
	if err := addNamespace(ctx, h.namespace()); err != nil {
		return err
	}
	err := ip(ctx, h.router().namespace,
		fmt.Sprintf("link add %s type veth peer name eth0 address %s netns %s", h.port(),
			hardwareAddress(h.Address.Addr()), h.namespace()),
		fmt.Sprintf("link set %s master %s up", h.port(), bridgeName(h.Address.Masked())))
	if err != nil {
		return err
	}
	setUp := []string{"link set lo up", "link set eth0 up",
		fmt.Sprintf("address add %s dev eth0", h.Address), fmt.Sprintf("route add default via %s", gateway(h.Address))}
	for _, p := range h.Public {
		if !p.NAT {
			setUp = append(setUp, fmt.Sprintf("address add %s/32 dev eth0", p.Address))
		}
	}
	return ip(ctx, h.namespace(), setUp...)
}

func (h *Host) unplug(ctx context.Context) error {
	// The kernel frees a deleted namespace's links only later, and the name is needed at once.
	if h.Address.IsValid() && h.router().hasInterface(ctx, h.port()) {
		if err := ip(ctx, h.router().namespace, "link delete "+h.port()); err != nil {
			return err
		}
	}
	return deleteNamespace(ctx, h.namespace())
}

// Cut makes every packet to and from the host vanish, while the host keeps running.
func (h *Host) Cut(ctx context.Context) error {
	return ip(ctx, h.router().namespace, "link set "+h.port()+" nomaster")
}

// Reconnect undoes Cut, and returns once the host's sshd answers.
func (h *Host) Reconnect(ctx context.Context) error {
	if err := ip(ctx, h.router().namespace, "link set "+h.port()+" master "+bridgeName(h.Address.Masked())); err != nil {
		return err
	}
	// An ARP query from during the cut can still fail the next connection.
	return waitFor(ctx, "sshd on "+h.Name, h.greets)
}

// Throttle limits the bytes that reach the host in a second, until its next boot.
func (h *Host) Throttle(ctx context.Context, bytes int) error {
	_, err := output(h.router().Command(ctx, "tc", "qdisc", "replace", "dev", h.port(), "root", "tbf", "rate",
		fmt.Sprint(bytes, "bps"), "burst", "64kb", "latency", "200ms"))
	return err
}

// ThrottleRouter limits the bytes in a second between the host and programs at its router, such as the daemon, in
// both directions and until its next boot. What it exchanges with other hosts is not limited.
func (h *Host) ThrottleRouter(ctx context.Context, bytes int) error {
	router := gateway(h.Address).String()
	if err := throttleMatching(ctx, h.router(), h.port(), "src "+router, bytes); err != nil {
		return err
	}
	return throttleMatching(ctx, Place{h.namespace()}, "eth0", "dst "+router, bytes)
}

func throttleMatching(ctx context.Context, at Place, device, match string, bytes int) error {
	cmd := at.Command(ctx, "tc", "-batch", "-")
	cmd.Stdin = strings.NewReader(fmt.Sprintf(`qdisc replace dev %[1]s root handle 1: htb
class add dev %[1]s parent 1: classid 1:1 htb rate %[3]dbps
qdisc add dev %[1]s parent 1:1 bfifo limit %[4]d
filter add dev %[1]s parent 1: protocol ip u32 match ip %[2]s flowid 1:1
`, device, match, bytes, bytes/10))
	_, err := output(cmd)
	return err
}

// Received counts the bytes that were sent to the host since its boot, headers included.
func (h *Host) Received(ctx context.Context) (bytes int64, err error) {
	out, err := output(h.router().Command(ctx, "ip", "-json", "-statistics", "link", "show", "dev", h.port()))
	if err != nil {
		return 0, err
	}
	var links [1]struct {
		Stats64 struct{ Tx struct{ Bytes int64 } }
	}
	err = json.Unmarshal([]byte(out), &links)
	return links[0].Stats64.Tx.Bytes, err
}
