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

// checker hashes all but the end of what is written to it. etcd ends a snapshot with that hash.
type checker struct {
	hash.Hash
	end []byte
}

func (c *checker) Write(p []byte) (int, error) {
	c.end = append(c.end, p...)
	body := max(0, len(c.end)-sha256.Size)
	c.Hash.Write(c.end[:body])
	c.end = c.end[:copy(c.end, c.end[body:])]
	return len(p), nil
}

func copyChecked(to io.Writer, from io.Reader) (int64, error) {
	c := &checker{Hash: sha256.New()}
	size, err := io.Copy(io.MultiWriter(to, c), from)
	if err == nil && !bytes.Equal(c.Sum(nil), c.end) {
		err = fmt.Errorf("%w: it does not end with its own hash, as one from `etcdctl snapshot save` does", ErrDamaged)
	}
	return size, err
}
