package pki

import (
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/cloudflare/cfssl/helpers"
)

// Trusted is the certificate of the CA, and during a rotation also the former one.
func (a Authority) Trusted() string { return a.Certificate + a.Former }

// Successor begins a rotation. The name must differ from this CA's own.
func (a Authority) Successor(name string) (Authority, error) {
	next, err := NewAuthority(name)
	if err != nil {
		return a, err
	}
	template, templateErr := helpers.ParseCertificatePEM([]byte(next.Certificate))
	parent, parentErr := helpers.ParseCertificatePEM([]byte(a.Certificate))
	key, keyErr := helpers.ParsePrivateKeyPEM([]byte(a.Key))
	if err := errors.Join(templateErr, parentErr, keyErr); err != nil {
		return a, fmt.Errorf("rotate the CA: %w", err)
	}
	bridge, err := x509.CreateCertificate(rand.Reader, template, parent, template.PublicKey, key)
	if err != nil {
		return a, fmt.Errorf("rotate the CA: %w", err)
	}
	next.Former, next.Bridge = a.Certificate, string(helpers.EncodeCertificatePEM(&x509.Certificate{Raw: bridge}))
	return next, nil
}

// Alone finishes a rotation.
func (a Authority) Alone() Authority { return Authority{Pair: a.Pair} }
