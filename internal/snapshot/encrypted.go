package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"filippo.io/age"
)

// EncryptedPrefix begins each file in the format of age.
const EncryptedPrefix = "age-encryption.org/"

// ErrOtherKey is the cause when a file was not encrypted by a Store with this passphrase.
var ErrOtherKey = errors.New("the file is encrypted with another key than this daemon's")

// IsEncrypted reports whether a file that starts with these bytes is in the format of age.
func IsEncrypted(start []byte) bool { return bytes.HasPrefix(start, []byte(EncryptedPrefix)) }

// Encrypt returns a writer that must be closed.
func (s Store) Encrypt(to io.Writer) (io.WriteCloser, error) {
	recipient, err := age.NewScryptRecipient(s.Passphrase)
	if err != nil {
		return nil, err
	}
	recipient.SetWorkFactor(workFactor)
	return age.Encrypt(to, recipient)
}

// OpenEncrypted returns a snapshot's file as it is, and its size.
func (s Store) OpenEncrypted(id string) (io.ReadCloser, int64, error) {
	file, err := os.Open(s.path(id, ".age"))
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, info.Size(), nil
}

// EncryptedSize is that of a snapshot's file, or 0 if there is none.
func (s Store) EncryptedSize(id string) int64 {
	info, err := os.Stat(s.path(id, ".age"))
	if err != nil {
		return 0
	}
	return info.Size()
}

// CheckEncrypted reads a copy of a snapshot's file through. It fails with ErrOtherKey or ErrDamaged.
func (s Store) CheckEncrypted(from io.Reader) error {
	plain, err := s.Decrypt(from)
	if err != nil {
		return err
	}
	_, err = copyChecked(io.Discard, plain)
	return err
}

// Decrypt reads a copy of one of the Store's own files. It fails with ErrOtherKey or ErrDamaged, and the reader may
// fail with ErrDamaged. Nothing in such a file says whose data it is, so the caller must have the right to all.
func (s Store) Decrypt(from io.Reader) (io.Reader, error) {
	identity, err := age.NewScryptIdentity(s.Passphrase)
	if err != nil {
		return nil, err
	}
	// The file states its own work factor, and age's limit would let it take 4 GiB of memory.
	identity.SetMaxWorkFactor(workFactor)
	plain, err := age.Decrypt(from, onlyIdentity{identity})
	if errors.Is(err, ErrOtherKey) {
		return nil, ErrOtherKey
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return damageReader{plain}, nil
}

// onlyIdentity gives one error for another passphrase, a public key and a higher work factor. Age has no value for
// the last, and no Store makes any of them.
type onlyIdentity struct{ identity age.Identity }

// Unwrap implements age.Identity.
func (o onlyIdentity) Unwrap(stanzas []*age.Stanza) ([]byte, error) {
	key, err := o.identity.Unwrap(stanzas)
	if err != nil {
		return nil, ErrOtherKey
	}
	return key, nil
}
