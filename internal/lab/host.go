package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// SudoUser exists on every host, with the lab's key and passwordless sudo.
const SudoUser = "admin"

// ErrNoHost is the cause when a lab has no host of a name.
var ErrNoHost = errors.New("no such host")

// HostSpec describes a host.
type HostSpec struct {
	Name string `json:"name"`
	// Address is the host's address with its subnet's length. A subnet's own
	// address, such as 10.20.1.0/24, means the first free one from .11 on.
	Address netip.Prefix `json:"address"`
	// Vpc, if set, puts the host behind a router of that name, apart from the hub's subnets.
	Vpc    string   `json:"vpc,omitempty"`
	Public []Public `json:"public,omitempty"`
	// Suite, if set, is the host's Debian release, such as trixie.
	Suite string `json:"suite,omitempty"`
	// Packages are installed beside the base system's, in an image of their own.
	Packages []string `json:"packages,omitempty"`
	// SSHPort is 22 unless set.
	SSHPort int `json:"sshPort"`
	// Files are put on each new disk, by absolute path.
	Files map[string]string `json:"files,omitempty"`
}

// Host is one machine of a lab.
type Host struct {
	HostSpec
	lab *Lab
}

func (l *Lab) hostsDir() string { return filepath.Join(l.Dir(), "hosts") }

func (h *Host) path(name string) string { return filepath.Join(h.lab.hostsDir(), h.Name, name) }

// Lock excludes others who lock the same host name, until unlock is called.
func (l *Lab) Lock(name string) (unlock func(), err error) {
	if err := checkName("host", name); err != nil {
		return nil, err
	}
	return lockDir(filepath.Join(l.Dir(), "locks", name))
}

// Add defines a host, which Start then boots.
func (l *Lab) Add(ctx context.Context, spec HostSpec) (*Host, error) {
	if err := checkName("host", spec.Name); err != nil {
		return nil, err
	}
	unlock, err := lockDir(l.hostsDir())
	if err != nil {
		return nil, err
	}
	defer unlock()
	others, err := l.Hosts()
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(others, func(other *Host) bool { return other.Name == spec.Name }) {
		return nil, fmt.Errorf("lab %q already has a host %q", l.Name, spec.Name)
	}
	h := &Host{HostSpec: spec, lab: l}
	if h.SSHPort == 0 {
		h.SSHPort = 22
	}
	if err := h.joinNetwork(ctx, others); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(h.path(""), 0o700); err != nil {
		return nil, err
	}
	if err := writeKeyPair(h.path("host_key")); err != nil {
		return nil, err
	}
	return h, writeJSON(h.path("host.json"), h.HostSpec)
}

func (h *Host) joinNetwork(ctx context.Context, others []*Host) (err error) {
	if h.Public, err = choosePublic(h.Public, others); err != nil {
		return err
	}
	neighbours := slices.DeleteFunc(slices.Clone(others), func(other *Host) bool { return other.Vpc != h.Vpc })
	if h.Address, err = chooseAddress(h.Address, neighbours); err != nil {
		return err
	}
	if h.Vpc != "" {
		if err := checkName("VPC", h.Vpc); err != nil {
			return err
		}
	}
	if err := h.lab.ensureRouter(ctx, h.Vpc); err != nil {
		return err
	}
	if err := h.router().ensureBridge(ctx, h.Address.Masked()); err != nil {
		return err
	}
	for _, p := range h.Public {
		if err := h.route(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

func chooseAddress(wanted netip.Prefix, others []*Host) (netip.Prefix, error) {
	if !wanted.Addr().Is4() {
		return wanted, errors.New("a host needs an IPv4 address with a length, such as 10.20.1.11/24")
	}
	subnet := wanted.Masked()
	taken := map[netip.Addr]bool{gateway(subnet): true}
	for _, other := range others {
		taken[other.Address.Addr()] = true
		theirs := other.Address.Masked()
		if theirs != subnet && theirs.Overlaps(subnet) {
			return wanted, fmt.Errorf("subnet %s overlaps %s, the subnet of host %s", subnet, theirs, other.Name)
		}
	}
	if wanted != subnet {
		if taken[wanted.Addr()] {
			return wanted, fmt.Errorf("address %s is taken", wanted.Addr())
		}
		return wanted, nil
	}
	address, err := firstFree(subnet, taken)
	return netip.PrefixFrom(address, subnet.Bits()), err
}

func firstFree(subnet netip.Prefix, taken map[netip.Addr]bool) (netip.Addr, error) {
	const firstHost = 11
	address := subnet.Addr()
	for n := 0; subnet.Contains(address.Next()); n++ {
		if n >= firstHost && !taken[address] {
			return address, nil
		}
		address = address.Next()
	}
	return netip.Addr{}, fmt.Errorf("subnet %s has no free address", subnet)
}

// Host returns the named host.
func (l *Lab) Host(name string) (*Host, error) {
	if err := checkName("host", name); err != nil {
		return nil, err
	}
	h := &Host{HostSpec: HostSpec{Name: name}, lab: l}
	err := readJSON(h.path("host.json"), &h.HostSpec)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("lab %q: %w: %s", l.Name, ErrNoHost, name)
	}
	return h, err
}

// Hosts returns the lab's hosts, by name.
func (l *Lab) Hosts() ([]*Host, error) {
	names, err := listDir(l.hostsDir())
	if err != nil {
		return nil, err
	}
	var hosts []*Host
	for _, name := range names {
		h, err := l.Host(name)
		if errors.Is(err, ErrNoHost) {
			continue // it is being added or removed
		}
		if err != nil {
			return nil, err
		}
		hosts = append(hosts, h)
	}
	return hosts, nil
}

// IP is the host's address.
func (h *Host) IP() string { return h.Address.Addr().String() }

// SSHAddress is where the host's sshd listens.
func (h *Host) SSHAddress() string { return fmt.Sprintf("%s:%d", h.IP(), h.SSHPort) }

// HostKey returns the host's public key, as a line of authorized_keys.
func (h *Host) HostKey() (string, error) {
	key, err := os.ReadFile(h.path("host_key.pub"))
	return strings.TrimSpace(string(key)), err
}

// Wipe boots the host from a new disk. It keeps its address, and its host key unless newKey is set.
func (h *Host) Wipe(ctx context.Context, newKey bool) error {
	if err := h.Stop(ctx); err != nil {
		return err
	}
	if newKey {
		if err := writeKeyPair(h.path("host_key")); err != nil {
			return err
		}
	}
	if err := os.RemoveAll(h.path("disk")); err != nil {
		return err
	}
	return h.Start(ctx)
}

// Remove stops the host and deletes it.
func (h *Host) Remove(ctx context.Context) error {
	if err := h.Stop(ctx); err != nil {
		return err
	}
	for _, p := range h.Public {
		if err := h.unroute(ctx, p); err != nil {
			return err
		}
	}
	if err := os.Remove(h.path("host.json")); err != nil {
		return err
	}
	return os.RemoveAll(h.path(""))
}
