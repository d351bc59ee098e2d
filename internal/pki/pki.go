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

	// ServedLife is the longest that Apple's clients accept, from the backdated start.
	ServedLife = 825 * 24 * time.Hour

	authorityLife   = 20 * helpers.OneYear
	certificateLife = 5 * helpers.OneYear

	serverUse = "server auth"
	clientUse = "client auth"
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
	return a.issue(profile{name: name, hosts: hosts, uses: []string{serverUse, clientUse}, life: certificateLife})
}

// IssueClient makes a certificate that no client accepts of a server.
func (a Authority) IssueClient(name string, life time.Duration) (Pair, error) {
	return a.issue(profile{name: name, uses: []string{clientUse}, life: life})
}

// IssueServer makes a certificate for a server that browsers visit.
func (a Authority) IssueServer(name string, hosts ...string) (Pair, error) {
	return a.issue(profile{name: name, hosts: hosts, uses: []string{serverUse}, life: ServedLife})
}

// SignServer makes a certificate for a server that keeps its key to itself. It takes no name from the request.
func (a Authority) SignServer(name, request string) (certificate string, err error) {
	wanted := profile{name: name, request: request, hosts: []string{}, uses: []string{serverUse}, life: ServedLife}
	pair, err := a.issue(wanted)
	return pair.Certificate, err
}

func (a Authority) issue(wanted profile) (Pair, error) {
	authority, authorityKey, err := a.parse()
	if err != nil {
		return Pair{}, fmt.Errorf("issue a certificate: %w", err)
	}
	wanted.latest = authority.NotAfter
	pair, err := sign(authority, authorityKey, wanted)
	pair.Certificate += a.Bridge
	return pair, err
}

// profile describes a certificate that is to be issued.
type profile struct {
	name        string
	hosts, uses []string
	// request is empty if the key is to be made too.
	request string
	life    time.Duration
	// latest is when its issuer expires.
	latest time.Time
}

func sign(authority *x509.Certificate, authorityKey crypto.Signer, wanted profile) (pair Pair, err error) {
	request := wanted.request
	if request == "" {
		request, pair.Key, err = NewRequest(wanted.name)
		if err != nil {
			return Pair{}, fmt.Errorf("issue a certificate: %w", err)
		}
	}
	issuer, err := local.NewSigner(authorityKey, authority, signer.DefaultSigAlgo(authorityKey), &config.Signing{
		Default: &config.SigningProfile{Usage: append([]string{"digital signature"}, wanted.uses...), Expiry: wanted.life},
	})
	if err != nil {
		return Pair{}, fmt.Errorf("issue a certificate: %w", err)
	}
	from := time.Now().Round(time.Minute).Add(-Backdate)
	// Both ends count as a part of the life.
	until := from.Add(wanted.life - time.Second)
	if until.After(wanted.latest) {
		until = wanted.latest
	}
	certificate, err := issuer.Sign(signer.SignRequest{
		Request: request, Subject: &signer.Subject{CN: wanted.name}, Hosts: wanted.hosts, NotBefore: from, NotAfter: until,
	})
	if err != nil {
		return Pair{}, fmt.Errorf("issue a certificate: %w", err)
	}
	pair.Certificate = string(certificate)
	return pair, nil
}

// Trust returns the TLS settings of a client that accepts only this authority's certificates.
func (a Authority) Trust() *tls.Config { return Trust(a.Trusted()) }

// Trust returns the TLS settings of a client that accepts only what these CAs have signed.
func Trust(certificates string) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(certificates))
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
}

// NewKey makes a key, in PEM.
func NewKey() (string, error) {
	_, key, err := NewRequest("airlift")
	return key, err
}

// AuthorityRequest asks for a CA's certificate that can sign no further CA, in PEM.
func AuthorityRequest(name string, key crypto.Signer) (string, error) {
	request, err := csr.Generate(key, &csr.CertificateRequest{
		CN: fmt.Sprintf("%.64s", name), // X.509 allows no more
		CA: &csr.CAConfig{PathLenZero: true},
	})
	return string(request), err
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

// Renewable is Due for a certificate that cannot outlast its issuer: one that ends with it is as good as a new one.
func Renewable(text string, issuerExpiry, now time.Time) bool {
	_, until := Validity(text)
	return Due(text, now) && until.Before(issuerExpiry)
}
