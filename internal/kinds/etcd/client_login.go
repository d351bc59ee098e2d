package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"sync/atomic"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"airlift.example/airlift/internal/hosts"
)

// Dial implements Dialer.
func (NetworkDialer) Dial(ctx context.Context, e Endpoint, password string) (Client, error) {
	config := clientv3.Config{
		Context:     context.WithoutCancel(ctx),
		Endpoints:   []string{"https://" + e.Address},
		TLS:         e.TLS,
		Logger:      zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithContextDialer(e.Via.Dial)},
	}
	if password != "" && e.Token != nil {
		config.DialOptions = append(config.DialOptions, grpc.WithChainUnaryInterceptor(keepToken(e.Token)))
		if token := e.Token.Load(); token != nil && *token != "" {
			if client, err := resumeLogin(ctx, config, *token, password); err == nil {
				return client, nil
			}
			e.Token.Store(nil)
		}
	}
	if password != "" {
		config.Username = rootUser
		config.Password = password
		config.DialTimeout = callTimeout
	}
	client, err := clientv3.New(config)
	if err != nil {
		return nil, err
	}
	return networkClient{client}, nil
}

// resumeLogin proves the password as well as a login does, since etcd ends a user's tokens when the password changes.
func resumeLogin(ctx context.Context, config clientv3.Config, token, password string) (Client, error) {
	config.Token = token
	// A post-quantum key share would be a tenth of a resync's bytes. This connection is inside SSH, and mostly carries
	// no secret but a token that expires.
	config.TLS = config.TLS.Clone()
	config.TLS.CurvePreferences = []tls.CurveID{tls.X25519, tls.CurveP256}
	client, err := clientv3.New(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, hosts.ProbeTimeout)
	defer cancel()
	resumed := networkClient{client}
	if _, err := resumed.Revision(ctx); err != nil {
		return nil, errors.Join(err, client.Close())
	}
	// The client now logs in by itself if the token expires during a long pass.
	client.Token = ""
	client.Username = rootUser
	client.Password = password
	return resumed, nil
}

func keepToken(kept *atomic.Pointer[string]) grpc.UnaryClientInterceptor {
	return func(
		ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker,
		options ...grpc.CallOption,
	) error {
		err := invoke(ctx, method, request, reply, conn, options...)
		if answer, isLogin := reply.(*etcdserverpb.AuthenticateResponse); isLogin {
			kept.Store(new(answer.GetToken()))
		}
		return err
	}
}
