package etcd

import (
	"context"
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

	"airlift.example/airlift/internal/machine"
	"airlift.example/airlift/internal/reconcile"
)

// Everything here reaches a member through its own host's SSH connection.

const (
	rootUser = "root"
	// etcd's client waits for ever on a dead member, so each call has a deadline.
	callTimeout = 10 * time.Second
)

func (c *cluster) connect(ctx context.Context, m *member, user, password string) (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{
		Context:     ctx,
		Endpoints:   []string{"https://" + m.at(clientPort)},
		TLS:         c.record.Authority.Trust(),
		Username:    user,
		Password:    password,
		DialTimeout: callTimeout,
		Logger:      zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithContextDialer(m.host.Dial)},
	})
}

// logIn also succeeds while authentication is off.
func (c *cluster) logIn(ctx context.Context, through *member) (*clientv3.Client, error) {
	if through.admin != nil {
		return through.admin, nil
	}
	client, err := c.connect(ctx, through, rootUser, c.spec.RootPassword)
	if errors.Is(err, rpctypes.ErrAuthFailed) {
		return nil, reconcile.NeedsOperator("etcd refuses the spec's rootPassword; set it back with `etcdctl user passwd root`")
	}
	if err != nil {
		return nil, fmt.Errorf("log in to etcd: %w", err)
	}
	through.admin = client
	return client, nil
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
	return machine.HTTPClient(m.host, c.record.Authority.Trust())
}

func (c *cluster) getJSON(ctx context.Context, m *member, path string, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+m.at(c.httpPort())+path, nil)
	if err != nil {
		return err
	}
	response, err := c.httpClient(m).Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok && failure.Timeout() {
		return fmt.Errorf("no answer in %s; it may lack a quorum", machine.ProbeTimeout)
	} else if ok {
		return failure.Err
	}
	defer response.Body.Close()
	return json.NewDecoder(io.LimitReader(response.Body, 1<<16)).Decode(into)
}

// checkHealth uses HTTP, which needs no login: without a quorum nobody can log in.
// A full quota is reported as an alarm, and does not make a member unhealthy.
func (c *cluster) checkHealth(ctx context.Context, m *member) error {
	var answer struct{ Health, Reason string }
	if err := c.getJSON(ctx, m, "/health?exclude=NOSPACE", &answer); err != nil {
		return fmt.Errorf("etcd is not healthy: %w", err)
	}
	if answer.Health != "true" {
		return fmt.Errorf("etcd is not healthy: %s", answer.Reason)
	}
	return nil
}

// runningVersion is empty if the member does not tell.
func (c *cluster) runningVersion(ctx context.Context, m *member) string {
	var answer struct{ Etcdserver string }
	if c.getJSON(ctx, m, "/version", &answer) != nil {
		return ""
	}
	return answer.Etcdserver
}
