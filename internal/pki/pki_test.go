package pki_test

import (
	"crypto/tls"
	"crypto/x509"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/pki"
)

func TestIssuedCertificate(t *testing.T) {
	authority, err := pki.NewAuthority("test")
	require.NoError(t, err)
	other, err := pki.NewAuthority("test")
	require.NoError(t, err)
	pair, err := authority.Issue("member", "10.20.1.11")
	require.NoError(t, err)
	loaded, err := tls.X509KeyPair([]byte(pair.PEM()), []byte(pair.PEM()))
	require.NoError(t, err)
	assert.False(t, loaded.Leaf.IsCA)

	verify := func(a pki.Authority, address string, usage x509.ExtKeyUsage, clockOffset time.Duration) error {
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM([]byte(a.Certificate))
		_, err := loaded.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: address, KeyUsages: []x509.ExtKeyUsage{usage}, CurrentTime: time.Now().Add(clockOffset)})
		return err
	}
	assert.NoError(t, verify(authority, "10.20.1.11", x509.ExtKeyUsageServerAuth, -23*time.Hour), "on a host whose clock is behind")
	assert.NoError(t, verify(authority, "10.20.1.11", x509.ExtKeyUsageClientAuth, 4*365*24*time.Hour))
	assert.Error(t, verify(authority, "10.20.1.12", x509.ExtKeyUsageServerAuth, 0))
	assert.Error(t, verify(other, "10.20.1.11", x509.ExtKeyUsageServerAuth, 0))
}
