// Package pkitest plays a company's CA in tests.
package pkitest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// CA is a certificate with its key. The texts are in PEM.
type CA struct {
	Certificate, Key string
	// Chain is the certificate, followed by those up to the root.
	Chain string

	parsed *x509.Certificate
	signer crypto.Signer
}

// Option changes a certificate before it is signed.
type Option func(*x509.Certificate)

// Lasting sets how long from now it is valid. The default is ten years.
func Lasting(life time.Duration) Option {
	return func(c *x509.Certificate) { c.NotAfter = time.Now().Add(life) }
}

// Permitting limits it to these ranges and domains.
func Permitting(names ...string) Option {
	return func(c *x509.Certificate) {
		c.PermittedDNSDomainsCritical = true
		for _, name := range names {
			if _, network, err := net.ParseCIDR(name); err == nil {
				c.PermittedIPRanges = append(c.PermittedIPRanges, network)
			} else {
				c.PermittedDNSDomains = append(c.PermittedDNSDomains, name)
			}
		}
	}
}

// Leaf makes it a certificate for a client or a server at these addresses, and no CA.
func Leaf(addresses ...string) Option {
	return func(c *x509.Certificate) {
		c.IsCA = false
		c.KeyUsage = x509.KeyUsageDigitalSignature
		c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
		for _, address := range addresses {
			c.IPAddresses = append(c.IPAddresses, net.ParseIP(address))
		}
	}
}

// Root makes a self-signed CA.
func Root(t testing.TB, name string, options ...Option) CA { return CA{}.Issue(t, name, options...) }

// Issue makes an intermediate with a new key.
func (ca CA) Issue(t testing.TB, name string, options ...Option) CA {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	encoded, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	if ca.signer == nil {
		ca.signer = key
	}
	issued := ca.certify(t, pkix.Name{CommonName: name}, key.Public(), options)
	issued.Key = string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
	issued.signer = key
	return issued
}

// Sign answers a request in PEM with an intermediate, whose key it does not have.
func (ca CA) Sign(t testing.TB, request string, options ...Option) CA {
	block, _ := pem.Decode([]byte(request))
	require.NotNil(t, block, "the request is not in PEM")
	parsed, err := x509.ParseCertificateRequest(block.Bytes)
	require.NoError(t, err)
	require.NoError(t, parsed.CheckSignature())
	return ca.certify(t, parsed.Subject, parsed.PublicKey, options)
}

func (ca CA) certify(t testing.TB, subject pkix.Name, public crypto.PublicKey, options []Option) CA {
	template := &x509.Certificate{
		Subject: subject, NotBefore: time.Now().Add(-48 * time.Hour), NotAfter: time.Now().AddDate(10, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	for _, option := range options {
		option(template)
	}
	parent := ca.parsed
	if parent == nil {
		parent = template
	}
	raw, err := x509.CreateCertificate(rand.Reader, template, parent, public, ca.signer)
	require.NoError(t, err)
	parsed, err := x509.ParseCertificate(raw)
	require.NoError(t, err)
	text := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: raw}))
	return CA{Certificate: text, Chain: text + ca.Chain, parsed: parsed}
}
