package openvpn

import (
	"fmt"
	"strings"
)

// situation is all that the planner knows of a server.
type situation struct {
	label string
	// retired names the VMs from which the server is moving.
	retired []string
	// gone names the server's own VM, if that exists no more.
	gone   string
	vacant bool
	// workable says that the host was seen, and may be changed.
	workable bool
	// addressPending says that the floating IP has no address yet.
	addressPending bool

	// needsRun says that the host is not as the playbook would leave it, and unfit that the run cannot be made.
	needsRun, unfit, markBehind bool
	// installed says that an earlier run has left easy-rsa and the keeper there.
	installed bool
	// unconfirmed says that ufw will go off again unless a new login works.
	unconfirmed bool

	// intruders are those whom the host admits and should not.
	intruders []string
	pki       pkiWork
	// crlBehind is about a CRL that is in use, and unpublished about any key or the users' access.
	crlBehind, unpublished bool
	vpn, links             service
	detach, attach         bool
}

type service struct{ wanted, running, stale bool }

func (s service) needsStart() bool { return s.wanted && (!s.running || s.stale) }

const releaseText = "wiping and releasing %s"

type action int

const (
	cut action = iota
	revoke
	publishCRL
	release
	claim
	prepare
	mark
	confirm
	issue
	publish
	startVPN
	startLinks
	detach
	attach
	releaseRetired
)

// urgent says that the action only takes access away, which not even a pause puts off.
func (a action) urgent() bool { return a <= publishCRL }

// handsOver says that the action takes the service from a retired VM, so its successor must be known to work.
func (a action) handsOver() bool { return a >= detach }

type step struct {
	action action
	text   string
}

// plan lists the steps that are left, as far as can be told. It does no I/O. The controller takes the first and looks again.
func plan(s situation) (steps []step) {
	when := func(condition bool, a action, format string, args ...any) {
		if condition {
			steps = append(steps, step{a, fmt.Sprintf(format, args...)})
		}
	}
	serving, revokes := s.workable && s.installed, len(s.pki.revoke) > 0
	when(serving && len(s.intruders) > 0, cut, "cutting off %s on %s", users(len(s.intruders)), s.label)
	when(serving && revokes, revoke, "revoking the certificates of %s", users(len(s.pki.revoke)))
	when(serving && (revokes || s.crlBehind), publishCRL, "publishing the CRL on %s", s.label)

	when(s.gone != "", release, releaseText, s.gone)
	when(s.vacant, claim, "finding a VM")
	runs := s.needsRun && !s.unfit
	if !s.workable && !s.vacant || s.addressPending || !s.installed && !runs {
		return steps
	}
	when(runs, prepare, "preparing %s", s.label)
	when(s.markBehind && !s.needsRun, mark, "updating the owner mark on %s", s.label)
	when(s.unconfirmed || !s.installed, confirm, "logging in to %s through the new firewall", s.label)
	when(revokes && !serving, revoke, "revoking the certificates of %s", users(len(s.pki.revoke)))
	when(s.pki.issues(), issue, "signing %s with easy-rsa", s.pki)
	when(s.unpublished || s.pki.issues(), publish, "publishing keys and access on %s", s.label)
	when(s.vpn.needsStart() || s.pki.server, startVPN, "starting OpenVPN on %s", s.label)
	when(s.links.needsStart() || s.pki.links, startLinks, "starting nginx on %s", s.label)
	when(s.detach, detach, "detaching the former floating IP")
	when(s.attach, attach, "attaching the floating IP to %s", s.label)
	when(len(s.retired) > 0, releaseRetired, releaseText, strings.Join(s.retired, ", "))
	return steps
}

func users(n int) string {
	if n == 1 {
		return "1 user"
	}
	return fmt.Sprint(n, " users")
}

func (w pkiWork) String() string {
	var parts []string
	if w.server || w.links {
		parts = append(parts, "the server's certificates")
	}
	if w.crl {
		parts = append(parts, "the CRL")
	}
	if len(w.issue) > 0 {
		parts = append(parts, "certificates for "+users(len(w.issue)))
	}
	return strings.Replace(strings.Join(parts, " and "), " and ", ", ", max(0, len(parts)-2))
}
