package agent

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

// ErrKeyRefused matches, by errors.Is, the failure to log in to an sshd that does not accept the key.
var ErrKeyRefused = errors.New("sshd refuses the key")

// Endpoint is an sshd, and the way to log in to it.
type Endpoint struct {
	// Address is HOST:PORT.
	Address string
	User    string
	Signer  ssh.Signer
	// HostKey is the key that the host must show. If it is nil, HostAuthority or Pin must be set.
	HostKey ssh.PublicKey
	// Pin is given the key of a host that has no HostKey yet, before logging
	// in. It stores the key, or refuses it by returning an error.
	Pin func(ssh.PublicKey) error
	// Certificate, if set, is one of the Signer's key. It is offered first, and then the key alone.
	Certificate *ssh.Certificate
	// HostAuthority stands in for a HostKey. The host must show a certificate that this key has signed, for the
	// host of Address or for one of HostNames.
	HostAuthority ssh.PublicKey
	HostNames     []string
}

// login is one attempt to log in.
type login struct {
	Endpoint
	signers []ssh.Signer
	// shown is the host's key, once that has been accepted.
	shown ssh.PublicKey
}

func newLogin(e Endpoint) (*login, error) {
	if e.Signer == nil || (e.HostKey == nil && e.HostAuthority == nil && e.Pin == nil) {
		return nil, errors.New("an Endpoint needs a Signer, and a HostKey or a Pin")
	}
	l := &login{Endpoint: e, signers: []ssh.Signer{e.Signer}}
	if e.Certificate == nil {
		return l, nil
	}
	certified, err := ssh.NewCertSigner(e.Certificate, e.Signer)
	l.signers = []ssh.Signer{certified, e.Signer}
	return l, err
}

func (l *login) config() *ssh.ClientConfig {
	// The library's defaults lack group16 and group exchange, which are all that some hardened hosts have.
	exchanges := ssh.SupportedAlgorithms().KeyExchanges
	exchanges = append(exchanges, ssh.InsecureKeyExchangeDH14SHA1)
	return &ssh.ClientConfig{
		Config:            ssh.Config{KeyExchanges: exchanges},
		User:              l.User,
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(l.signers...)},
		HostKeyAlgorithms: l.hostKeyAlgorithms(),
		HostKeyCallback:   func(_ string, _ net.Addr, shown ssh.PublicKey) error { return l.checkHost(shown) },
	}
}

// checkHost is called again at each re-keying, when the first key must hold.
func (l *login) checkHost(shown ssh.PublicKey) error {
	switch {
	case l.shown != nil:
		return checkHostKey(l.shown, shown)
	case l.HostKey != nil:
		l.shown = shown
		return checkHostKey(l.HostKey, shown)
	case l.HostAuthority != nil:
		l.shown = shown
		return l.checkHostCertificate(shown)
	}
	l.shown = shown
	return l.Pin(shown)
}

func checkHostKey(known, shown ssh.PublicKey) error {
	if bytes.Equal(known.Marshal(), shown.Marshal()) {
		return nil
	}
	cause := needsOperator("the host key has changed: expected %s, got %s",
		ssh.FingerprintSHA256(known), ssh.FingerprintSHA256(shown))
	return withRemedy(cause, "if the host was rebuilt, set its hostKey to the new key")
}

func (l *login) checkHostCertificate(shown ssh.PublicKey) error {
	host, _, err := net.SplitHostPort(l.Address)
	if err != nil {
		return err
	}
	names := append([]string{host}, l.HostNames...)
	problem := hostCertificateProblem(shown, l.HostAuthority, names)
	if problem == "" {
		return nil
	}
	remedy := fmt.Sprintf("sign its key with 'ssh-keygen -s CA -h -I %s -n %[1]s', and name the result as "+
		"HostCertificate in sshd_config", host)
	return withRemedy(needsOperator("the host %s", problem), remedy)
}

