package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/kinds/etcd/plan"
	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/resource"
)

const (
	rootUser = "root"
	// etcd's client waits for ever on a dead member, so each call has a deadline.
	callTimeout = 10 * time.Second
)

// anonymously is for a client that shows no certificate.
func (c *cluster) anonymously() *tls.Config { return pki.Trust(c.record.Get().daemonTrusts()) }

// asRoot is for a client whose certificate makes it root. The pair is made once in a pass, and never leaves the daemon.
func (c *cluster) asRoot() *tls.Config {
	config := c.anonymously()
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return c.rootPair() }
	return config
}

func (c *cluster) issueRootPair() (*tls.Certificate, error) {
	pair, err := c.record.Get().Authority.Issue(rootUser)
	if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair([]byte(pair.Certificate), []byte(pair.Key))
	return &certificate, err
}

// endpoint reaches the member through its own host.
func (m *member) endpoint(port int, config *tls.Config) Endpoint {
	return Endpoint{Via: m.Conn(), Address: m.at(port), TLS: config}
}

func (c *cluster) checkHealth(ctx context.Context, m *member) error {
	return c.dialer.Health(ctx, m.endpoint(c.httpPort(), c.asRoot()))
}

// logIn also succeeds while authentication is off.
func (c *cluster) logIn(ctx context.Context, m *member) (client Client, err error) {
	switch {
	case m.admin != nil:
		return m.admin, nil
	case c.usesPassword():
		client, err = c.tryPasswords(ctx, m)
	default:
		client, err = c.dialer.Dial(ctx, m.endpoint(clientPort(), c.asRoot()), "")
	}
	if err != nil {
		return nil, err
	}
	m.admin = client
	return client, nil
}

// rootLogin lets a job log in by itself, through any connection to the member's host. Call it after logIn.
func (c *cluster) rootLogin(m *member) func(context.Context, hosts.Host) (Client, error) {
	dialer := c.dialer
	address := m.at(clientPort())
	config := c.anonymously()
	password := c.password
	if !c.usesPassword() {
		// The pair is made now, from the record, which the job must not read.
		pair, err := c.rootPair()
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair, err }
	}
	return func(ctx context.Context, via hosts.Host) (Client, error) {
		return dialer.Dial(ctx, Endpoint{Via: via, Address: address, TLS: config}, password)
	}
}

// tryPasswords tries each that may be in force, and notes the one that etcd takes.
func (c *cluster) tryPasswords(ctx context.Context, m *member) (Client, error) {
	kept := c.record.Get()
	tried := map[string]bool{"": true}
	for _, password := range []string{c.password, kept.Password, kept.NextPassword, c.spec.RootPassword} {
		if tried[password] {
			continue
		}
		tried[password] = true
		endpoint := m.endpoint(clientPort(), c.anonymously())
		endpoint.Token = c.tokenOf(m, password)
		client, err := c.dialer.Dial(ctx, endpoint, password)
		if err == nil {
			// Members log in at once only when the password is known, and none of them may then write it.
			if password != c.password {
				c.password = password
			}
			return client, nil
		}
		if !errors.Is(err, rpctypes.ErrAuthFailed) {
			return nil, fmt.Errorf("log in to etcd: %w", err)
		}
	}
	return nil, condition.New(plan.PasswordRefused, "etcd refuses the spec's rootPassword").
		WithRemedy("put the one that it has in the spec").NeedsOperator()
}

// login is root's token at one process of etcd. Another process may have restored data, and would then wait for the
// raft index that the token names.
type login struct {
	run, password string
	token         atomic.Pointer[string]
}

func (c *cluster) tokenOf(m *member, password string) *atomic.Pointer[string] {
	stored, _ := c.memory.logins.Load(m.key)
	kept, _ := stored.(*login)
	if kept == nil || kept.run != m.runID() || kept.password != password {
		kept = &login{run: m.runID(), password: password}
		c.memory.logins.Store(m.key, kept)
	}
	return &kept.token
}

func (c *cluster) logOut() {
	for _, m := range c.members {
		m.logOut()
	}
}

func (m *member) logOut() {
	if m.admin != nil {
		_ = m.admin.Close()
		m.admin = nil
	}
}

// enableAuth can be repeated from any point at which it was cut short.
func (c *cluster) enableAuth(ctx context.Context, m *member) error {
	defer c.logOut()
	client, err := c.logIn(ctx, m)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return client.EnableAuth(ctx, c.password)
}

// setPassword first records both passwords, since after a kill either may be the one in force.
func (c *cluster) setPassword(ctx context.Context, m *member) error {
	client, err := c.logIn(ctx, m)
	if err != nil {
		return err
	}
	err = c.record.Set(func(r *record) {
		r.Password = c.password
		r.NextPassword = c.spec.RootPassword
	})
	if err != nil {
		return err
	}
	defer c.logOut()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := client.SetRootPassword(ctx, c.spec.RootPassword); err != nil {
		return err
	}
	c.password = c.spec.RootPassword
	return nil
}

// openClientPort lets clients in only after this very member has turned away one without a login.
func (c *cluster) openClientPort(ctx context.Context, m *member) error {
	refuses, err := c.refusesAnonymous(ctx, m)
	if err != nil {
		return err
	}
	if !refuses {
		return errors.New("etcd still serves clients without a login")
	}
	if err := m.Do(ctx, c.script("open", nil)); err != nil {
		return err
	}
	m.Report(resource.EventDone, "serving clients")
	return nil
}

func (c *cluster) refusesAnonymous(ctx context.Context, m *member) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if !c.usesPassword() {
		return c.dialer.RequiresCertificate(ctx, m.endpoint(c.httpPort(), c.anonymously()))
	}
	anonymous, err := c.dialer.Dial(ctx, m.endpoint(clientPort(), c.anonymously()), "")
	if err != nil {
		return false, err
	}
	defer anonymous.Close()
	_, err = anonymous.Revision(ctx)
	if errors.Is(err, rpctypes.ErrUserEmpty) {
		return true, nil
	}
	return false, err
}
