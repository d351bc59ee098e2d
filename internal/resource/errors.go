package resource

import (
	"errors"
	"strings"
)

const (
	maxErrors = 50
	// maxMessage bounds one message, since it may quote input of any length.
	maxMessage = 4 << 10
)

// Errors collects the faults of one input, up to a number that a person can read.
type Errors struct{ kept []error }

// Add does nothing for nil.
func (e *Errors) Add(err error) {
	if err == nil || e.Full() {
		return
	}
	if len(err.Error()) > maxMessage {
		err = errors.New(Shorten(err.Error(), maxMessage))
	}
	e.kept = append(e.kept, err)
}

// Full says that there is no use in looking for more.
func (e *Errors) Full() bool { return len(e.kept) >= maxErrors }

// Err joins them, and is nil if there are none.
func (e *Errors) Err() error { return errors.Join(e.kept...) }

// Shorten takes out the middle of a text that has more than limit bytes. A message ends in its remedy.
func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit/2]+" ... "+text[len(text)-limit/2:], "")
}
