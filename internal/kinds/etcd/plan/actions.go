package plan

import (
	"maps"
	"slices"
	"sync"
)

// Action is the stable name of a kind of step. Events carry it.
type Action string

// Each action has a row in the table below, and one in the controller's table of executors.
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

	SaveSurvivor  Action = "saveSurvivor"
	CheckSnapshot Action = "checkSnapshot"
	Evacuate      Action = "evacuate"
	StageRestore  Action = "stageRestore"
	StopOldMember Action = "stopOldMember"
	StartRestored Action = "startRestored"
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
	maps.Copy(all, maintenanceRows())
	maps.Copy(all, restoreRows())
	return all
})

// Actions returns all, sorted.
func Actions() []Action { return slices.Sorted(maps.Keys(table())) }

func hostRows() map[Action]row {
	return map[Action]row{
		Claim: {
			text: "finding a VM for %s",
			memberEffect: func(m *Member) {
				m.Vacant = false
				m.NeedsRun = true
			},
		},
		GiveBack: {text: "finding another VM in place of %s, which is unfit", clusterEffect: replaceVMs},
		Release: {
			text:      "wiping and releasing %s",
			dismisses: true,
			clusterEffect: func(s *State, taken Step) {
				s.Members = slices.DeleteFunc(s.Members, func(m Member) bool { return taken.Has(m.Key) })
			},
		},
		Prepare: {text: "preparing %s", memberEffect: converged},
		Mark:    {text: "updating the owner mark on %s", memberEffect: converged},
		Bootstrap: {
			text:          "bootstrapping the cluster on %s",
			phase:         Bootstrapping,
			admits:        true,
			memberEffect:  started,
			clusterEffect: regainQuorum,
		},
		Start:   {text: "starting etcd on %s", memberEffect: started, clusterEffect: regainQuorum},
		Restart: {text: "restarting etcd on %s", memberEffect: started, clusterEffect: regainQuorum},
		EnableAuth: {
			text:          "turning on authentication through %s",
			phase:         Bootstrapped,
			clusterEffect: func(s *State, _ Step) { s.AuthEnabled = true },
		},
		OpenClientPort: {
			text:         "opening the client port on %s",
			phase:        Bootstrapped,
			memberEffect: func(m *Member) { m.Open = true },
		},
	}
}

func membershipRows() map[Action]row {
	return map[Action]row{
		AddLearner: {
			text:         "adding %s as a learner",
			reconfigures: true,
			admits:       true,
			memberEffect: func(m *Member) { m.Role = Learner },
		},
		StartLearner: {
			text: "starting the learner on %s",
			memberEffect: func(m *Member) {
				started(m)
				m.Open = false
			},
		},
		Promote: {
			text:         "promoting %s to a voter",
			reconfigures: true,
			memberEffect: func(m *Member) { m.Role = Voter },
		},
		TransferLeadership: {
			text:         "moving leadership away from %s",
			reconfigures: true,
			clusterEffect: func(s *State, taken Step) {
				for i := range s.Members {
					s.Members[i].Leads = s.Members[i].Key == taken.Successor.Key
				}
			},
		},
		Remove: {
			text:         "removing %s from the cluster",
			reconfigures: true,
			dismisses:    true,
			memberEffect: func(m *Member) {
				m.EtcdState = EtcdState{}
				m.Running = false
			},
		},
	}
}

func maintenanceRows() map[Action]row {
	return map[Action]row{
		SetPassword: {
			text:          "changing the root password through %s",
			clusterEffect: func(s *State, _ Step) { s.PasswordDue = false },
		},
		Snapshot: {
			text:          "saving a snapshot from %s",
			clusterEffect: func(s *State, _ Step) { s.SnapshotDue = false },
		},
		ScheduledSnapshot: {
			text:          "saving the scheduled snapshot from %s",
			clusterEffect: func(s *State, _ Step) { s.ScheduledSnapshotDue = false },
		},
		PreUpgradeSnapshot: {
			text:          "saving a snapshot before the upgrade, from %s",
			clusterEffect: func(s *State, _ Step) { s.PreUpgradeSnapshotDue = false },
		},
		Upgrade: {
			text: "changing the version of %s",
			memberEffect: func(m *Member) {
				m.WrongVersion = false
				m.NeedsRun = true
				m.Unfit = nil
				m.Stale = m.Running
			},
		},
		RotateCA: {
			text: "making a new CA",
			clusterEffect: func(s *State, _ Step) {
				s.RotateDue = false
				s.outdateAll()
			},
		},
		RetireCA: {
			text: "dropping the former CA",
			clusterEffect: func(s *State, _ Step) {
				s.RetireDue = false
				s.outdateAll()
			},
		},
		Move: {text: "moving the instance on %s to a VM with the new offers", clusterEffect: replaceVMs},
		Compact: {
			text:          "dropping old revisions through %s",
			clusterEffect: func(s *State, _ Step) { s.CanCompact = false },
		},
		Defragment: {
			text: "defragmenting %s",
			memberEffect: func(m *Member) {
				m.Fragmented = false
				m.NearQuota = false
			},
		},
		ClearAlarm: {
			text: "clearing the alarm NOSPACE through %s",
			clusterEffect: func(s *State, _ Step) {
				s.NoSpace = false
				s.Alarm = nil
			},
		},
	}
}

func restoreRows() map[Action]row {
	return map[Action]row{
		SaveSurvivor: {
			text: "saving the data of %s",
			clusterEffect: func(s *State, _ Step) {
				s.Restore.Survivor = ""
				s.Restore.Checked = false
			},
		},
		CheckSnapshot: {
			text:          "checking the snapshot",
			clusterEffect: func(s *State, _ Step) { s.Restore.Checked = true },
		},
		Evacuate: {
			text: "finding other VMs in place of %s",
			clusterEffect: func(s *State, taken Step) {
				replaceVMs(s, taken)
				s.Restore.Evacuated = true
			},
		},
		StageRestore: {
			text:          "restoring and verifying the data on %s",
			clusterEffect: func(s *State, taken Step) { s.giveUpOldCluster(taken.Members[0].Key) },
		},
		StopOldMember: {
			text: "stopping the former member on %s",
			memberEffect: func(m *Member) {
				m.HasData = false
				m.Running = false
				m.Open = false
			},
		},
		StartRestored: {
			text:          "starting the restored member on %s",
			admits:        true,
			memberEffect:  started,
			clusterEffect: regainQuorum,
		},
	}
}
