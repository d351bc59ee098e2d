package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"os/exec"
	"strings"
)

// OutsideAddress is an address of the hub that belongs to no subnet. A client
// that binds it appears to come from outside the VPC.
const OutsideAddress = "198.51.100.1"

func (l *Lab) hub() string        { return "airlift-lab." + l.Name }
func (h *Host) namespace() string { return h.lab.hub() + "." + h.Name }

func namespacePath(name string) string { return "/run/netns/" + name }

// Interface names may have 15 characters, so they spell the address in hexadecimal.
func bridgeName(subnet netip.Prefix) string { return fmt.Sprintf("br%x", subnet.Addr().As4()) }
func (h *Host) port() string                { return fmt.Sprintf("ve%x", h.Address.Addr().As4()) }

// gateway is the hub's address in a subnet.
func gateway(subnet netip.Prefix) netip.Addr { return subnet.Masked().Addr().Next() }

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

func (l *Lab) createHub(ctx context.Context) error {
	if err := addNamespace(ctx, l.hub()); err != nil {
		return err
	}
	if err := ip(ctx, l.hub(), "link set lo up", "address add "+OutsideAddress+"/32 dev lo"); err != nil {
		return err
	}
	_, err := output(l.Command(ctx, "sh", "-c", "echo 1 >/proc/sys/net/ipv4/ip_forward"))
	return err
}

// emptyHub ends what was started in the hub.
func (l *Lab) emptyHub(ctx context.Context) error {
	if _, err := os.Stat(namespacePath(l.hub())); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return killAll(ctx, "the processes in lab "+l.Name, func() ([]int, error) {
		out, err := output(exec.CommandContext(ctx, "ip", "netns", "pids", l.hub()))
		return parsePIDs(out), err
	})
}

func (l *Lab) hasInterface(ctx context.Context, name string) bool {
	return ip(ctx, l.hub(), "link show "+name) == nil
}

func (l *Lab) ensureBridge(ctx context.Context, subnet netip.Prefix) error {
	bridge := bridgeName(subnet)
	if l.hasInterface(ctx, bridge) {
		return nil
	}
	return ip(ctx, l.hub(),
		fmt.Sprintf("link add %s address %s type bridge", bridge, hardwareAddress(gateway(subnet))),
		fmt.Sprintf("address add %s/%d dev %s", gateway(subnet), subnet.Bits(), bridge),
		"link set "+bridge+" up")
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
	err := ip(ctx, h.lab.hub(),
		fmt.Sprintf("link add %s type veth peer name eth0 address %s netns %s", h.port(), hardwareAddress(h.Address.Addr()), h.namespace()),
		fmt.Sprintf("link set %s master %s up", h.port(), bridgeName(h.Address.Masked())))
	if err != nil {
		return err
	}
	return ip(ctx, h.namespace(), "link set lo up", "link set eth0 up",
		fmt.Sprintf("address add %s dev eth0", h.Address),
		fmt.Sprintf("route add default via %s", gateway(h.Address)))
}

func (h *Host) unplug(ctx context.Context) error {
	// The kernel frees a deleted namespace's links only later, and the name is needed at once.
	if h.Address.IsValid() && h.lab.hasInterface(ctx, h.port()) {
		if err := ip(ctx, h.lab.hub(), "link delete "+h.port()); err != nil {
			return err
		}
	}
	return deleteNamespace(ctx, h.namespace())
}

// Cut makes every packet to and from the host vanish, while the host keeps running.
func (h *Host) Cut(ctx context.Context) error {
	return ip(ctx, h.lab.hub(), "link set "+h.port()+" nomaster")
}

// Reconnect undoes Cut, and returns once the host's sshd answers.
func (h *Host) Reconnect(ctx context.Context) error {
	if err := ip(ctx, h.lab.hub(), "link set "+h.port()+" master "+bridgeName(h.Address.Masked())); err != nil {
		return err
	}
	// An ARP query from during the cut can still fail the next connection.
	return waitFor(ctx, "sshd on "+h.Name, h.greets)
}
