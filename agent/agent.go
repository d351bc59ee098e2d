// Package agent converges one Linux host over SSH. It checks the host, pushes
// the layers that the host lacks from a bundle, runs an Ansible playbook on the
// host itself, and later finds drift without Ansible.
//
// The host needs sshd, systemd, a POSIX shell, coreutils, tar, gzip, and root or
// passwordless sudo. The package keeps no state of its own: what it knows of a
// host is on the host.
package agent

import (
	"errors"
	"fmt"
)

// ErrNeedsOperator matches, by errors.Is, each failure that waiting will not
// mend, such as a changed host key or a missing program.
var ErrNeedsOperator = errors.New("an operator must act")

type operatorError struct{ error }

func (e operatorError) Unwrap() error      { return e.error }
func (operatorError) Is(target error) bool { return target == ErrNeedsOperator }

func needsOperator(format string, args ...any) error {
	return operatorError{fmt.Errorf(format, args...)}
}

// Event is one piece of progress.
type Event struct {
	Type    EventType
	Message string
}

// EventType tells what an Event is about.
type EventType string

// The types of event. More may be added.
const (
	EventWait    EventType = "Wait"    // an earlier run still holds the host
	EventUpload  EventType = "Upload"  // a layer is being sent
	EventTask    EventType = "Task"    // a task has begun
	EventChanged EventType = "Changed" // a task has changed the host
)

// TaskError is the failure of a playbook. It matches ErrNeedsOperator.
type TaskError struct {
	// Task is empty if Ansible failed outside any task.
	Task    string
	Message string
	// Output is the end of what the task, or else Ansible, printed.
	Output string
}

func (e *TaskError) Error() string {
	if e.Task == "" {
		return "the playbook failed: " + e.Message
	}
	return fmt.Sprintf("task %q failed: %s", e.Task, e.Message)
}

// Is reports whether target is ErrNeedsOperator.
func (*TaskError) Is(target error) bool { return target == ErrNeedsOperator }
