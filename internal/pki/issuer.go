package pki

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cloudflare/cfssl/helpers"
)

const (
	// lastUse is how long before it expires an issuer is given up, so that its certificates are replaced in time.
	lastUse = time.Hour

	maxChain = 10
	// maxKeyBytes has room for an RSA key of 8192 bits. The work of parsing grows with the cube of the size.
	maxKeyBytes = 5 << 10
)

// ErrWrongKey is the cause when no certificate of a chain is that of the key.
var ErrWrongKey = errors.New("is not the key of the certificate")

// Issuer is a CA that someone else has certified. It signs only servers' certificates.
type Issuer struct {
	// chain begins with the issuer's own certificate, and each is signed by the next.
	chain []*x509.Certificate
	key   crypto.Signer
}

// ParseKey reads a private key in PEM. Its errors never quote it.
func ParseKey(text string) (crypto.Signer, error) {
	blocks := pemBlocks(text)
	at := slices.IndexFunc(blocks, func(b *pem.Block) bool { return strings.HasSuffix(b.Type, "PRIVATE KEY") })
	if at < 0 {
		return nil, errors.New("is not a private key in PEM")
	}
	block := blocks[at]
	if block.Type == "ENCRYPTED PRIVATE KEY" || block.Headers["DEK-Info"] != "" {
		return nil, errors.New("has a passphrase; remove it with `openssl pkey -in FILE`")
	}
	if len(block.Bytes) > maxKeyBytes {
		return nil, errors.New("is too large; use a key of at most 8192 bits")
	}
	key, err := helpers.ParsePrivateKeyPEM(pem.EncodeToMemory(block))
	if err != nil {
		return nil, errors.New("is not an RSA, ECDSA or Ed25519 key in PKCS #1, PKCS #8 or SEC 1")
	}
	return key, nil
}

// pemBlocks allows the indents, and the missing line breaks between files, that pasting leaves.
func pemBlocks(text string) []*pem.Block {
	var tidy bytes.Buffer
	for line := range strings.Lines(strings.ReplaceAll(text, "-----BEGIN", "\n-----BEGIN")) {
		tidy.WriteString(strings.TrimSpace(line) + "\n")
	}
	var blocks []*pem.Block
	for block, rest := pem.Decode(tidy.Bytes()); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	return blocks
}

// ParseCertificates reads those of a text in PEM, each once. It refuses a text that holds anything else in PEM.
func ParseCertificates(text string) ([]*x509.Certificate, error) {
	blocks := pemBlocks(text)
	if len(blocks) != strings.Count(text, "-----BEGIN") {
		return nil, errors.New("has a PEM block that is damaged or cut short")
	}
	if len(blocks) == 0 {
		return nil, errors.New("is not a certificate in PEM; convert DER with `openssl x509 -inform der -in FILE`")
	}
	var all []*x509.Certificate
	for i, block := range blocks {
		if block.Type != "CERTIFICATE" {
			return nil, fmt.Errorf("holds a block of the type %.40q, and may hold only certificates", block.Type)
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("certificate %d cannot be read: %w", i+1, err)
		}
		if !slices.ContainsFunc(all, certificate.Equal) {
			all = append(all, certificate)
		}
	}
	return all, nil
}

// NewIssuer takes the key's certificate and its chain, in any order. The root may be missing.
func NewIssuer(certificates string, key crypto.Signer) (*Issuer, error) {
	rest, err := ParseCertificates(certificates)
	if err != nil {
		return nil, err
	}
	if len(rest) > maxChain {
		return nil, fmt.Errorf("has %d certificates; give only the CA's own and those that lead to its root", len(rest))
	}
	public := key.Public().(interface{ Equal(crypto.PublicKey) bool })
	at := slices.IndexFunc(rest, func(c *x509.Certificate) bool { return public.Equal(c.PublicKey) })
	if at < 0 {
		return nil, ErrWrongKey
	}
	issuer := &Issuer{key: key}
	for {
		last := rest[at]
		issuer.chain = append(issuer.chain, last)
		rest = slices.Delete(rest, at, at+1)
		if len(rest) == 0 {
			return issuer, nil
		}
		at = slices.IndexFunc(rest, func(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, last.RawIssuer) })
		switch {
		case at >= 0:
		case isSelfIssued(last):
			return nil, fmt.Errorf("%q is no part of the chain, which ends at the root %q", rest[0].Subject, last.Subject)
		default:
			return nil, fmt.Errorf("the chain is broken: %q was issued by %q, which is not in it", last.Subject, last.Issuer)
		}
	}
}

func isSelfIssued(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, c.RawIssuer) }

