package etcd

import (
	"time"

	"airlift.example/airlift/internal/service"
)

// Status is what an Etcd adds to the status.
type Status struct {
	service.CommonStatus
	// HTTPPort serves the JSON gateway to the VPC. It is the client port, unless that is open to other networks.
	HTTPPort    int       `json:"httpPort"`
	MetricsPort int       `json:"metricsPort"`
	CAExpiresAt time.Time `json:"caExpiresAt"`
	// FormerCATrusted says that a rotation is yet to be finished.
	FormerCATrusted bool             `json:"formerCaTrusted,omitempty"`
	LastSnapshot    time.Time        `json:"lastSnapshot,omitzero"`
	Instances       []InstanceStatus `json:"instances"`
}

// InstanceStatus is a member as it was last seen.
type InstanceStatus struct {
	ID                   string    `json:"id"`
	Machine              string    `json:"machine"`
	MachineID            string    `json:"machineId"`
	PrivateIPv4          string    `json:"privateIpV4"`
	PublicIPv4           string    `json:"publicIpV4,omitempty"`
	Role                 string    `json:"role,omitempty"`
	Health               string    `json:"health"`
	Version              string    `json:"version,omitempty"`
	CertificateExpiresAt time.Time `json:"certificateExpiresAt"`
	// LastWrite is set for a member that has its data and does not serve. Every start counts as a write.
	LastWrite time.Time `json:"lastWrite,omitzero"`
	// RaftIndex is the last entry that the member knows to be committed. It is set while no member serves.
	RaftIndex uint64 `json:"raftIndex,omitempty"`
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

// Hosts implements service.Observed.
func (s *Status) Hosts() []service.HostAddress {
	var all []service.HostAddress
	for _, instance := range s.Instances {
		all = append(all, service.HostAddress{Name: instance.Machine, PrivateIPv4: instance.PrivateIPv4})
	}
	return all
}
