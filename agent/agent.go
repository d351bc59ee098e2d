// Package agent converges one Linux host over SSH. It checks the host, pushes
// the layers that the host lacks from a bundle, runs an Ansible playbook on the
// host itself, and later finds drift without Ansible.
//
// The host needs sshd, systemd, a POSIX shell, coreutils, tar, gzip, and root or
// passwordless sudo. The package keeps no state of its own: what it knows of a
// host is on the host.
//
// # Errors
//
// An error that says what to do ends with "; " and that remedy. It also offers
// the remedy as data:
//
//	var advised interface{ Remedy() string }
//	if errors.As(err, &advised) {
//		fmt.Println(advised.Remedy())
//	}
//
// Preflight can find several problems at once. Its error then has the method
// Unwrap() []error, which returns one error for each, with its own remedy if it has one.
package agent

// Event is one piece of progress.
type Event struct {
	Type    EventType
	Message string
}

// EventType says what an Event is about.
type EventType string

// The types of event. More may be added.
const (
	EventWait    EventType = "Wait"    // an earlier run still holds the host
	EventUpload  EventType = "Upload"  // a layer is being sent
	EventTask    EventType = "Task"    // a task has begun
	EventChanged EventType = "Changed" // a task has changed the host
)
