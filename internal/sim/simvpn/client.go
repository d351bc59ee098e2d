package simvpn

import (
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"airlift.example/airlift/internal/sim"
)

// The ways in which a server turns a profile away.
var (
	ErrDown        = errors.New("OpenVPN does not run there")
	ErrRevoked     = errors.New("the certificate is revoked")
	ErrNotAdmitted = errors.New("the user has no client configuration")
)

// Connect does what a client with the profile would, and returns nil if the machine lets it in.
func (p *Program) Connect(m *sim.Machine, profile string) error {
	h := p.hosts[m]
	if !h.serves() {
		return ErrDown
	}
	if section(profile, "tls-crypt") != h.files[keysDir+"tls-crypt.key"].content {
		return errors.New("the tls-crypt keys differ")
	}
	_, err := verify(h.files[keysDir+"server.pem"].content, section(profile, "ca"), x509.ExtKeyUsageServerAuth)
	if err != nil {
		return fmt.Errorf("the server's certificate: %w", err)
	}
	user, err := verify(section(profile, "cert"), h.files[keysDir+"ca.pem"].content, x509.ExtKeyUsageClientAuth)
	if err != nil {
		return fmt.Errorf("the user's certificate: %w", err)
	}
	list, err := x509.ParseRevocationList(fromPEM(h.files[crlFile].content))
	if err != nil {
		return err
	}
	for _, entry := range list.RevokedCertificateEntries {
		if entry.SerialNumber.Cmp(user.SerialNumber) == 0 {
			return ErrRevoked
		}
	}
	if !slices.Contains(h.admitted(), user.Subject.CommonName) {
		return ErrNotAdmitted
	}
	return nil
}

func section(profile, name string) string {
	_, rest, _ := strings.Cut(profile, "<"+name+">\n")
	content, _, _ := strings.Cut(rest, "</"+name+">")
	return content
}

func verify(certificate, authority string, use x509.ExtKeyUsage) (*x509.Certificate, error) {
	parsed, err := x509.ParseCertificate(fromPEM(certificate))
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(authority))
	_, err = parsed.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{use}})
	return parsed, err
}
