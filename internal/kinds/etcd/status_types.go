package etcd

import (
	"slices"
	"time"

	"airlift.example/airlift/internal/resource"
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
	// Transfer is set while a snapshot is on its way from a host or to one.
	Transfer *Transfer `json:"transfer,omitempty"`
}

// Transfer is the progress of a snapshot.
type Transfer struct {
	// Step is the name of the step that has begun it.
	Step       string `json:"step"`
	Machine    string `json:"machine"`
	Bytes      int64  `json:"bytes"`
	TotalBytes int64  `json:"totalBytes"`
	Message    string `json:"message"`
}

// InstanceStatus is a member as it was last seen.
type InstanceStatus struct {
	ID          string `json:"id"`
	Machine     string `json:"machine"`
	MachineID   string `json:"machineId"`
	PrivateIPv4 string `json:"privateIpV4"`
	PublicIPv4  string `json:"publicIpV4,omitempty"`
	// Rack is the value of the Machine's label that spreadBy names, or else of its label rack.
	Rack                 string    `json:"rack,omitempty"`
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
	Drained    bool   `json:"drained,omitempty"`
	Readings
}

// Readings are from the last time that a member's host answered.
type Readings struct {
	ObservedAt  time.Time `json:"observedAt,omitzero"`
	DBSizeBytes int64     `json:"dbSizeBytes,omitempty"`
	// Lag counts the raft entries that another member had applied and this one had not. It is absent unless etcd ran.
	Lag *uint64 `json:"lag,omitempty"`
	// FreeBytes is of the file system that holds the data.
	FreeBytes int64      `json:"freeBytes"`
	SetAside  []SetAside `json:"setAside,omitempty"`
}

// SetAside is former data that is kept in a member's data directory.
type SetAside struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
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

// WithReadingsOf implements resource.WithReadings. Data that is set aside is no reading, and is stored at once.
func (s *Status) WithReadingsOf(other resource.WithReadings) resource.WithReadings {
	merged := *s
	merged.Instances = slices.Clone(s.Instances)
	for i, own := range merged.Instances {
		for _, theirs := range other.(*Status).Instances {
			if theirs.MachineID == own.MachineID && theirs.ObservedAt.After(own.ObservedAt) {
				theirs.SetAside = own.SetAside
				merged.Instances[i].Readings = theirs.Readings
			}
		}
	}
	return &merged
}

// Hosts implements service.Observed.
func (s *Status) Hosts() []service.HostAddress {
	var all []service.HostAddress
	for _, instance := range s.Instances {
		all = append(all, service.HostAddress{Name: instance.Machine, PrivateIPv4: instance.PrivateIPv4})
	}
	return all
}
