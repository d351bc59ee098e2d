package snapshot

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
)

// ErrDamaged is the cause when a snapshot is not whole.
var ErrDamaged = errors.New("the snapshot is damaged")

// Checker hashes all but the end of what is written to it. etcd ends a snapshot with that hash.
type Checker struct {
	body hash.Hash
	end  []byte
}

// NewChecker returns a Checker to which nothing has been written.
func NewChecker() *Checker { return &Checker{body: sha256.New()} }

func (c *Checker) Write(p []byte) (int, error) {
	c.end = append(c.end, p...)
	body := max(0, len(c.end)-sha256.Size)
	c.body.Write(c.end[:body])
	c.end = c.end[:copy(c.end, c.end[body:])]
	return len(p), nil
}

// EndsWithHash reports whether what was written is a whole snapshot.
func (c *Checker) EndsWithHash() bool { return bytes.Equal(c.body.Sum(nil), c.end) }

func copyChecked(to io.Writer, from io.Reader) (int64, error) {
	c := NewChecker()
	size, err := io.Copy(io.MultiWriter(to, c), from)
	if err == nil && !c.EndsWithHash() {
		err = fmt.Errorf("%w: it does not end with its own hash, as one from `etcdctl snapshot save` does", ErrDamaged)
	}
	return size, err
}
