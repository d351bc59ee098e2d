package machine

import (
	"errors"
	"fmt"
	"math"
	"time"

	"golang.org/x/crypto/ssh"

	"airlift.example/airlift/internal/store"
)

// longestNotice is for certificates of a year or so. A shorter one is warned of in the last third of its life.
const longestNotice = 30 * 24 * time.Hour

// UserCertificate returns nil for a key that has none.
func (k *KeySpec) UserCertificate() (*ssh.Certificate, error) {
	if k.Certificate == nil || *k.Certificate == "" {
		return nil, nil
	}
	key, _ := ParseHostKey(*k.Certificate)
	certificate, isCertificate := key.(*ssh.Certificate)
	switch {
	case !isCertificate:
		return nil, errors.New("is not an SSH certificate, as in a -cert.pub file")
	case certificate.CertType != ssh.UserCert:
		return nil, errors.New("is a host's certificate, not a user's")
	}
	return certificate, nil
}

// Pair leaves out the certificate, which costs nothing to read.
func (k *KeySpec) Pair() KeySpec {
	return KeySpec{PrivateKey: k.PrivateKey, Passphrase: k.Passphrase, AgentKey: k.AgentKey}
}

// statusOf checks the certificate against the public key.
func (k *KeySpec) statusOf(publicKey string) (*KeyStatus, error) {
	certificate, err := k.UserCertificate()
	if certificate == nil {
		return &KeyStatus{PublicKey: publicKey}, err
	}
	if FormatPublicKey(certificate.Key) != publicKey {
		return nil, fmt.Errorf("is that of another key, %s", ssh.FingerprintSHA256(certificate.Key))
	}
	return &KeyStatus{PublicKey: publicKey, CertificateExpiresAt: expiryOf(certificate)}, nil
}

func expiryOf(certificate *ssh.Certificate) time.Time {
	// JSON has no later time than the year 9999.
	if certificate.ValidBefore > math.MaxUint32<<5 {
		return time.Time{}
	}
	return time.Unix(int64(certificate.ValidBefore), 0).UTC()
}

// certificateWarning returns "" unless the certificate has expired or soon will.
func (k *KeySpec) certificateWarning(subject string, now time.Time) string {
	certificate, _ := k.UserCertificate() // admission has checked it
	if certificate == nil || expiryOf(certificate).IsZero() {
		return ""
	}
	expiry := expiryOf(certificate)
	life := expiry.Sub(time.Unix(int64(certificate.ValidAfter), 0))
	if expiry.Sub(now) > min(life/3, longestNotice) {
		return ""
	}
	verb := "expires"
	if !now.Before(expiry) {
		verb = "has expired"
	}
	return fmt.Sprintf("%s %s at %s; have the key signed again, and run `airlift ssh-key add` with it",
		subject, verb, expiry.Format(time.RFC3339))
}

// certificateWarnings matter even while a connection is open, since the next one would fail.
func certificateWarnings(tx *store.Tx, spec *Spec) (warnings []string, err error) {
	for _, hop := range spec.Route() {
		key, err := tx.Get(hop.PrivateKeyID)
		if err != nil {
			return nil, err
		}
		subject := fmt.Sprintf("the SSH certificate for %s@%s", hop.User, hop.Address)
		if warning := key.Spec.(*KeySpec).certificateWarning(subject, time.Now()); warning != "" {
			warnings = append(warnings, warning)
		}
	}
	return warnings, nil
}

// Signers returns the key with its certificate, if it has one, and then the key alone.
func (k *KeySpec) Signers() ([]ssh.Signer, error) {
	signer, err := k.Signer()
	if err != nil {
		return nil, err
	}
	certificate, err := k.UserCertificate()
	if certificate == nil {
		return []ssh.Signer{signer}, err
	}
	certified, err := ssh.NewCertSigner(certificate, signer)
	return []ssh.Signer{certified, signer}, err
}
