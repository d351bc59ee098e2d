package etcd

import (
	"context"
	"errors"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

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
	if _, err = client.UserAdd(ctx, rootUser, c.spec.RootPassword); errors.Is(err, rpctypes.ErrUserAlreadyExist) {
		_, err = client.UserChangePassword(ctx, rootUser, c.spec.RootPassword)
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

// open lets clients in only after this very member has turned away one without a login.
func (c *cluster) open(ctx context.Context, m *member) error {
	anonymous, err := c.connect(ctx, m, "", "")
	if err != nil {
		return err
	}
	defer anonymous.Close()
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if _, err := anonymous.Get(call, "airlift"); err == nil {
		return errors.New("etcd still serves clients without a login")
	} else if !errors.Is(err, rpctypes.ErrUserEmpty) {
		return err
	}
	if err := c.exec(ctx, m, openScript); err != nil {
		return err
	}
	c.report(m, resource.EventDone, "serving clients")
	return nil
}
