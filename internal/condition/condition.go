// Package condition describes what is wrong with a resource as data: a reason, a host, a message and a remedy.
//
// Code passes faults and warnings around as errors, which it may wrap and join as usual. Of turns such an error into
// the conditions of a status. The package does no I/O, so that planners can use it.
package condition

import (
	"slices"
	"time"
)

// Condition is one fault or warning in a resource's status.
type Condition struct {
	Severity Severity `json:"severity"`
	Reason   Reason   `json:"reason"`
	// Host is a Machine's name, or empty for the resource as a whole.
	Host    string `json:"host,omitempty"`
	Message string `json:"message"`
	Remedy  string `json:"remedy,omitempty"`
	// Since is when this reason was first seen on this host, with no break since.
	Since time.Time `json:"since"`
}

// Severity tells faults from warnings.
type Severity string

const (
	// Fault keeps a resource from being Reconciled.
	Fault Severity = "fault"
	// Warning needs attention, though the resource is as its spec says.
	Warning Severity = "warning"
)

// Reason is a stable name for a kind of fault or warning. Programs may match on it.
type Reason string

// The reasons that any kind can have. A kind declares its own in its package.
const (
	// Failed is for a fault that has no more specific reason.
	Failed Reason = "Failed"
	// StoreFailed says that the daemon's database did not take a read or a write.
	StoreFailed Reason = "StoreFailed"
	// Unreachable says that the daemon cannot log in to a host.
	Unreachable Reason = "Unreachable"
	// HostGone says that the hosting command no longer has a VM.
	HostGone Reason = "HostGone"
	// OtherOwner says that a host has the owner mark of another resource or installation.
	OtherOwner Reason = "OtherOwner"
	// HostAhead says that a host's owner mark is newer than the store.
	HostAhead Reason = "HostAhead"
	// PreflightFailed says that a host lacks something that the service needs.
	PreflightFailed Reason = "PreflightFailed"
	// PlaybookFailed says that Ansible has failed on a host.
	PlaybookFailed Reason = "PlaybookFailed"
	// HostWarning is a risk on a host that keeps no service from it.
	HostWarning Reason = "HostWarning"
	// Shortage says that the pool has too few Machines.
	Shortage Reason = "Shortage"
	// HostingFailed says that the hosting command has failed, or has given an unusable reply.
	HostingFailed Reason = "HostingFailed"
	// StepFailed says that a step has failed.
	StepFailed Reason = "StepFailed"
	// NoEffect says that a step is still due after it was taken.
	NoEffect Reason = "NoEffect"
	// Unhealthy says that the service does not answer as it should.
	Unhealthy Reason = "Unhealthy"
	// Degraded says that the service works, but something beside it does not, such as an addon.
	Degraded Reason = "Degraded"
	// PortClosed says that a port works on its host, and that other hosts cannot reach it.
	PortClosed Reason = "PortClosed"
	// NotCheckedFromOutside is a warning that no other host could try a port.
	NotCheckedFromOutside Reason = "NotCheckedFromOutside"
	// Drained is a warning that a host is left alone for maintenance.
	Drained Reason = "Drained"
	// OutdatedContent is a warning that a host was set up by an earlier Airlift, or from an earlier bundle.
	OutdatedContent Reason = "OutdatedContent"
	// NewerRecord says that a later Airlift has written the resource's record.
	NewerRecord Reason = "NewerRecord"
)

// Replace returns the stored conditions with those of one severity replaced by the current ones, faults first.
// A condition that was there before keeps its Since, even if its message has changed.
func Replace(stored []Condition, severity Severity, current []Condition, now time.Time) []Condition {
	current = slices.Clone(current)
	for i := range current {
		current[i].Since = now
		if at := slices.IndexFunc(stored, current[i].continues); at >= 0 {
			current[i].Since = stored[at].Since
		}
	}
	others := slices.DeleteFunc(slices.Clone(stored), func(c Condition) bool { return c.Severity == severity })
	if severity == Fault {
		return slices.Concat(current, others)
	}
	return slices.Concat(others, current)
}

func (c Condition) continues(earlier Condition) bool {
	return c.Severity == earlier.Severity && c.Reason == earlier.Reason && c.Host == earlier.Host
}
