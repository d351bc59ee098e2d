// Package pki makes certificate authorities and certificates, through cfssl.
package pki

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"time"

	"github.com/cloudflare/cfssl/config"
	"github.com/cloudflare/cfssl/csr"
	"github.com/cloudflare/cfssl/helpers"
	"github.com/cloudflare/cfssl/initca"
	"github.com/cloudflare/cfssl/signer"
	"github.com/cloudflare/cfssl/signer/local"
)

const (
	// Backdate is how long before it is issued a certificate becomes valid, for hosts without NTP.
	Backdate = 24 * time.Hour

	authorityLife   = 20 * helpers.OneYear
	certificateLife = 5 * helpers.OneYear
)

// Pair is a certificate and its ECDSA P-256 key, in PEM.
type Pair struct {
	Certificate string `json:"certificate"`
	Key         string `json:"key"`
}

// PEM returns both as the text of one file.
func (p Pair) PEM() string { return p.Certificate + p.Key }

func (p Pair) parse() (*x509.Certificate, crypto.Signer, error) {
	certificate, err := helpers.ParseCertificatePEM([]byte(p.Certificate))
	if err != nil {
		return nil, nil, err
	}
	key, err := helpers.ParsePrivateKeyPEM([]byte(p.Key))
	return certificate, key, err
}

// Authority is a CA.
type Authority struct {
	Pair
	// During a rotation, Former is the previous CA's certificate, and Bridge is this CA's certificate
	// cross-signed by the previous CA. Each certificate that is issued includes the bridge, so a client
	// that trusts only the previous CA accepts it too.
	Former string `json:"former,omitempty"`
	Bridge string `json:"bridge,omitempty"`
}

// NewAuthority makes a self-signed CA.
func NewAuthority(name string) (Authority, error) {
	certificate, _, key, err := initca.New(&csr.CertificateRequest{
		CN:         name,
		KeyRequest: csr.NewKeyRequest(),
		CA:         &csr.CAConfig{PathLength: 1, Expiry: authorityLife.String(), Backdate: Backdate.String()},
	})
	if err != nil {
		return Authority{}, fmt.Errorf("make a CA: %w", err)
	}
	return Authority{Pair: Pair{string(certificate), string(key)}}, nil
}

// Issue makes a certificate for the given addresses and host names. It serves
// for both ends of a connection, as etcd needs of its peer and server certificates.
func (a Authority) Issue(name string, hosts ...string) (Pair, error) {
	authority, authorityKey, err := a.parse()
	if err != nil {
		return Pair{}, fmt.Errorf("issue a certificate: %w", err)
	}
	request, key, err := csr.ParseRequest(&csr.CertificateRequest{
		CN:         name,
		Hosts:      hosts,
		KeyRequest: csr.NewKeyRequest(),
	})
	if err != nil {
		return Pair{}, fmt.Errorf("issue a certificate: %w", err)
	}
	issuer, err := local.NewSigner(authorityKey, authority, signer.DefaultSigAlgo(authorityKey), &config.Signing{
		Default: &config.SigningProfile{
			Usage:    []string{"digital signature", "server auth", "client auth"},
			Expiry:   certificateLife,
			Backdate: Backdate,
		},
	})
	if err != nil {
		return Pair{}, fmt.Errorf("issue a certificate: %w", err)
	}
	certificate, err := issuer.Sign(signer.SignRequest{Request: string(request), Hosts: hosts})
	if err != nil {
		return Pair{}, fmt.Errorf("issue a certificate: %w", err)
	}
	return Pair{string(certificate) + a.Bridge, string(key)}, nil
}

// Trust returns the TLS settings of a client that accepts only this authority's certificates.
func (a Authority) Trust() *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(a.Trusted()))
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
}

// NewRequest makes a key and a request for its certificate, both in PEM.
func NewRequest(name string) (request, key string, err error) {
	requestPEM, keyPEM, err := csr.ParseRequest(&csr.CertificateRequest{CN: name, KeyRequest: csr.NewKeyRequest()})
	return string(requestPEM), string(keyPEM), err
}

// Validity returns the validity period of a certificate or a CRL. Both times are zero if the text is neither.
func Validity(text string) (from, until time.Time) {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return from, until
	}
	if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
		return certificate.NotBefore, certificate.NotAfter
	}
	if list, err := x509.ParseRevocationList(block.Bytes); err == nil {
		return list.ThisUpdate, list.NextUpdate
	}
	return from, until
}

// Due reports whether a certificate or a CRL needs renewal: it is absent, or two thirds of its lifetime have passed.
func Due(text string, now time.Time) bool {
	from, until := Validity(text)
	return until.Sub(now) <= until.Sub(from)/3
}
