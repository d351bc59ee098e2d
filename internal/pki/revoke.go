package pki

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"time"

	"github.com/cloudflare/cfssl/helpers"
)

// Revocation is one entry of a CRL.
type Revocation struct {
	// Serial is in decimal.
	Serial string    `json:"serial"`
	Time   time.Time `json:"time"`
}

// Serial returns a certificate's serial number, in decimal.
func Serial(certificate string) (string, error) {
	parsed, err := helpers.ParseCertificatePEM([]byte(certificate))
	if err != nil {
		return "", err
	}
	return parsed.SerialNumber.String(), nil
}

// RevocationList signs a CRL. It does not use cfssl's package crl, which cannot backdate one: a host whose clock is
// a second behind would take that for not yet valid, and turn everyone away.
func (a Authority) RevocationList(revoked []Revocation, life time.Duration) (string, error) {
	authority, key, err := a.parse()
	if err != nil {
		return "", fmt.Errorf("sign the CRL: %w", err)
	}
	now := time.Now()
	list := &x509.RevocationList{
		Number: big.NewInt(now.UnixMicro()), ThisUpdate: now.Add(-Backdate), NextUpdate: now.Add(life),
	}
	for _, each := range revoked {
		serial, ok := new(big.Int).SetString(each.Serial, 10)
		if !ok {
			return "", fmt.Errorf("sign the CRL: %q is no serial number", each.Serial)
		}
		entry := x509.RevocationListEntry{SerialNumber: serial, RevocationTime: each.Time}
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries, entry)
	}
	signed, err := x509.CreateRevocationList(rand.Reader, list, authority, key)
	if err != nil {
		return "", fmt.Errorf("sign the CRL: %w", err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: signed})), nil
}
