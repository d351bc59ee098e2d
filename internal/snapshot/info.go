package snapshot

import (
	"time"

	"airlift.example/airlift/internal/resource"
)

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
	// These two are set only in a list. Copies has the ids of the BackupTargets that have one.
	Verification *Verification `json:"verification,omitempty"`
	Copies       []string      `json:"copies,omitempty"`
}

// IsOf is false for a snapshot of an earlier cluster with the same id, which may be another user's.
func (i Info) IsOf(cluster *resource.Resource) bool {
	return i.ClusterID == cluster.Key() && !resource.TimeOfID(i.ID).Before(cluster.Status.CreateTime)
}
