package agent

import (
	"crypto/ed25519"
	"crypto/rand"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
)

func TestHostCertificates(t *testing.T) {
	newSigner := func() ssh.Signer {
		_, key, err := ed25519.GenerateKey(nil)
		require.NoError(t, err)
		signer, err := ssh.NewSignerFromKey(key)
		require.NoError(t, err)
		return signer
	}
	authority, stranger, host := newSigner(), newSigner(), newSigner().PublicKey()
	signed := func(by ssh.Signer, change func(*ssh.Certificate)) *ssh.Certificate {
		c := &ssh.Certificate{
			Key: host, CertType: ssh.HostCert, ValidPrincipals: []string{"10.0.0.1"}, ValidBefore: ssh.CertTimeInfinity,
		}
		change(c)
		require.NoError(t, c.SignCert(rand.Reader, by))
		return c
	}
	asItIs := func(*ssh.Certificate) {}
	forged := signed(stranger, asItIs)
	forged.SignatureKey = authority.PublicKey()
	check := func(shown ssh.PublicKey) error {
		attempt := &login{Endpoint: Endpoint{Address: "10.0.0.1:22", HostAuthority: authority.PublicKey()}}
		return attempt.checkHost(shown)
	}

	assert.NoError(t, check(signed(authority, asItIs)))
	for shown, want := range map[*ssh.Certificate]string{
		signed(stranger, asItIs): "a certificate of the CA",
		forged:                   "signature does not verify",
		signed(authority, func(c *ssh.Certificate) { c.CertType = ssh.UserCert }):                     "no host certificate",
		signed(authority, func(c *ssh.Certificate) { c.ValidPrincipals = []string{"db"} }):            "not for 10.0.0.1",
		signed(authority, func(c *ssh.Certificate) { c.ValidBefore = uint64(time.Now().Unix() - 9) }): "has expired",
	} {
		assert.ErrorContains(t, check(shown), want)
	}
	assert.ErrorContains(t, check(authority.PublicKey()), "no host certificate")
}