// Check tells why a client would refuse all that the issuer signs.
func (i *Issuer) Check(now time.Time) error {
	for at, c := range i.chain {
		switch {
		case !c.IsCA:
			return fmt.Errorf("%q is no CA; have it signed with basicConstraints CA:TRUE", c.Subject)
		case c.KeyUsage != 0 && c.KeyUsage&x509.KeyUsageCertSign == 0:
			return fmt.Errorf("%q may not sign certificates; it needs the key usage keyCertSign", c.Subject)
		case now.After(c.NotAfter.Add(-lastUse)):
			return fmt.Errorf("%q is valid only until %s", c.Subject, c.NotAfter.Format(time.RFC3339))
		case now.Before(c.NotBefore):
			return fmt.Errorf("%q is not valid before %s; check the clocks", c.Subject, c.NotBefore.Format(time.RFC3339))
		case at > 0:
			if err := i.chain[at-1].CheckSignatureFrom(c); err != nil {
				return fmt.Errorf("the chain is broken: %q has not signed %q: %w", c.Subject, i.chain[at-1].Subject, err)
			}
		}
	}
	// A trial finds what else a client goes by, such as a limit on the path's length or on the key's use.
	trial, err := i.issue("airlift-trial", nil)
	if err != nil {
		return err
	}
	chain, err := ParseCertificates(trial.Certificate)
	if err != nil {
		return err
	}
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(), CurrentTime: now}
	options.Roots.AddCert(i.top())
	for _, c := range chain[1:] {
		options.Intermediates.AddCert(c)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return fmt.Errorf("a client would refuse the servers' certificates that it signs: %w", err)
	}
	return nil
}

func (i *Issuer) top() *x509.Certificate { return i.chain[len(i.chain)-1] }

// Subject is the issuer's name.
func (i *Issuer) Subject() string { return i.chain[0].Subject.String() }

// MissingParent names the issuer of the chain's last certificate. It is empty if that one is a root.
func (i *Issuer) MissingParent() string {
	if isSelfIssued(i.top()) {
		return ""
	}
	return i.top().Issuer.String()
}

// Anchors returns the two ends of the chain.
func (i *Issuer) Anchors() Anchors {
	return Anchors{Issuer: encode(i.chain[0]), Root: encode(i.top())}
}

// Anchors are certificates in PEM, by either of which an Issuer's servers can be trusted.
type Anchors struct {
	// Issuer is for the daemon, which has no reason to trust all that the root has signed.
	Issuer string `json:"issuer"`
	Root   string `json:"root"`
}

// Validity is the time in which the whole chain is valid.
func (i *Issuer) Validity() (from, until time.Time) {
	from = i.chain[0].NotBefore
	until = i.chain[0].NotAfter
	for _, c := range i.chain[1:] {
		if c.NotBefore.After(from) {
			from = c.NotBefore
		}
		if c.NotAfter.Before(until) {
			until = c.NotAfter
		}
	}
	return from, until
}

// Expired also holds in the issuer's last hour.
func (i *Issuer) Expired(now time.Time) bool {
	_, until := i.Validity()
	return now.After(until.Add(-lastUse))
}

// intermediates is what a server sends after its own certificate.
func (i *Issuer) intermediates() string {
	var text string
	for _, c := range i.chain {
		if !isSelfIssued(c) {
			text += encode(c)
		}
	}
	return text
}

func (i *Issuer) issue(name string, hosts []string) (Pair, error) {
	_, until := i.Validity()
	wanted := profile{name: name, hosts: hosts, uses: []string{serverUse}, life: ServedLife, latest: until}
	pair, err := sign(i.chain[0], i.key, wanted)
	pair.Certificate += i.intermediates()
	return pair, err
}

// Renew returns a server's certificate for those of the hosts that the chain permits. That is the current one, unless
// it is due or differs. It is the zero Pair if the issuer is nil or has expired, or forbids the first host.
func (i *Issuer) Renew(current Pair, name string, hosts []string, now time.Time) (Pair, error) {
	if i == nil || i.Expired(now) || !i.permits(hosts[0]) {
		return Pair{}, nil
	}
	hosts = slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return !i.permits(host) })
	_, until := i.Validity()
	if i.hasIssued(current.Certificate, hosts) && !Renewable(current.Certificate, until, now) {
		return current, nil
	}
	return i.issue(name, hosts)
}

func (i *Issuer) hasIssued(text string, hosts []string) bool {
	chain, err := ParseCertificates(text)
	if err != nil || text != encode(chain[0])+i.intermediates() || chain[0].CheckSignatureFrom(i.chain[0]) != nil {
		return false
	}
	leaf := chain[0]
	_, until := i.Validity()
	return !leaf.NotAfter.After(until) && slices.Equal(namesOf(leaf), canonicalNames(hosts))
}

func encode(c *x509.Certificate) string { return string(helpers.EncodeCertificatePEM(c)) }
