package etcd

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net/http"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/resource"
)

// secure can be repeated from any point at which it was cut short.
func (c *cluster) secure(ctx context.Context, m *member) error {
	client, err := c.logIn(ctx, m)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return demandLogin(ctx, client, c.password)
}

func demandLogin(ctx context.Context, client *clientv3.Client, password string) (err error) {
	if _, err = client.UserAdd(ctx, rootUser, password); errors.Is(err, rpctypes.ErrUserAlreadyExist) {
		err = remakeRoot(ctx, client, password)
	}
	if err != nil {
		return err
	}
	if _, err := client.RoleAdd(ctx, rootUser); err != nil && !errors.Is(err, rpctypes.ErrRoleAlreadyExist) {
		return err
	}
	if _, err := client.UserGrantRole(ctx, rootUser, rootUser); err != nil {
		return err
	}
	_, err = client.AuthEnable(ctx)
	return err
}

// remakeRoot also serves for a root that was made without a password, which etcd would never let have one.
// Authentication is off meanwhile, so this is only for an etcd that has it off already or is off stage.
func remakeRoot(ctx context.Context, client *clientv3.Client, password string) error {
	if _, err := client.AuthDisable(ctx); err != nil {
		return err
	}
	if _, err := client.UserDelete(ctx, rootUser); err != nil {
		return err
	}
	_, err := client.UserAdd(ctx, rootUser, password)
	return err
}

// open lets clients in only after this very member has turned away one without a login.
func (c *cluster) open(ctx context.Context, m *member) error {
	if err := c.turnsAwayStrangers(ctx, m); err != nil {
		return err
	}
	if err := c.exec(ctx, m, openScript); err != nil {
		return err
	}
	c.report(m, resource.EventDone, "serving clients")
	return nil
}

func (c *cluster) turnsAwayStrangers(ctx context.Context, m *member) error {
	served := errors.New("etcd still serves clients without a login")
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if !c.usesPassword() {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+m.at(c.httpPort())+"/version", nil)
		if err != nil {
			return err
		}
		trust, asked := c.record.Authority.Trust(), false
		trust.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			asked = true
			return &tls.Certificate{}, nil
		}
		response, err := hosts.HTTPClient(m.host, trust).Do(request)
		if err == nil {
			return errors.Join(served, response.Body.Close())
		}
		if asked {
			return nil
		}
		return err
	}
	anonymous, err := c.dial(ctx, m, m.at(clientPort), c.record.Authority.Trust(), "")
	if err != nil {
		return err
	}
	defer anonymous.Close()
	if _, err = anonymous.Get(ctx, "airlift"); errors.Is(err, rpctypes.ErrUserEmpty) {
		return nil
	}
	return cmp.Or(err, served)
}
