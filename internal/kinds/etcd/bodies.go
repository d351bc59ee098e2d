package etcd

import "airlift.example/airlift/internal/snapshot"

// The verbs of a cluster's own operations.
const (
	VerbSnapshot = "snapshot"
	VerbRotateCA = "rotate-ca"
	VerbRebuild  = "rebuild"
	VerbRestart  = "restart"
	VerbVerify   = "verify"
	// VerbLatest is answered at once, with a LatestSnapshot.
	VerbLatest = "latest-snapshot"
)

// ReplaceRequest is the body of replace.
type ReplaceRequest struct {
	Instance string `json:"instance"`
	// MachineID, if set, is the free Machine to move to.
	MachineID string `json:"machineId,omitempty"`
}

// RebuildRequest is the body of rebuild.
type RebuildRequest struct {
	Instance string `json:"instance"`
}

// RestartRequest is the body of restart. Without an instance it is for all.
type RestartRequest struct {
	Instance string `json:"instance,omitempty"`
	Reboot   bool   `json:"reboot,omitempty"`
}

// RestoreRequest is the body of restore. It names a snapshot's id or an instance.
type RestoreRequest struct {
	Snapshot   string `json:"snapshot,omitempty"`
	FromMember string `json:"fromMember,omitempty"`
	Confirm    bool   `json:"confirm"`
}

// VerifyRequest is the body of verify.
type VerifyRequest struct {
	Snapshot string `json:"snapshot"`
}

// LatestSnapshot is a cluster's newest good one.
type LatestSnapshot struct {
	Snapshot snapshot.Info `json:"snapshot"`
	// Skipped tells what is wrong with each newer one.
	Skipped []string `json:"skipped,omitempty"`
}

// RotateCARequest is the body of rotate-ca.
type RotateCARequest struct {
	Finish bool `json:"finish"`
}

// ClientCertRequest is the body of client-cert.
type ClientCertRequest struct {
	Name string `json:"name"`
}

// ClientCert answers a ClientCertRequest, in PEM.
type ClientCert struct {
	CACert      string `json:"caCert"`
	Certificate string `json:"certificate"`
	Key         string `json:"key"`
}

// SnapshotList answers GET snapshots.
type SnapshotList struct {
	Snapshots []snapshot.Info `json:"snapshots"`
}
