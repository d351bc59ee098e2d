package resource

import (
	"cmp"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const maxJumps = 8

var hostPattern = regexp.MustCompile(`^[A-Za-z0-9_.:%-]+$`)

// Machine is a VM that Airlift may use.
type Machine struct {
	plain
	VpcSubnetID   string `json:"vpcSubnetId"`
	PrivateIPv4   string `json:"privateIpv4"`
	PublicIPv4    string `json:"publicIpv4,omitempty"`
	VMOfferID     string `json:"vmOfferId,omitempty"`
	VolumeOfferID string `json:"volumeOfferId,omitempty"`
	VolumeSizeGiB int    `json:"volumeSizeGiB,omitempty"`
	SSH           SSH    `json:"ssh"`
}

// SSH is the way to a Machine.
type SSH struct {
	Hop
	Jump []Hop `json:"jump,omitempty"`
}

// Hop is one sshd.
type Hop struct {
	Address      string `json:"address,omitempty"`
	User         string `json:"user,omitempty"`
	PrivateKeyID string `json:"privateKeyId"`
	HostKey      string `json:"hostKey,omitempty"`
}

// MachineStatus is what a Machine adds to the status.
type MachineStatus struct {
	// ClaimedBy is a resource's id, and ClaimedFor says the same in words.
	ClaimedBy          string  `json:"claimedBy,omitempty"`
	ClaimedFor         string  `json:"claimedFor,omitempty"`
	OS                 string  `json:"os,omitempty"`
	Architecture       string  `json:"architecture,omitempty"`
	HostKey            string  `json:"hostKey,omitempty"`
	ClockOffsetSeconds float64 `json:"clockOffsetSeconds"`
	// Fitness has an entry for each kind of service. It is empty unless the Machine is free and has been checked.
	Fitness []Fitness `json:"fitness,omitempty"`
	// HostWarnings need attention, though they keep no service from the host.
	HostWarnings []string `json:"hostWarnings,omitempty"`
}

// Fitness has no Problem if a new service of the kind can be installed on a Machine, with its default settings.
type Fitness struct {
	Kind    string `json:"kind"`
	Problem string `json:"problem,omitempty"`
	// PortsOnly says that only the default ports are in the way, so a service with other ports may still fit.
	PortsOnly bool `json:"portsOnly,omitempty"`
}

// References implements Spec.
func (m *Machine) References() []Reference {
	references := []Reference{
		{"spec.vpcSubnetId", KindVpcSubnet, &m.VpcSubnetID},
		{"spec.ssh.privateKeyId", KindSSHPrivateKey, &m.SSH.PrivateKeyID},
	}
	for i := range m.SSH.Jump {
		references = append(references, Reference{fmt.Sprintf("spec.ssh.jump[%d].privateKeyId", i), KindSSHPrivateKey, &m.SSH.Jump[i].PrivateKeyID})
	}
	return references
}

// Validate implements Spec.
func (m *Machine) Validate(p *Problems) {
	p.checkAddress("spec.privateIpv4", m.PrivateIPv4)
	if m.PublicIPv4 != "" {
		p.checkAddress("spec.publicIpv4", m.PublicIPv4)
	}
	if m.VolumeSizeGiB < 0 {
		p.Add("spec.volumeSizeGiB", "cannot be negative")
	}
	m.SSH.validate(p, "spec.ssh")
	if len(m.SSH.Jump) > maxJumps {
		p.Add("spec.ssh.jump", "has %d hops; %d is the most", len(m.SSH.Jump), maxJumps)
		return
	}
	for i, hop := range m.SSH.Jump {
		path := fmt.Sprintf("spec.ssh.jump[%d]", i)
		if hop.Address == "" {
			p.Add(path+".address", "is required")
		}
		hop.validate(p, path)
	}
}

func (h Hop) validate(p *Problems, path string) {
	if h.Address != "" {
		host, port, err := net.SplitHostPort(withPort(h.Address))
		if number, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || number == 0 || !hostPattern.MatchString(host) {
			p.Add(path+".address", "%q is not HOST or HOST:PORT", h.Address)
		}
	}
	p.limitText(path+".user", h.User, 253)
	if _, err := ParseHostKey(h.HostKey); h.HostKey != "" && err != nil {
		p.Add(path+".hostKey", `is not a public key such as "ssh-ed25519 AAAA..."`)
	}
}

// Route returns the jump hosts and then the Machine, with their defaults filled in.
func (m *Machine) Route() []Hop {
	var route []Hop
	for _, hop := range append(slices.Clone(m.SSH.Jump), m.SSH.Hop) {
		hop.Address = withPort(cmp.Or(hop.Address, m.PrivateIPv4))
		hop.User = cmp.Or(hop.User, "root")
		route = append(route, hop)
	}
	return route
}

func withPort(address string) string {
	if _, _, err := net.SplitHostPort(address); err == nil {
		return address
	}
	return net.JoinHostPort(strings.Trim(address, "[]"), "22")
}
