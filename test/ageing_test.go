package test

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"database/sql"
	"encoding/pem"
	"math/big"
	"path/filepath"
	"testing"
	"time"

	"github.com/cloudflare/cfssl/helpers"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/kinds"
	"airlift.example/airlift/internal/store"
)

// Hosts share the machine's clock, so the years go by in the store instead.
const longAgo = -400 * 24 * time.Hour

// editRecord needs the daemon to be down.
func (s *site) editRecord(t *testing.T, id string, edit func(map[string]any)) {
	t.Helper()
	keyFile := filepath.Join(s.stateDir(), "secret.key")
	state, err := store.Open(s.ctx, store.Config{Dir: s.stateDir(), KeyFile: keyFile, Kinds: kinds.All().Kinds()})
	require.NoError(t, err)
	defer state.Close()
	require.NoError(t, state.Write(s.ctx, func(tx *store.Tx) error {
		var record map[string]any
		require.NoError(t, tx.LoadRecord(id, &record))
		edit(record)
		return tx.SaveRecord(id, record)
	}))
}

func (s *site) execSQL(t *testing.T, statement string) {
	t.Helper()
	db, err := sql.Open("sqlite", "file:"+filepath.Join(s.stateDir(), "airlift.db")+"?_pragma=busy_timeout(60000)")
	require.NoError(t, err)
	defer db.Close()
	_, err = db.ExecContext(s.ctx, statement)
	require.NoError(t, err)
}

type authority struct {
	certificate *x509.Certificate
	key         crypto.Signer
}

func field(pair any, name string) []byte { return []byte(pair.(map[string]any)[name].(string)) }

func authorityOf(t *testing.T, record map[string]any) authority {
	certificate, err := helpers.ParseCertificatePEM(field(record["authority"], "certificate"))
	require.NoError(t, err)
	key, err := helpers.ParsePrivateKeyPEM(field(record["authority"], "key"))
	require.NoError(t, err)
	return authority{certificate, key}
}

// reissue returns the pair with an old certificate that has so long left.
func (a authority) reissue(t *testing.T, pair any, left time.Duration) map[string]any {
	return map[string]any{"certificate": a.age(t, pair, left), "key": string(field(pair, "key"))}
}

// age is reissue for the certificate alone.
func (a authority) age(t *testing.T, pair any, left time.Duration) string {
	template, err := helpers.ParseCertificatePEM(field(pair, "certificate"))
	require.NoError(t, err)
	template.NotBefore = time.Now().Add(longAgo)
	template.NotAfter = time.Now().Add(left)
	signed, err := x509.CreateCertificate(rand.Reader, template, a.certificate, template.PublicKey, a.key)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}))
}

func (a authority) ageingCRL(t *testing.T) string {
	list := &x509.RevocationList{Number: big.NewInt(1), ThisUpdate: time.Now().Add(longAgo),
		NextUpdate: time.Now().Add(time.Hour)}
	signed, err := x509.CreateRevocationList(rand.Reader, list, a.certificate, a.key)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: signed}))
}
