package server_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/resource"
)

func TestKeysAndCertificatesThatCannotLogIn(t *testing.T) {
	f := newFixture(t)
	_, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	authority, err := ssh.NewSignerFromKey(private)
	require.NoError(t, err)
	own, err := f.one(machine.KeyKind, "ops").Spec.(*machine.KeySpec).PublicKey()
	require.NoError(t, err)
	certificate := func(key ssh.PublicKey, kind uint32) string {
		c := &ssh.Certificate{Key: key, CertType: kind, ValidPrincipals: []string{"ops"}, ValidBefore: 4102444800}
		require.NoError(t, c.SignCert(rand.Reader, authority))
		return fmt.Sprintf("certificate: %q", ssh.MarshalAuthorizedKey(c))
	}
	const key = "{kind: SshPrivateKey, metadata: {name: ops}, spec: {%s}}"
	for fields, want := range map[string]string{
		`privateKey: "PuTTY-User-Key-File-3: ssh-ed25519\r\nEncryption: none"`: "puttygen KEY.ppk -O private-openssh",
		fmt.Sprintf("certificate: %q", ssh.MarshalAuthorizedKey(own)):          "is not an SSH certificate",
		certificate(own, ssh.HostCert):                                         "is a host's certificate",
		certificate(authority.PublicKey(), ssh.UserCert):                       "is that of another key",
	} {
		assert.Contains(t, fmt.Sprint(f.apply(fmt.Sprintf(key, fields)).body), want)
	}

	expiry := func() int {
		return resource.StatusOf[machine.KeyStatus](f.one(machine.KeyKind, "ops")).CertificateExpiresAt.Year()
	}
	f.mustApply(fmt.Sprintf(key, certificate(own, ssh.UserCert)))
	assert.Equal(t, 2100, expiry())
	put := fmt.Sprintf(`{"metadata": {"id": %q, "name": "ops"}, "spec": {}}`, f.one(machine.KeyKind, "ops").Key())
	require.Equal(t, http.StatusOK, f.call("PUT", "/ssh-private-key", put).status)
	assert.Equal(t, 2100, expiry(), "a PUT keeps what it leaves out")
	f.mustApply(fmt.Sprintf(key, ""))
	assert.Equal(t, 1, expiry())
}
