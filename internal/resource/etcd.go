package resource

import (
	"fmt"
	"regexp"
	"slices"
)

// maxPassword is bcrypt's limit, in bytes; etcd refuses a longer password.
const maxPassword = 72

var instanceIDPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$`)

// Etcd is a cluster.
type Etcd struct {
	Tier             string         `json:"tier"`
	EtcdVersion      string         `json:"etcdVersion"`
	VMOfferID        string         `json:"vmOfferId,omitempty"`
	VolumeOfferID    string         `json:"volumeOfferId,omitempty"`
	VolumeSizeGiB    int            `json:"volumeSizeGiB"`
	CreatePublicIPv4 bool           `json:"createPublicIpv4"`
	RootPassword     string         `json:"rootPassword,omitempty"`
	Instances        []EtcdInstance `json:"instances"`
	// In a PUT, nil keeps the value of these two, and an empty one clears it.
	Addons          []Addon           `json:"addons,omitempty"`
	MachineSelector map[string]string `json:"machineSelector,omitempty"`
}

// EtcdInstance is one member of a cluster.
type EtcdInstance struct {
	ID          string `json:"id"`
	VpcSubnetID string `json:"vpcSubnetId"`
}

// EtcdStatus is what an Etcd adds to its ServiceStatus.
type EtcdStatus struct {
	// HTTPPort serves metrics, health and the JSON gateway to the VPC. Only in a public cluster is it not the client port.
	HTTPPort  int                  `json:"httpPort"`
	Instances []EtcdInstanceStatus `json:"instances"`
}

// EtcdInstanceStatus is a member as it was last seen.
type EtcdInstanceStatus struct {
	ID          string `json:"id"`
	Machine     string `json:"machine"`
	MachineID   string `json:"machineId"`
	PrivateIPv4 string `json:"privateIpV4"`
	PublicIPv4  string `json:"publicIpV4,omitempty"`
	Role        string `json:"role,omitempty"`
	Health      string `json:"health"`
	Version     string `json:"version,omitempty"`
	// Transition is empty for a member that serves clients and stays.
	Transition string `json:"transition,omitempty"`
}

// The transitions of an instance. While it is replaced it is listed twice, once with each.
const (
	Joining = "joining"
	Leaving = "leaving"
)

// The health of a member. It is unknown while its host cannot be asked.
const (
	Healthy       = "healthy"
	Unhealthy     = "unhealthy"
	HealthUnknown = "unknown"
)

// References implements Spec.
func (e *Etcd) References() []Reference {
	var references []Reference
	for i := range e.Instances {
		references = append(references, Reference{fmt.Sprintf("spec.instances[%d].vpcSubnetId", i), KindVpcSubnet, &e.Instances[i].VpcSubnetID})
	}
	return references
}

// Secrets implements Spec.
func (e *Etcd) Secrets() map[string]*string {
	return map[string]*string{"spec.rootPassword": &e.RootPassword}
}

// Validate implements Spec.
func (e *Etcd) Validate(p *Problems) {
	p.checkTier(e.Tier)
	if e.VolumeSizeGiB < 0 {
		p.Add("spec.volumeSizeGiB", "cannot be negative")
	}
	if len(e.RootPassword) > maxPassword {
		p.Add("spec.rootPassword", "is longer than the %d bytes that etcd allows", maxPassword)
	} else {
		p.limitText("spec.rootPassword", e.RootPassword, maxPassword)
	}
	p.checkLabels("spec.machineSelector", e.MachineSelector)
	p.checkAddons(e.Addons)

	if !slices.Contains([]int{1, 3, 5, 7}, len(e.Instances)) {
		p.Add("spec.instances", "a cluster has 1, 3, 5 or 7 instances, not %d", len(e.Instances))
	}
	first := map[string]int{}
	for i, instance := range e.Instances {
		path := fmt.Sprintf("spec.instances[%d].id", i)
		earlier, repeated := first[Key(instance.ID)]
		switch {
		case instance.ID == "":
			p.Add(path, "is required")
		case !instanceIDPattern.MatchString(instance.ID):
			p.Add(path, "%q must be a ULID or a short name such as node-1: up to 63 letters, digits and - _ .", instance.ID)
		case repeated:
			p.Add(path, "%q repeats the id of instances[%d]; ids must be unique, in any letter case", instance.ID, earlier)
		default:
			first[Key(instance.ID)] = i
		}
	}
}
