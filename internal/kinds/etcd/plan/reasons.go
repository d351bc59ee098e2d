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

	DataDamaged condition.Reason = "DataDamaged"
	DataDiffers condition.Reason = "DataDiffers"
	NotCompared condition.Reason = "NotCompared"
	DiskFull    condition.Reason = "DiskFull"
	DiskFailed  condition.Reason = "DiskFailed"
	Exiting     condition.Reason = "Exiting"
	Hung        condition.Reason = "Hung"
	BackingOff  condition.Reason = "BackingOff"

	LowDisk       condition.Reason = "LowDisk"
	SlowDisk      condition.Reason = "SlowDisk"
	BackupOverdue condition.Reason = "BackupOverdue"
	DrillFailed   condition.Reason = "DrillFailed"
	PoorSpread    condition.Reason = "PoorSpread"
)
