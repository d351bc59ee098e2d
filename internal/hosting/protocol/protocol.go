// Package protocol defines what the daemon and a hosting command say to each
// other. docs/hosting.md is its specification.
package protocol

import "time"

// Version changes only when an existing program would misread a request.
const Version = 1

// The actions.
const (
	Create  = "create"
	LookUp  = "lookup"
	Release = "release"

	AllocateIP = "allocateIp"
	AttachIP   = "attachIp"
	DetachIP   = "detachIp"
	ReleaseIP  = "releaseIp"
)

// The states in the reply to a look-up.
const (
	Present = "present"
	Gone    = "gone"
	Unknown = "unknown"
)

// Request is the command's standard input.
type Request struct {
	ProtocolVersion int       `json:"protocolVersion"`
	Action          string    `json:"action"`
	ClaimID         string    `json:"claimId"`
	InstallationID  string    `json:"installationId"`
	Epoch           int64     `json:"epoch"`
	Deadline        time.Time `json:"deadline"`
	// VM is set for Create.
	VM *VM `json:"vm,omitempty"`
	// Folder is set for AllocateIP.
	Folder *Place `json:"folder,omitempty"`
	// VMClaimID names the VM for AttachIP and DetachIP, whose ClaimID names the address.
	VMClaimID string `json:"vmClaimId,omitempty"`
}

// VM describes what to create.
type VM struct {
	Folder           Place             `json:"folder"`
	Vpc              Place             `json:"vpc"`
	Subnet           Place             `json:"subnet"`
	VMOfferID        string            `json:"vmOfferId"`
	VolumeOfferID    string            `json:"volumeOfferId"`
	VolumeSizeGiB    int               `json:"volumeSizeGiB"`
	CreatePublicIPv4 bool              `json:"createPublicIpv4"`
	Labels           map[string]string `json:"labels,omitempty"`
}

// Place is a folder, a VPC or a subnet.
type Place struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	IPv4CIDR string `json:"ipv4Cidr,omitempty"`
}

// Reply is the command's standard output.
type Reply struct {
	// These answer Create, and PublicIPv4 also AllocateIP.
	PrivateIPv4 string `json:"privateIpv4,omitempty"`
	PublicIPv4  string `json:"publicIpv4,omitempty"`
	SSH         *SSH   `json:"ssh,omitempty"`
	// State answers LookUp.
	State string `json:"state,omitempty"`
	Error *Error `json:"error,omitempty"`
}

// SSH is the way to a VM, as in the spec of a Machine.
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

// Error is a failure. Retry says that it may pass by itself.
type Error struct {
	Message string `json:"message"`
	Retry   bool   `json:"retry"`
}
