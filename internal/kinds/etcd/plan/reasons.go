package plan

import "airlift.example/airlift/internal/condition"

// The reasons that only an etcd cluster's conditions have. docs/etcd.md describes each.
const (
	NoQuorum        condition.Reason = "NoQuorum"
	DataLost        condition.Reason = "DataLost"
	DiskNotReady    condition.Reason = "DiskNotReady"
	Starting        condition.Reason = "Starting"
	ChangeWaiting   condition.Reason = "ChangeWaiting"
	UnknownMember   condition.Reason = "UnknownMember"
	UnlistedMember  condition.Reason = "UnlistedMember"
	OtherCluster    condition.Reason = "OtherCluster"
	PasswordRefused condition.Reason = "PasswordRefused"
	NearQuota       condition.Reason = "NearQuota"
	Alarm           condition.Reason = "Alarm"
	VersionRefused  condition.Reason = "VersionRefused"
	VersionMissing  condition.Reason = "VersionMissing"
	RestoreBlocked  condition.Reason = "RestoreBlocked"
	CAExpiring      condition.Reason = "CAExpiring"
)
