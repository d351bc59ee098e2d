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
		_, err := loaded.Leaf.Verify(x509.VerifyOptions{
			Roots:       roots,
			DNSName:     address,
			KeyUsages:   []x509.ExtKeyUsage{usage},
			CurrentTime: time.Now().Add(clockOffset),
		})
		return err
	}
	assert.NoError(t, verify(authority, "10.20.1.11", x509.ExtKeyUsageServerAuth, -23*time.Hour),
		"on a host whose clock is behind")
	assert.NoError(t, verify(authority, "10.20.1.11", x509.ExtKeyUsageClientAuth, 4*365*24*time.Hour))
	assert.Error(t, verify(authority, "10.20.1.12", x509.ExtKeyUsageServerAuth, 0))
	assert.Error(t, verify(other, "10.20.1.11", x509.ExtKeyUsageServerAuth, 0))
}

func TestRotationKeepsOldAndNewClientsWorking(t *testing.T) {
	old, err := pki.NewAuthority("old")
	require.NoError(t, err)
	rotating, err := old.Successor("new")
	require.NoError(t, err)
	accepts := func(client, issuer pki.Authority) bool {
		pair, err := issuer.Issue("member")
		require.NoError(t, err)
		loaded, err := tls.X509KeyPair([]byte(pair.Certificate), []byte(pair.Key))
		require.NoError(t, err)
		chain := x509.NewCertPool()
		chain.AppendCertsFromPEM([]byte(pair.Certificate))
		_, err = loaded.Leaf.Verify(x509.VerifyOptions{Roots: client.Trust().RootCAs, Intermediates: chain})
		return err == nil
	}
	assert.True(t, accepts(old, rotating))
	assert.True(t, accepts(rotating, old))
	assert.True(t, accepts(rotating.Alone(), rotating))
	assert.False(t, accepts(rotating.Alone(), old))
	assert.False(t, accepts(old, rotating.Alone()))
}
