package resource

import (
	"errors"
	"strings"

	"golang.org/x/crypto/ssh"
)

// SSHPrivateKey is a key with which Airlift logs in to Machines.
type SSHPrivateKey struct {
	plain
	PrivateKey string `json:"privateKey,omitempty"`
}

// KeyStatus is what an SshPrivateKey adds to the status.
type KeyStatus struct {
	PublicKey string `json:"publicKey"`
}

// Secrets implements Spec.
func (k *SSHPrivateKey) Secrets() map[string]*string {
	return map[string]*string{"spec.privateKey": &k.PrivateKey}
}

// Validate implements Spec.
func (k *SSHPrivateKey) Validate(p *Problems) {
	if _, err := k.Signer(); err != nil {
		p.Add("spec.privateKey", "%s", err)
	}
}

// Signer parses the key. Its errors never quote it.
func (k *SSHPrivateKey) Signer() (ssh.Signer, error) {
	signer, err := ssh.ParsePrivateKey([]byte(k.PrivateKey))
	if err == nil {
		return signer, nil
	}
	if k.PrivateKey == "" {
		return nil, errors.New("is required")
	}
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		return nil, errors.New("has a passphrase; give a copy without one (ssh-keygen -p -f COPY)")
	}
	if _, err := ParseHostKey(k.PrivateKey); err == nil {
		return nil, errors.New("is a public key; give the private one, which has no .pub in its name")
	}
	return nil, errors.New("is not an SSH private key in OpenSSH or PEM form")
}

// ParseHostKey reads a public key from a line of a .pub file or of ssh-keyscan.
func ParseHostKey(text string) (ssh.PublicKey, error) {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text))
	return key, err
}

// FormatPublicKey gives a key as a line of a .pub file.
func FormatPublicKey(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}
