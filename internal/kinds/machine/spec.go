package machine

import (
	"cmp"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/kinds/network"
	"airlift.example/airlift/internal/resource"
)

const maxJumps = 8

var hostPattern = regexp.MustCompile(`^[A-Za-z0-9_.:%-]+$`)

// Spec is a VM that Airlift may use.
type Spec struct {
	resource.PlainSpec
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

// References implements resource.Spec.
func (m *Spec) References() []resource.Reference {
	references := []resource.Reference{
		resource.Ref("spec.vpcSubnetId", network.SubnetKind, &m.VpcSubnetID),
		resource.Ref("spec.ssh.privateKeyId", KeyKind, &m.SSH.PrivateKeyID),
	}
	for i := range m.SSH.Jump {
		path := fmt.Sprintf("spec.ssh.jump[%d].privateKeyId", i)
		references = append(references, resource.Ref(path, KeyKind, &m.SSH.Jump[i].PrivateKeyID))
	}
	return references
}

// Validate implements resource.Spec.
func (m *Spec) Validate(p *resource.Problems) {
	p.CheckAddress("spec.privateIpv4", m.PrivateIPv4)
	if m.PublicIPv4 != "" {
		p.CheckAddress("spec.publicIpv4", m.PublicIPv4)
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

func (h Hop) validate(p *resource.Problems, path string) {
	if h.Address != "" && !IsSSHAddress(h.Address) {
		p.Add(path+".address", "%q is not HOST or HOST:PORT", h.Address)
	}
	p.LimitText(path+".user", h.User, 253)
	if _, _, err := ParseHostTrust(h.HostKey); h.HostKey != "" && err != nil {
		p.Add(path+".hostKey", `is not a public key such as "ssh-ed25519 AAAA...", or a CA's after "@cert-authority"`)
	}
}

// IsSSHAddress tells whether the text is HOST or HOST:PORT.
func IsSSHAddress(address string) bool {
	host, port, err := net.SplitHostPort(WithSSHPort(address))
	if err != nil || !hostPattern.MatchString(host) {
		return false
	}
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number != 0
}

// Route returns the jump hosts and then the Machine, with their defaults filled in.
func (m *Spec) Route() []Hop {
	var route []Hop
	for _, hop := range append(slices.Clone(m.SSH.Jump), m.SSH.Hop) {
		hop.Address = WithSSHPort(cmp.Or(hop.Address, m.PrivateIPv4))
		hop.User = cmp.Or(hop.User, "root")
		route = append(route, hop)
	}
	return route
}

// WithSSHPort adds port 22 to an address that has none.
func WithSSHPort(address string) string {
	if _, _, err := net.SplitHostPort(address); err == nil {
		return address
	}
	return net.JoinHostPort(strings.Trim(address, "[]"), "22")
}

// VM implements hosting.VMSpec.
func (m *Spec) VM(r *resource.Resource) *hosting.VM {
	return &hosting.VM{
		ID:            r.Metadata.ID,
		Name:          r.Metadata.Name,
		SubnetID:      m.VpcSubnetID,
		PrivateIPv4:   m.PrivateIPv4,
		PublicIPv4:    m.PublicIPv4,
		VMOfferID:     m.VMOfferID,
		VolumeOfferID: m.VolumeOfferID,
		VolumeSizeGiB: m.VolumeSizeGiB,
		Warnings:      StatusOf(r).HostWarnings,
		Labels:        r.Metadata.Labels,
		Drained:       r.Status.Drained,
	}
}
