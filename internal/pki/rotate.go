package pki

import (
	"crypto/rand"
	"crypto/x509"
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
	template, _, err := next.parse()
	if err != nil {
		return a, fmt.Errorf("rotate the CA: %w", err)
	}
	parent, key, err := a.parse()
	if err != nil {
		return a, fmt.Errorf("rotate the CA: %w", err)
	}
	bridge, err := x509.CreateCertificate(rand.Reader, template, parent, template.PublicKey, key)
	if err != nil {
		return a, fmt.Errorf("rotate the CA: %w", err)
	}
	next.Former = a.Certificate
	next.Bridge = string(helpers.EncodeCertificatePEM(&x509.Certificate{Raw: bridge}))
	return next, nil
}

// Alone finishes a rotation: it returns the CA without the former certificate and the bridge.
func (a Authority) Alone() Authority { return Authority{Pair: a.Pair} }
