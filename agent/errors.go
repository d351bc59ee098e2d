package agent

import (
	"errors"
	"fmt"
	"strings"
)

// ErrNeedsOperator matches, by errors.Is, each failure that waiting will not
// fix, such as a changed host key or a missing program.
var ErrNeedsOperator = errors.New("an operator must act")

type operatorError struct{ error }

func (e operatorError) Unwrap() error      { return e.error }
func (operatorError) Is(target error) bool { return target == ErrNeedsOperator }

func needsOperator(format string, args ...any) error {
	return operatorError{fmt.Errorf(format, args...)}
}

// remedyError is a failure that says what to do about it.
type remedyError struct {
	cause  error
	remedy string
}

func withRemedy(cause error, remedy string) error {
	return remedyError{cause: cause, remedy: remedy}
}

func (e remedyError) Error() string { return e.cause.Error() + "; " + e.remedy }
func (e remedyError) Unwrap() error { return e.cause }

// Remedy returns the advice with which the message ends.
func (e remedyError) Remedy() string { return e.remedy }

// problemsError holds one error for each problem of a host. Unlike errors.Join, it prints them on one line.
type problemsError struct{ problems []error }

func (e *problemsError) Error() string {
	texts := make([]string, len(e.problems))
	for i, problem := range e.problems {
		texts[i] = problem.Error()
	}
	return strings.Join(texts, "; and ")
}

func (e *problemsError) Unwrap() []error { return e.problems }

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
