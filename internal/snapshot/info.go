package snapshot

import "time"

// The reasons for a snapshot.
const (
	Manual    = "manual"
	Scheduled = "scheduled"
	Upgrade   = "upgrade"
	Imported  = "imported"
	// Rescued is of a survivor's data, for a restore.
	Rescued = "rescued"
)

// Info describes a copy of a cluster's data.
type Info struct {
	ID          string `json:"id"`
	ClusterID   string `json:"clusterId"`
	ClusterName string `json:"clusterName"`
	// Time is the data's.
	Time   time.Time `json:"time"`
	Reason string    `json:"reason"`
	Size   int64     `json:"size"`
	// Revision is one that the snapshot has reached. It and Version are unknown for one that was imported.
	Revision int64  `json:"revision,omitempty"`
	Version  string `json:"version,omitempty"`
}
