package snapshot

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

// Upload reads a snapshot from a connection for as long as bytes keep coming. A limit on the whole would be too short
// for gigabytes on a slow link, and too long for a client that has gone.
type Upload struct {
	Body io.Reader
	// Silence is the longest wait for a byte.
	Silence     time.Duration
	SetDeadline func(time.Time) error

	err error
}

func (u *Upload) Read(p []byte) (int, error) {
	if u.err != nil {
		return 0, u.err
	}
	_ = u.SetDeadline(time.Now().Add(u.Silence)) // a request within the process has no connection
	n, err := u.Body.Read(p)
	u.err = err
	return n, err
}

// Err is why the body broke off, if it did. To whoever was reading, that may have looked like damage.
func (u *Upload) Err() error {
	switch {
	case u.err == nil, errors.Is(u.err, io.EOF):
		return nil
	case errors.Is(u.err, os.ErrDeadlineExceeded):
		return fmt.Errorf("the upload was ended after %s without a byte; check the connection, and try again", u.Silence)
	}
	return fmt.Errorf("the upload broke off: %w", u.err)
}
