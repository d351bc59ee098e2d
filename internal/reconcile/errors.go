package reconcile

import (
	"errors"
	"fmt"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/internal/condition"
)

var (
	// ErrPaused is the cause when Step fails on a paused resource.
	ErrPaused     = errors.New("paused")
	errSuperseded = errors.New("a newer request has come")
	errWaiting    = errors.New("waiting for")
	errAdvancing  = fmt.Errorf("%w", errWaiting)
)

// IsPermanent reports whether err has a fault that waiting will not fix.
func IsPermanent(err error) bool {
	return errors.Is(err, condition.ErrNeedsOperator) || errors.Is(err, agent.ErrNeedsOperator)
}

// Waiting returns an error for work that is in another resource's hands. It never fails a request.
func Waiting(format string, args ...any) error {
	return fmt.Errorf("%w %s", errWaiting, fmt.Sprintf(format, args...))
}

// Advancing is Waiting for slow work that is seen to advance. The loop looks again every few seconds, and a later
// fault gets the whole failure timeout.
func Advancing(what string) error { return fmt.Errorf("%w %s", errAdvancing, what) }
