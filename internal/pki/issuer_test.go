package pki_test

import (
	"crypto/x509"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/pki/pkitest"
)

func issuerOf(t *testing.T, ca pkitest.CA) *pki.Issuer {
	key, err := pki.ParseKey(ca.Key)
	require.NoError(t, err)
	issuer, err := pki.NewIssuer(ca.Chain, key)
	require.NoError(t, err)
	require.NoError(t, issuer.Check(time.Now()))
	return issuer
}

func verify(t *testing.T, chain string, root pkitest.CA, usage x509.ExtKeyUsage) error {
	certificates, err := pki.ParseCertificates(chain)
	require.NoError(t, err)
	options := x509.VerifyOptions{
		Roots: pki.Trust(root.Certificate).RootCAs, Intermediates: pki.Trust(chain).RootCAs,
		KeyUsages: []x509.ExtKeyUsage{usage},
	}
	_, err = certificates[0].Verify(options)
	return err
}

func TestForbidsWhatAClientWouldRefuse(t *testing.T) {
	_, excluded, err := net.ParseCIDR("10.20.9.0/24")
	require.NoError(t, err)
	root := pkitest.Root(t, "root", pkitest.Permitting("10.0.0.0/8", "example.com", ".example.org"))
	ca := root.Issue(t, "issuer", pkitest.Permitting("10.20.0.0/16"), func(c *x509.Certificate) {
		c.ExcludedIPRanges = []*net.IPNet{excluded}
		c.ExcludedDNSDomains = []string{"secret.example.com"}
	})
	issuer := issuerOf(t, ca)
	for _, name := range []string{
		"10.20.1.1", "10.20.9.1", "10.21.0.1", "127.0.0.1", "2001:db8::1", "localhost", "example.com", "KV.example.com",
		"notexample.com", "example.org", "kv.example.org", "a.secret.example.com", "*.kv.example.com",
	} {
		leaf := ca.Issue(t, "leaf", pkitest.Leaf(), func(c *x509.Certificate) {
			if address := net.ParseIP(name); address != nil {
				c.IPAddresses = []net.IP{address}
			} else {
				c.DNSNames = []string{name}
			}
		})
		refusal := verify(t, leaf.Chain, root, x509.ExtKeyUsageServerAuth)
		assert.Equal(t, refusal != nil, issuer.Forbids(name) != nil, "%s: %v", name, refusal)
	}
	assert.NoError(t, issuer.Forbids("10.20.1.0/24"))
	assert.ErrorContains(t, issuer.Forbids("10.20.8.0/23"), "exclude 10.20.9.0/24")
}

func TestRenew(t *testing.T) {
	const day = 24 * time.Hour
	now := time.Now()
	hosts := []string{"10.20.1.11", "127.0.0.1"}
	renew := func(issuer *pki.Issuer, current pki.Pair, hosts []string, at time.Time) pki.Pair {
		pair, err := issuer.Renew(current, "server", hosts, at)
		require.NoError(t, err)
		return pair
	}
	root := pkitest.Root(t, "root")
	lasting := issuerOf(t, root.Issue(t, "lasting", pkitest.Permitting("10.20.0.0/16")))
	first := renew(lasting, pki.Pair{}, hosts, now)
	assert.NoError(t, verify(t, first.Certificate, root, x509.ExtKeyUsageServerAuth))
	assert.Error(t, verify(t, first.Certificate, root, x509.ExtKeyUsageClientAuth), "it is no login elsewhere")
	from, until := pki.Validity(first.Certificate)
	assert.Less(t, until.Sub(from), 825*day)
	assert.Equal(t, first, renew(lasting, first, hosts, now.Add(500*day)))
	assert.NotEqual(t, first, renew(lasting, first, hosts, now.Add(600*day)))
	assert.NotEqual(t, first, renew(lasting, first, []string{"10.20.1.12"}, now))
	assert.Zero(t, renew(lasting, first, []string{"10.99.0.1"}, now))

	// Here it is the root that expires first.
	brief := issuerOf(t, pkitest.Root(t, "brief", pkitest.Lasting(10*day)).Issue(t, "issuer"))
	last := renew(brief, first, hosts, now)
	_, until = pki.Validity(last.Certificate)
	_, expiry := brief.Validity()
	assert.Equal(t, expiry, until)
	assert.Equal(t, last, renew(brief, last, hosts, now.Add(9*day)), "a new one would last no longer")
	assert.Zero(t, renew(brief, last, hosts, expiry.Add(-time.Minute)))
}
