package resource

import "time"

// The reasons for a snapshot.
const (
	SnapshotManual    = "manual"
	SnapshotScheduled = "scheduled"
	SnapshotUpgrade   = "upgrade"
	SnapshotImported  = "imported"
	// SnapshotRescued is of a survivor's data, for a restore.
	SnapshotRescued = "rescued"
)

// Snapshot describes a copy of a cluster's data.
type Snapshot struct {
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
