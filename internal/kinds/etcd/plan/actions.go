package plan

import (
	"maps"
	"slices"
	"sync"
)

// Action is the stable name of a kind of step. Events carry it.
type Action string

// Each action has a row in the table, and one in the controller's table of executors.
const (
	Claim          Action = "claim"
	GiveBack       Action = "giveBack"
	Release        Action = "release"
	Prepare        Action = "prepare"
	Mark           Action = "mark"
	Bootstrap      Action = "bootstrap"
	Start          Action = "start"
	Restart        Action = "restart"
	EnableAuth     Action = "enableAuth"
	OpenClientPort Action = "openClientPort"

	AddLearner         Action = "addLearner"
	StartLearner       Action = "startLearner"
	Promote            Action = "promote"
	TransferLeadership Action = "transferLeadership"
	Remove             Action = "remove"

	FixOwnership Action = "fixOwnership"
	RestartHung  Action = "restartHung"
	Rebuild      Action = "rebuild"
	AutoReplace  Action = "autoReplace"

	Drain         Action = "drain"
	Undrain       Action = "undrain"
	Reboot        Action = "reboot"
	Readdress     Action = "readdress"
	UpdatePeerURL Action = "updatePeerURL"

	ClearCorruptAlarm  Action = "clearCorruptAlarm"
	SetPassword        Action = "setPassword"
	Snapshot           Action = "snapshot"
	ScheduledSnapshot  Action = "scheduledSnapshot"
	PreUpgradeSnapshot Action = "preUpgradeSnapshot"
	Upgrade            Action = "upgrade"
	RotateCA           Action = "rotateCA"
	RetireCA           Action = "retireCA"
	Move               Action = "move"
	Compact            Action = "compact"
	Defragment         Action = "defragment"
	ClearAlarm         Action = "clearAlarm"
	Drill              Action = "drill"
	ClearDrill         Action = "clearDrill"

	SaveSurvivor   Action = "saveSurvivor"
	CheckSnapshot  Action = "checkSnapshot"
	Evacuate       Action = "evacuate"
	UploadSnapshot Action = "uploadSnapshot"
	RemoveUpload   Action = "removeUpload"
	StageRestore   Action = "stageRestore"
	StopOldMember  Action = "stopOldMember"
	StartRestored  Action = "startRestored"
)

// row is all that the planner knows of an action.
type row struct {
	// text may have a %s for the step's members.
	text string
	// reconfigures says that the action is a call to etcd that changes who votes or leads.
	reconfigures bool

	// These go in the record before the step: the least phase, and Admitted or Leaving for the step's members.
	phase             Phase
	admits, dismisses bool

	// These are the expected effect, first on each of the step's members and then on the cluster.
	memberEffect  func(*Member)
	clusterEffect func(*State, Step)
}

var table = sync.OnceValue(func() map[Action]row {
	all := hostRows()
	maps.Copy(all, membershipRows())
	maps.Copy(all, repairRows())
	maps.Copy(all, requestRows())
	maps.Copy(all, maintenanceRows())
	maps.Copy(all, restoreRows())
	return all
})

// Actions returns all, sorted.
func Actions() []Action { return slices.Sorted(maps.Keys(table())) }
