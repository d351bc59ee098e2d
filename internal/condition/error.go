package condition

import (
	"errors"
	"fmt"
)

// ErrNeedsOperator matches, by errors.Is, each fault that waiting will not fix.
var ErrNeedsOperator = errors.New("an operator must act")

// Error is a fault or a warning. Its text is its message, followed by "; " and its remedy if it has one.
type Error struct {
	reason        Reason
	cause         error
	remedy        string
	needsOperator bool
}

// New formats its message as fmt.Errorf does.
func New(reason Reason, format string, args ...any) *Error {
	return &Error{reason: reason, cause: fmt.Errorf(format, args...)}
}

// Wrap gives a reason to each fault in err that has none yet. It returns nil for nil.
func Wrap(reason Reason, err error) error {
	if err == nil {
		return nil
	}
	return &Error{reason: reason, cause: err}
}

// WithRemedy returns a copy that tells what to do.
func (e *Error) WithRemedy(format string, args ...any) *Error {
	changed := *e
	changed.remedy = fmt.Sprintf(format, args...)
	return &changed
}

// NeedsOperator returns a copy that matches ErrNeedsOperator.
func (e *Error) NeedsOperator() *Error {
	changed := *e
	changed.needsOperator = true
	return &changed
}

func (e *Error) Error() string {
	if e.remedy == "" {
		return e.cause.Error()
	}
	return e.cause.Error() + remedySeparator + e.remedy
}

// Remedy is how Of finds the remedy of any error, also of one from another package.
func (e *Error) Remedy() string { return e.remedy }

func (e *Error) Unwrap() error { return e.cause }

// Is serves errors.Is.
func (e *Error) Is(target error) bool {
	return target == withReason(e.reason) || e.needsOperator && target == ErrNeedsOperator
}

// Has reports whether any fault in err has the reason.
func Has(err error, reason Reason) bool { return errors.Is(err, withReason(reason)) }

type withReason Reason

func (r withReason) Error() string { return string(r) }

// OnHost ties each fault in err to the Machine with that name, and puts label before the text. It returns nil for nil.
func OnHost(name, label string, err error) error {
	if err == nil {
		return nil
	}
	return &hostError{name: name, label: label, cause: err}
}

type hostError struct {
	name, label string
	cause       error
}

func (e *hostError) Error() string { return e.label + ": " + e.cause.Error() }
func (e *hostError) Unwrap() error { return e.cause }

// Texts returns the text of each error.
func Texts(errs []error) []string {
	var texts []string
	for _, err := range errs {
		texts = append(texts, err.Error())
	}
	return texts
}
