package plan

import (
	"errors"
	"slices"
)

// These are the rows of the table of actions.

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
			text:  "opening the client port on %s",
			phase: Bootstrapped,
			memberEffect: func(m *Member) {
				m.Open = true
				m.followList()
			},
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
				m.Differs = false
			},
		},
	}
}

func repairRows() map[Action]row {
	return map[Action]row{
		FixOwnership: {
			text: "giving etcd's files their owner back on %s",
			memberEffect: func(m *Member) {
				m.Misowned = false
				m.Restarting = false
			},
		},
		RestartHung: {text: "restarting the hung etcd on %s", memberEffect: started, clusterEffect: regainQuorum},
		Rebuild: {
			text: "rebuilding the member on %s",
			memberEffect: func(m *Member) {
				m.Rebuilding = m.MemberID
				m.RebuildAsked = false
			},
		},
		AutoReplace: {text: "moving the instance on %s, which is gone, to a spare", clusterEffect: replaceVMs},
	}
}

func requestRows() map[Action]row {
	return map[Action]row{
		Drain: {
			text: "draining %s",
			memberEffect: func(m *Member) {
				m.DrainAsked = false
				m.Healthy = false
				m.HostState = HostState{Drained: true, Fault: errors.New("the host is drained")}
			},
		},
		Undrain: {text: "returning %s to service", memberEffect: func(m *Member) { m.Disabled = false }},
		Reboot: {
			text: "rebooting %s",
			memberEffect: func(m *Member) {
				started(m)
				m.RebootDue = false
			},
			clusterEffect: regainQuorum,
		},
		Readdress: {
			text: "following %s to its new address",
			memberEffect: func(m *Member) {
				m.NewAddress = false
				m.AtFormerAddress = m.Role != NotMember
				m.NeedsRun = true
				m.Unfit = nil
				m.Stale = m.Running
			},
		},
		UpdatePeerURL: {
			text:         "telling the cluster the new address of %s",
			reconfigures: true,
			memberEffect: func(m *Member) {
				m.AtFormerAddress = false
				m.Moving = false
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
		ClearCorruptAlarm: {
			text: "clearing the alarm CORRUPT through %s",
			clusterEffect: func(s *State, _ Step) {
				s.Corrupt = false
				s.Alarm = nil
			},
		},
		Drill: {
			text:          "running a restore drill on %s",
			clusterEffect: func(s *State, _ Step) { s.DrillDue = false },
		},
		ClearDrill: {
			text:         "removing what a restore drill has left on %s",
			memberEffect: func(m *Member) { m.HasDrill = false },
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
		UploadSnapshot: {text: "uploading the snapshot to %s", memberEffect: func(m *Member) { m.Uploaded = true }},
		RemoveUpload: {
			text:         "removing the snapshot of a restore that did not take place from %s",
			memberEffect: func(m *Member) { m.HasUpload = false },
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
