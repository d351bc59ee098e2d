package store

import (
	"crypto/sha256"
	"errors"
	"fmt"

	"airlift.example/airlift/internal/resource"
)

// PinnedHostKey returns the key that a hop on the way to a Machine showed at first contact.
func (tx *Tx) PinnedHostKey(machineID, hop string) (key string, err error) {
	err = tx.row("SELECT public_key FROM host_keys WHERE machine_id = $1 AND hop = $2", resource.Key(machineID), hop).
		Scan(&key)
	return key, notFound(err)
}

// PinHostKey stores a hop's key. It fails if another is stored already.
func (tx *Tx) PinHostKey(machineID, hop, key string) error {
	err := tx.exec("INSERT INTO host_keys VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", resource.Key(machineID), hop, key)
	if err != nil {
		return err
	}
	pinned, err := tx.PinnedHostKey(machineID, hop)
	if err == nil && pinned != key {
		err = errors.New("the host showed another key a moment ago")
	}
	return err
}

// IssueToken gives a UserToken a new secret, in place of any earlier one, and keeps its hash.
func (tx *Tx) IssueToken(resourceID string) (string, error) {
	token := fmt.Sprintf("airlift_%x", random(32))
	return token, tx.exec("INSERT INTO tokens VALUES ($1, $2) ON CONFLICT (resource_id) DO UPDATE SET hash = $2",
		resource.Key(resourceID), string(HashToken(token)))
}

// IsIssued tells whether a UserToken has a secret.
func (tx *Tx) IsIssued(resourceID string) (issued bool, err error) {
	err = tx.row("SELECT COUNT(*) > 0 FROM tokens WHERE resource_id = $1", resource.Key(resourceID)).Scan(&issued)
	return issued, err
}

// TokenOwner returns the UserToken that has the secret.
func (tx *Tx) TokenOwner(hash TokenHash) (*resource.Resource, error) {
	return first(tx.resources("JOIN tokens t ON t.resource_id = r.id WHERE t.hash = $1", string(hash)))
}

// TokenHash is all that the store keeps of a token's secret.
type TokenHash string

// HashToken needs no salt and no stretching, since a token is 256 random bits.
func HashToken(token string) TokenHash {
	return TokenHash(fmt.Sprintf("%x", sha256.Sum256([]byte(token))))
}
