package store

import (
	"crypto/cipher"
	"crypto/rand"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/crypto/chacha20poly1305"

	"airlift.example/airlift/internal/atomicfile"
)

const (
	keyPrefix = "airlift-key-1:"
	// A sealed value is this byte, a nonce, and XChaCha20-Poly1305 of JSON.
	sealFormat    = 1
	keyCheckPlace = "installation"
)

var errUnreadable = errors.New("a secret cannot be decrypted")

// vault encrypts values. Each is bound to its place, so that it cannot be moved to another row.
type vault struct {
	aead cipher.AEAD
	text string
}

// Passphrase is the key file's line, for what is encrypted outside the database.
func (s *Store) Passphrase() string { return s.vault.text }

func (tx *Tx) openVault(keyFile string) (vault, error) {
	var place string
	var sample []byte
	query := `SELECT 'secrets/' || id, secrets FROM resources WHERE secrets IS NOT NULL
		UNION ALL SELECT 'record/' || id, record FROM resources WHERE record IS NOT NULL LIMIT 1`
	if tx.store.Shared() {
		// Even without secrets there can be no new key, since other daemons have the old one.
		query = "SELECT '" + keyCheckPlace + "', key_check FROM installation"
	}
	err := tx.row(query).Scan(&place, &sample)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return vault{}, err
	}

	text, err := os.ReadFile(keyFile)
	if errors.Is(err, fs.ErrNotExist) {
		if sample != nil {
			return vault{}, fmt.Errorf(
				"the key file %s is missing and the store holds secrets that only it can open; restore it from a backup, "+
					"or copy it from another daemon",
				keyFile)
		}
		text = fmt.Appendf(nil, "%s%x\n", keyPrefix, random(chacha20poly1305.KeySize))
		err = atomicfile.Create(keyFile, 0o600, text)
	}
	if err != nil {
		return vault{}, err
	}

	v, err := parseKey(keyFile, text)
	if err != nil {
		return vault{}, err
	}
	if sample != nil && v.open(place, sample, new(any)) != nil {
		return vault{}, fmt.Errorf("the key file %s does not open this store's secrets; restore the one that belongs to it",
			keyFile)
	}
	return v, nil
}

func parseKey(keyFile string, text []byte) (vault, error) {
	digits, prefixed := strings.CutPrefix(strings.TrimSpace(string(text)), keyPrefix)
	key, hexErr := hex.DecodeString(digits)
	aead, keyErr := chacha20poly1305.NewX(key)
	if !prefixed || hexErr != nil || keyErr != nil {
		return vault{}, fmt.Errorf("the key file %s is damaged or is no Airlift key; restore it from a backup", keyFile)
	}
	return vault{aead, keyPrefix + digits}, nil
}

// ReadPassphrase is Store.Passphrase without a store.
func ReadPassphrase(keyFile string) (string, error) {
	text, err := os.ReadFile(keyFile)
	if err != nil {
		return "", err
	}
	v, err := parseKey(keyFile, text)
	return v.text, err
}

func (v vault) seal(place string, value any) ([]byte, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	nonce := random(v.aead.NonceSize())
	return v.aead.Seal(append([]byte{sealFormat}, nonce...), nonce, text, []byte(place)), nil
}

func (v vault) open(place string, sealed []byte, into any) error {
	start := 1 + v.aead.NonceSize()
	if len(sealed) < start || sealed[0] != sealFormat {
		return fmt.Errorf("%s: %w", place, errUnreadable)
	}
	text, err := v.aead.Open(nil, sealed[1:start], sealed[start:], []byte(place))
	if err != nil {
		return fmt.Errorf("%s: %w", place, errUnreadable)
	}
	return json.Unmarshal(text, into)
}

func random(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.Read(b) // it never fails
	return b
}
