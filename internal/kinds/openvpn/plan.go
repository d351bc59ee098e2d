package openvpn

import "slices"

// state is all that the planner knows of a server.
type state struct {
	// label names the server's VM, and retired those from which it is moving.
	label   string
	retired []string
	// gone names the server's own VM, if that no longer exists.
	gone   string
	vacant bool
	// manageable says that the host was seen, and may be changed.
	manageable bool
	// awaitsAddress says that the floating IP has no address yet.
	awaitsAddress bool

	// needsRun says that the host is not as the playbook would leave it, and unfit that the run cannot be made.
	needsRun, unfit, markBehind bool
	// installed says that an earlier run has left easy-rsa and the keeper there.
	installed bool
	// unconfirmed says that the new firewall will go off again unless a new login works.
	unconfirmed bool

	// outdatedPackages says that a refresh is to upgrade some. locked says that the run or that must wait for dpkg.
	outdatedPackages, locked bool

	// unauthorized holds the users whom the host admits and should not.
	unauthorized []string
	pki          pkiWork
	// crlBehind is about a CRL that is in use, and unpublished about any key or the users' access.
	crlBehind, unpublished bool
	vpn, links             unitState
	detach, attach         bool
}

type unitState struct{ wanted, running, stale bool }

func (u unitState) needsStart() bool { return u.wanted && (!u.running || u.stale) }

// canRevoke says that access can be taken away, whatever else is wrong.
func (s state) canRevoke() bool { return s.manageable && s.installed }

func (s state) canRun() bool { return s.needsRun && !s.unfit && (s.installed || !s.locked) }

// canDeploy says that the host has the server, or can get it now.
func (s state) canDeploy() bool {
	return s.manageable && !s.awaitsAddress && (s.installed || s.canRun())
}

// step is an action with its text for one state.
type step struct {
	action
	text string
}

// plan lists the steps that are left if each has its expected effect. It does no I/O.
// The controller takes the first and looks again.
func plan(s state) []step {
	table := actions()
	var steps []step
	for {
		at := slices.IndexFunc(table, func(a action) bool { return a.due(s) })
		if at < 0 {
			return steps
		}
		steps = append(steps, step{action: table[at], text: table[at].describe(s)})
		table[at].effect(&s)
	}
}

func texts(steps []step) []string {
	var all []string
	for _, s := range steps {
		all = append(all, s.text)
	}
	return all
}
