package openvpn

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// stepRelease is also the name of the step that releases a retired VM which serves nobody.
const stepRelease = "release"

// action is one row of the table of steps.
type action struct {
	// name is stable, and goes in events.
	name     string
	describe func(state) string
	due      func(state) bool
	execute  func(*deployment, context.Context) error
	// effect is what the next observation shows if all goes well. It must end due.
	effect func(*state)
	// urgent says that the action only takes access away, which not even a pause puts off.
	urgent bool
	// takesOver says that the action takes the service from a retired VM, so its successor must be known to work.
	takesOver bool
}

// actions returns the table of steps. The first one that is due is taken.
func actions() []action {
	return slices.Concat(revokingActions(), hostActions(), servingActions(), takeoverActions())
}

func revokingActions() []action {
	return []action{{
		name:     "cutOff",
		describe: func(s state) string { return "cutting off " + users(len(s.unauthorized)) + " on " + s.label },
		due:      func(s state) bool { return s.canRevoke() && len(s.unauthorized) > 0 },
		execute:  (*deployment).cutOff,
		effect:   func(s *state) { s.unauthorized = nil },
		urgent:   true,
	}, {
		name:     "revoke",
		describe: func(s state) string { return "revoking the certificates of " + users(len(s.pki.revoke)) },
		due:      func(s state) bool { return s.canRevoke() && len(s.pki.revoke) > 0 },
		execute:  (*deployment).revoke,
		effect: func(s *state) {
			s.pki.issue = slices.Concat(s.pki.issue, s.pki.reissue)
			s.pki.revoke = nil
			s.pki.reissue = nil
			s.crlBehind = s.vpn.running
			s.unpublished = s.unpublished || !s.vpn.running
		},
		urgent: true,
	}, {
		name:     "publishCRL",
		describe: onHost("publishing the CRL on %s"),
		due:      func(s state) bool { return s.canRevoke() && s.crlBehind },
		execute:  (*deployment).publishCRL,
		effect:   func(s *state) { s.crlBehind = false },
		urgent:   true,
	}}
}

func hostActions() []action {
	return []action{{
		name:     stepRelease,
		describe: func(s state) string { return releaseText(s.gone) },
		due:      func(s state) bool { return s.gone != "" },
		execute:  (*deployment).releaseGone,
		effect:   func(s *state) { s.gone = "" },
	}, {
		name:     "claim",
		describe: func(state) string { return "finding a VM" },
		due:      func(s state) bool { return s.vacant },
		execute:  (*deployment).claim,
		effect: func(s *state) {
			s.vacant = false
			s.manageable = true
		},
	}, {
		name:     "prepare",
		describe: onHost("preparing %s"),
		due:      func(s state) bool { return s.canDeploy() && s.canRun() },
		execute:  (*deployment).prepare,
		effect: func(s *state) {
			s.unconfirmed = s.unconfirmed || !s.installed
			s.installed = true
			s.needsRun = false
			s.markBehind = false
		},
	}, {
		name:     "mark",
		describe: onHost("updating the owner mark on %s"),
		due:      func(s state) bool { return s.canDeploy() && s.markBehind && !s.needsRun },
		execute:  func(d *deployment, ctx context.Context) error { return d.host.Mark(ctx) },
		effect:   func(s *state) { s.markBehind = false },
	}, {
		name:     "confirmFirewall",
		describe: onHost("logging in to %s through the new firewall"),
		due:      func(s state) bool { return s.canDeploy() && s.unconfirmed },
		execute:  (*deployment).confirmFirewall,
		effect:   func(s *state) { s.unconfirmed = false },
	}, {
		name:     "upgradePackages",
		describe: onHost("upgrading packages on %s"),
		due:      func(s state) bool { return s.canDeploy() && s.outdatedPackages && !s.needsRun && !s.locked },
		execute:  (*deployment).upgradePackages,
		effect: func(s *state) {
			s.outdatedPackages = false
			s.vpn.stale = true
			s.links.stale = true
		},
	}}
}

func servingActions() []action {
	return []action{{
		name:     "issue",
		describe: func(s state) string { return "signing " + s.pki.String() },
		due:      func(s state) bool { return s.canDeploy() && s.pki.issues() },
		execute:  (*deployment).issue,
		effect: func(s *state) {
			s.unpublished = true
			s.vpn.stale = s.vpn.stale || s.pki.server
			s.links.stale = s.links.stale || s.pki.links
			s.pki = pkiWork{}
		},
	}, {
		name:     "publish",
		describe: onHost("publishing keys and access on %s"),
		due:      func(s state) bool { return s.canDeploy() && s.unpublished },
		execute:  (*deployment).publish,
		effect:   func(s *state) { s.unpublished = false },
	}, {
		name:     "startOpenVPN",
		describe: onHost("starting OpenVPN on %s"),
		due:      func(s state) bool { return s.canDeploy() && s.vpn.needsStart() },
		execute:  (*deployment).startOpenVPN,
		effect:   func(s *state) { s.vpn = unitState{wanted: true, running: true} },
	}, {
		name:     "startNginx",
		describe: onHost("starting nginx on %s"),
		due:      func(s state) bool { return s.canDeploy() && s.links.needsStart() },
		execute:  (*deployment).startNginx,
		effect:   func(s *state) { s.links = unitState{wanted: true, running: true} },
	}}
}

func takeoverActions() []action {
	return []action{{
		name:      "detachAddress",
		describe:  func(state) string { return "detaching the former floating IP" },
		due:       func(s state) bool { return s.canDeploy() && s.detach },
		execute:   (*deployment).detachAddress,
		effect:    func(s *state) { s.detach = false },
		takesOver: true,
	}, {
		name:      "attachAddress",
		describe:  onHost("attaching the floating IP to %s"),
		due:       func(s state) bool { return s.canDeploy() && s.attach },
		execute:   (*deployment).attachAddress,
		effect:    func(s *state) { s.attach = false },
		takesOver: true,
	}, {
		name:      "releaseRetired",
		describe:  func(s state) string { return releaseText(s.retired...) },
		due:       func(s state) bool { return s.canDeploy() && len(s.retired) > 0 },
		execute:   (*deployment).releaseRetired,
		effect:    func(s *state) { s.retired = nil },
		takesOver: true,
	}}
}

// StepNames lists the stable names of a server's steps.
func StepNames() []string {
	var names []string
	for _, a := range actions() {
		names = append(names, a.name)
	}
	return names
}

func onHost(format string) func(state) string {
	return func(s state) string { return fmt.Sprintf(format, s.label) }
}

func releaseText(labels ...string) string {
	return "wiping and releasing " + strings.Join(labels, ", ")
}

func users(n int) string {
	if n == 1 {
		return "1 user"
	}
	return fmt.Sprint(n, " users")
}
