package daemon

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"airlift.example/airlift/internal/api"
)

const (
	maxSocketPath = 107
	// maxHeaderBytes bounds what a connection holds before it has shown a token. A query counts too.
	maxHeaderBytes = 128 << 10
	drainTimeout   = 5 * time.Second
)

type listener struct {
	net.Listener
	url string
	// browserURL is url with a host that a browser can use. It is empty for the socket.
	browserURL string
	handler    http.Handler
}

type listeners []listener

func listen(ctx context.Context, config Config, localHandler, remoteHandler http.Handler) (listeners, error) {
	local, err := listenUnix(ctx, config.StateDir)
	if err != nil {
		return nil, err
	}
	all := listeners{{Listener: local, url: "unix://" + local.Addr().String(), handler: localHandler}}
	if config.Listen == "" {
		return all, nil
	}
	remote, err := listenTCP(ctx, config)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("--listen %s: %w", config.Listen, err), all.close())
	}
	remote.handler = remoteHandler
	return append(all, remote), nil
}

func (all listeners) browserURL() string { return all[len(all)-1].browserURL }

func listenUnix(ctx context.Context, stateDir string) (net.Listener, error) {
	path := filepath.Join(stateDir, api.SocketName)
	if len(path) > maxSocketPath {
		return nil, fmt.Errorf(
			"%s is longer than the %d bytes that a socket's path may have; choose a shorter --state-dir",
			path,
			maxSocketPath,
		)
	}
	// The store's lock is held, so a socket that is there is a dead daemon's.
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	// The mode is set before the file exists, which leaves no moment to slip in.
	config := net.ListenConfig{Control: func(_, _ string, socket syscall.RawConn) error {
		var err error
		controlErr := socket.Control(func(fd uintptr) { err = syscall.Fchmod(int(fd), 0o600) })
		return errors.Join(controlErr, err)
	}}
	return config.Listen(ctx, "unix", path)
}

func listenTCP(ctx context.Context, config Config) (listener, error) {
	address, err := net.ResolveTCPAddr("tcp", config.Listen)
	if err != nil {
		return listener{}, err
	}
	if config.TLSCert == "" {
		return listenPlain(ctx, address)
	}
	certificate, err := tls.LoadX509KeyPair(config.TLSCert, config.TLSKey)
	if err != nil {
		return listener{}, err
	}
	settings := &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	l, err := tls.Listen("tcp", address.String(), settings)
	if err != nil {
		return listener{}, err
	}
	host, port, _ := net.SplitHostPort(l.Addr().String())
	browserURL := "https://" + net.JoinHostPort(certifiedHost(certificate.Leaf, host), port)
	return listener{Listener: l, url: "https://" + l.Addr().String(), browserURL: browserURL}, nil
}

func listenPlain(ctx context.Context, address *net.TCPAddr) (listener, error) {
	if !address.IP.IsLoopback() {
		return listener{}, errors.New(
			"tokens and secrets would cross the network in the clear; give --tls-cert and --tls-key, or listen on loopback",
		)
	}
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", address.String())
	if err != nil {
		return listener{}, err
	}
	url := "http://" + l.Addr().String()
	return listener{Listener: l, url: url, browserURL: url}, nil
}

// certifiedHost returns a host for which a browser would accept the certificate, if possible the one that is bound.
func certifiedHost(certificate *x509.Certificate, bound string) string {
	if certificate.VerifyHostname(bound) == nil {
		return bound
	}
	for _, name := range certificate.DNSNames {
		if !strings.HasPrefix(name, "*") {
			return name
		}
	}
	if len(certificate.IPAddresses) > 0 {
		return certificate.IPAddresses[0].String()
	}
	return bound
}

func (all listeners) close() error {
	var err error
	for _, l := range all {
		err = errors.Join(err, l.Close())
	}
	return err
}

func (all listeners) serve(ctx context.Context, log *slog.Logger) error {
	servers, ctx := errgroup.WithContext(ctx)
	for _, l := range all {
		s := &http.Server{
			Handler:           l.handler,
			BaseContext:       func(net.Listener) context.Context { return ctx }, // it ends the streams of events
			MaxHeaderBytes:    maxHeaderBytes,
			ReadHeaderTimeout: 10 * time.Second,
			ReadTimeout:       time.Minute,
			IdleTimeout:       2 * time.Minute,
			ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		}
		log.Info("serving", "url", l.url)
		servers.Go(func() error {
			if err := s.Serve(l); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		})
		servers.Go(func() error {
			<-ctx.Done()
			drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
			defer cancel()
			if s.Shutdown(drain) != nil {
				return s.Close()
			}
			return nil
		})
	}
	return servers.Wait()
}