func hostCertificateProblem(shown, authority ssh.PublicKey, names []string) string {
	certificate, isCertificate := shown.(*ssh.Certificate)
	if !isCertificate || certificate.CertType != ssh.HostCert {
		return "shows no host certificate"
	}
	if !bytes.Equal(certificate.SignatureKey.Marshal(), authority.Marshal()) {
		return fmt.Sprintf("shows a certificate of the CA %s, not of %s",
			ssh.FingerprintSHA256(certificate.SignatureKey), ssh.FingerprintSHA256(authority))
	}
	// One without principals would do for every host.
	at := slices.IndexFunc(names, func(name string) bool { return slices.Contains(certificate.ValidPrincipals, name) })
	if at < 0 {
		return fmt.Sprintf("shows a certificate for %q, not for %s", certificate.ValidPrincipals, strings.Join(names, " or "))
	}
	if err := new(ssh.CertChecker).CheckCert(names[at], certificate); err != nil {
		return "shows a certificate that is not valid: " + strings.TrimPrefix(err.Error(), "ssh: ")
	}
	return ""
}

// hostKeyAlgorithms asks first for the type of key that is known, or a host with
// several keys would seem to have changed.
func (l *login) hostKeyAlgorithms() []string {
	rsa := []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256}
	all := []string{ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521}
	all = append(all, rsa...)
	switch {
	case l.HostKey == nil && l.HostAuthority != nil:
		// Plain keys follow only so that the failure can be explained.
		return append([]string{
			ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01, ssh.CertAlgoECDSA521v01,
			ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01,
		}, all...)
	case l.HostKey == nil:
		return all
	case l.HostKey.Type() == ssh.KeyAlgoRSA:
		return append(rsa, all...)
	}
	return append([]string{l.HostKey.Type()}, all...)
}

func (l *login) explain(err error) error {
	// A changed host key is reported without the prefix that x/crypto/ssh adds.
	if changedKey, ok := errors.AsType[remedyError](err); ok {
		return changedKey
	}
	// x/crypto/ssh has no error value for this.
	if !strings.Contains(err.Error(), "unable to authenticate") {
		return err
	}
	cause := needsOperator("%w %s for user %q", ErrKeyRefused, ssh.FingerprintSHA256(l.Signer.PublicKey()), l.User)
	return withRemedy(cause, l.remedyForRefusal(time.Now()))
}

// remedyForRefusal goes by what the client can know, since sshd gives no reason.
func (l *login) remedyForRefusal(now time.Time) string {
	remedy := "add its public key to that user's authorized_keys"
	if c := l.Certificate; c != nil {
		switch seconds := uint64(now.Unix()); {
		case seconds >= c.ValidBefore:
			return "its certificate has expired, so have the key signed again"
		case seconds < c.ValidAfter:
			return "its certificate is not valid yet, so check the clocks"
		case !slices.Contains(c.ValidPrincipals, l.User):
			remedy = fmt.Sprintf("its certificate is for %q, so log in as such a user, or list one of them in the "+
				"host's AuthorizedPrincipalsFile", c.ValidPrincipals)
		default:
			remedy = "add the CA " + ssh.FingerprintSHA256(c.SignatureKey) + " to the host's TrustedUserCAKeys"
		}
	}
	if l.Signer.PublicKey().Type() != ssh.KeyAlgoED25519 {
		return remedy
	}
	const otherType = "an ECDSA or RSA key, as from 'ssh-keygen -t ecdsa'"
	// Ed25519 is asked for first, unless another type is known.
	if l.shown != nil && !strings.HasPrefix(l.shown.Type(), ssh.KeyAlgoED25519) {
		return "an sshd in FIPS mode takes no Ed25519, and this one has shown another type, so use " + otherType +
			", or else " + remedy
	}
	return remedy + ", or if that is done and sshd takes no Ed25519, as in FIPS mode, use " + otherType
}
