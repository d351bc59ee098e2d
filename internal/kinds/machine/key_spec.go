package machine

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"airlift.example/airlift/internal/resource"
)

// ErrLocked is the cause when a key has a passphrase and the spec has none.
var ErrLocked = errors.New("has a passphrase; give it as spec.passphrase")

// ErrPassphrase is the cause when the spec's passphrase is wrong.
var ErrPassphrase = errors.New("does not open with that passphrase")

// KeySpec is a key with which Airlift logs in to Machines.
type KeySpec struct {
	resource.PlainSpec
	PrivateKey string `json:"privateKey,omitempty"`
	Passphrase string `json:"passphrase,omitempty"`
	// AgentKey is the public key of one that the daemon's ssh-agent holds, in place of the other two.
	AgentKey string `json:"agentKey,omitempty"`
	// Certificate is the line of the key's -cert.pub file. Empty text takes a stored one away in a PUT.
	Certificate *string `json:"certificate,omitempty"`
}

// KeyStatus is what an SshPrivateKey adds to the status.
type KeyStatus struct {
	PublicKey string `json:"publicKey"`
	// CertificateExpiresAt is zero without a certificate, and for one that never expires.
	CertificateExpiresAt time.Time `json:"certificateExpiresAt,omitzero"`
}

// Secrets implements resource.Spec.
func (k *KeySpec) Secrets() map[string]*string {
	return map[string]*string{"spec.privateKey": &k.PrivateKey, "spec.passphrase": &k.Passphrase}
}

// PublicKey returns the key's other half. Its errors begin with the field at fault.
func (k *KeySpec) PublicKey() (ssh.PublicKey, error) {
	if k.AgentKey != "" {
		key, err := ParseHostKey(k.AgentKey)
		if err != nil {
			return nil, errors.New(`spec.agentKey: is not a public key such as "ssh-ed25519 AAAA..."`)
		}
		return key, nil
	}
	signer, err := k.Signer()
	if err != nil {
		return nil, fmt.Errorf("spec.privateKey: %w", err)
	}
	return signer.PublicKey(), nil
}

// Signer parses the key. Its errors never quote it.
func (k *KeySpec) Signer() (ssh.Signer, error) {
	signer, err := ssh.ParsePrivateKey([]byte(k.PrivateKey))
	if err == nil {
		return signer, nil
	}
	if k.PrivateKey == "" {
		return nil, errors.New("is required")
	}
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		if k.Passphrase == "" {
			return nil, ErrLocked
		}
		signer, err = ssh.ParsePrivateKeyWithPassphrase([]byte(k.PrivateKey), []byte(k.Passphrase))
		if err != nil {
			return nil, ErrPassphrase
		}
		return signer, nil
	}
	if strings.HasPrefix(strings.TrimSpace(k.PrivateKey), "PuTTY-User-Key-File-") {
		return nil, errors.New("is in PuTTY's format; convert it with 'puttygen KEY.ppk -O private-openssh -o KEY', " +
			"or with Conversions, Export OpenSSH key in PuTTYgen")
	}
	_, err = ParseHostKey(k.PrivateKey)
	if err == nil || strings.Contains(k.PrivateKey, "BEGIN SSH2 PUBLIC KEY") {
		return nil, errors.New("is a public key; give the private one, which has no .pub in its name")
	}
	return nil, errors.New("is not an SSH private key in OpenSSH or PEM form")
}

// ParseHostKey reads a public key from a line of a .pub file or of ssh-keyscan.
func ParseHostKey(text string) (ssh.PublicKey, error) {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text))
	return key, err
}

// authorityMarker begins a CA's line in known_hosts.
const authorityMarker = "@cert-authority"

// ParseHostTrust reads a hostKey, which is a host's key or, after "@cert-authority" and optionally a pattern of hosts,
// that of a CA.
func ParseHostTrust(text string) (key ssh.PublicKey, isAuthority bool, err error) {
	text, isAuthority = strings.CutPrefix(strings.TrimSpace(text), authorityMarker)
	key, err = ParseHostKey(text)
	return key, isAuthority, err
}

// FormatPublicKey gives a key as a line of a .pub file.
func FormatPublicKey(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}
