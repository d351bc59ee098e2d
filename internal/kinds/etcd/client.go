package etcd

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/reconcile"
)

// Everything here reaches a member through its own host's SSH connection.

const (
	rootUser = "root"
	// etcd's client waits for ever on a dead member, so each call has a deadline.
	callTimeout = 10 * time.Second
)

// asRoot is for a client whose certificate makes it root. The pair is made once in a pass, and never leaves the daemon.
func (c *cluster) asRoot() *tls.Config {
	config := c.record.Authority.Trust()
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return c.rootPair() }
	return config
}

func (c *cluster) issueRootPair() (*tls.Certificate, error) {
	pair, err := c.record.Authority.Issue(rootUser)
	if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair([]byte(pair.Certificate), []byte(pair.Key))
	return &certificate, err
}

// dial logs in as root if it is given a password.
func (c *cluster) dial(ctx context.Context, m *member, address string, trust *tls.Config, password string) (*clientv3.Client, error) {
	config := clientv3.Config{
		Context: context.WithoutCancel(ctx), Endpoints: []string{"https://" + address}, TLS: trust, Logger: zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithContextDialer(m.host.Dial)},
	}
	if password != "" {
		config.Username, config.Password, config.DialTimeout = rootUser, password, callTimeout
	}
	return clientv3.New(config)
}

// logIn also succeeds while authentication is off. It tries each password that may be in force.
func (c *cluster) logIn(ctx context.Context, through *member) (client *clientv3.Client, err error) {
	if through.admin != nil {
		return through.admin, nil
	}
	if !c.usesPassword() {
		through.admin, err = c.dial(ctx, through, through.at(clientPort), c.asRoot(), "")
		return through.admin, err
	}
	tried := map[string]bool{"": true}
	for _, password := range []string{c.password, c.record.Password, c.record.NextPassword, c.spec.RootPassword} {
		if tried[password] {
			continue
		}
		tried[password] = true
		if client, err = c.dial(ctx, through, through.at(clientPort), c.record.Authority.Trust(), password); err == nil {
			through.admin, c.password = client, password
			return client, nil
		} else if !errors.Is(err, rpctypes.ErrAuthFailed) {
			return nil, fmt.Errorf("log in to etcd: %w", err)
		}
	}
	return nil, reconcile.NeedsOperator("etcd refuses the spec's rootPassword; put the one that it has in the spec")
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

func (c *cluster) httpClient(m *member) *http.Client {
	return hosts.HTTPClient(m.host, c.asRoot())
}

func (c *cluster) getJSON(ctx context.Context, web *http.Client, m *member, path string, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+m.at(c.httpPort())+path, nil)
	if err != nil {
		return err
	}
	response, err := web.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok && failure.Timeout() {
		return fmt.Errorf("no answer in %s; it may lack a quorum", hosts.ProbeTimeout)
	} else if ok {
		return failure.Err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 1<<16))
	return cmp.Or(err, json.Unmarshal(body, into))
}

func (c *cluster) checkHealth(ctx context.Context, m *member) error {
	return c.askHealth(ctx, c.httpClient(m), m)
}

// askHealth uses HTTP, which needs no login: without a quorum nobody can log in.
// A full quota is reported as an alarm, and does not make a member unhealthy.
func (c *cluster) askHealth(ctx context.Context, web *http.Client, m *member) error {
	var answer struct{ Health, Reason string }
	if err := c.getJSON(ctx, web, m, "/health?exclude=NOSPACE", &answer); err != nil {
		return fmt.Errorf("etcd is not healthy: %w", err)
	}
	if answer.Health != "true" {
		return fmt.Errorf("etcd is not healthy: %s", answer.Reason)
	}
	return nil
}

// examine notes a running member's health, and its versions if it tells them.
func (c *cluster) examine(ctx context.Context, m *member) {
	web, done := hosts.OneConnection(m.host, c.asRoot())
	defer done()
	m.ailment = c.askHealth(ctx, web, m)
	m.healthy = m.ailment == nil
	var versions struct{ Etcdserver, Etcdcluster string }
	if m.healthy && c.getJSON(ctx, web, m, "/version", &versions) == nil {
		m.version, m.clusterVersion = versions.Etcdserver, versions.Etcdcluster
	}
}
