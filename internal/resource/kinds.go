package resource

import (
	"fmt"
	"strings"
)

// The names of the kinds.
const (
	KindFolder              = "Folder"
	KindAccessPolicy        = "AccessPolicy"
	KindUser                = "User"
	KindTransaction         = "Transaction"
	KindUserToken           = "UserToken"
	KindSSHPrivateKey       = "SshPrivateKey"
	KindVpc                 = "Vpc"
	KindVpcSubnet           = "VpcSubnet"
	KindMachine             = "Machine"
	KindEtcd                = "Etcd"
	KindFloatingIP          = "FloatingIp"
	KindOpenVpn             = "OpenVpn"
	KindOpenVpnUserSettings = "OpenVpnUserSettings"
	KindOpenVpnUser         = "OpenVpnUser"
)

// Kind describes one kind of resource.
type Kind struct {
	Name string
	// Segment is the kind's part of a route.
	Segment string
	// Array is its field in a Transaction.
	Array   string
	NewSpec func() Spec
	// Hosted says that the kind runs on hosts, and so can be paused.
	Hosted bool
}

// Kinds lists the kinds so that each refers only to itself and to earlier ones.
func Kinds() []Kind {
	return []Kind{
		{Name: KindFolder, Segment: "folder", Array: "folders", NewSpec: func() Spec { return new(Folder) }},
		{Name: KindAccessPolicy, Segment: "access-policy", Array: "accessPolicies", NewSpec: func() Spec { return new(AccessPolicy) }},
		{Name: KindUser, Segment: "user", Array: "users", NewSpec: func() Spec { return new(User) }},
		{Name: KindUserToken, Segment: "user-token", Array: "userTokens", NewSpec: func() Spec { return new(UserToken) }},
		{Name: KindSSHPrivateKey, Segment: "ssh-private-key", Array: "sshPrivateKeys", NewSpec: func() Spec { return new(SSHPrivateKey) }},
		{Name: KindVpc, Segment: "vpc", Array: "vpcs", NewSpec: func() Spec { return new(Vpc) }},
		{Name: KindVpcSubnet, Segment: "vpc-subnet", Array: "vpcSubnets", NewSpec: func() Spec { return new(VpcSubnet) }},
		{Name: KindMachine, Segment: "machine", Array: "machines", NewSpec: func() Spec { return new(Machine) }},
		{Name: KindEtcd, Segment: "etcd", Array: "etcds", NewSpec: func() Spec { return new(Etcd) }, Hosted: true},
		{Name: KindFloatingIP, Segment: "floating-ip", Array: "floatingIps", NewSpec: func() Spec { return new(FloatingIP) }},
		{Name: KindOpenVpn, Segment: "open-vpn", Array: "openVpns", NewSpec: func() Spec { return new(OpenVpn) }, Hosted: true},
		{Name: KindOpenVpnUserSettings, Segment: "open-vpn-user-settings", Array: "openVpnUserSettings", NewSpec: func() Spec { return new(OpenVpnUserSettings) }},
		{Name: KindOpenVpnUser, Segment: "open-vpn-user", Array: "openVpnUsers", NewSpec: func() Spec { return new(OpenVpnUser) }},
		{Name: KindTransaction, Segment: "transaction", NewSpec: func() Spec { return new(Transaction) }},
	}
}

// FindKind takes a kind's name or segment, in any case, singular or plural.
func FindKind(text string) (Kind, error) {
	wanted := strings.ToLower(strings.ReplaceAll(text, "-", ""))
	for _, kind := range Kinds() {
		if name := strings.ToLower(kind.Name); wanted == name || wanted == name+"s" || wanted != "" && strings.EqualFold(wanted, kind.Array) {
			return kind, nil
		}
	}
	if err := NotOffered(text); err != nil {
		return Kind{}, err
	}
	if text == "" {
		return Kind{}, fmt.Errorf("is required; the kinds are %s", kindNames())
	}
	return Kind{}, fmt.Errorf("unknown kind %.80q; the kinds are %s", text, kindNames())
}

// Rank is a kind's place in Kinds.
func Rank(name string) int {
	for i, kind := range Kinds() {
		if kind.Name == name {
			return i
		}
	}
	return -1
}

// New returns an empty resource of the kind.
func (k Kind) New() *Resource {
	return &Resource{APIVersion: APIVersion, Kind: k.Name, Spec: k.NewSpec()}
}

// plain is embedded by a spec that defines only some of Spec's methods.
type plain struct{}

func (plain) References() []Reference     { return nil }
func (plain) Secrets() map[string]*string { return nil }
func (plain) Validate(*Problems)          {}

// DefaultFolderID is the folder of a resource that names none. It is the same in
// every installation, so that what `get` prints on one can be applied on another.
const DefaultFolderID = "00000000000000000000000001"

// Folder groups resources. Folders nest through metadata.folderId.
type Folder struct{ plain }
