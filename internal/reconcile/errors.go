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
)

// IsPermanent reports whether err has a fault that waiting will not fix.
func IsPermanent(err error) bool {
	return errors.Is(err, condition.ErrNeedsOperator) || errors.Is(err, agent.ErrNeedsOperator)
}

// Waiting returns an error for work that is in another resource's hands. It never fails a request.
func Waiting(format string, args ...any) error {
	return fmt.Errorf("%w %s", errWaiting, fmt.Sprintf(format, args...))
}
