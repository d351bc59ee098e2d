package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"

	"airlift.example/airlift/internal/client"
)

const (
	// startGrace allows for a daemon that was started just now, and is still verifying its bundle.
	startGrace   = 3 * time.Second
	dialInterval = 25 * time.Millisecond
)

// newTransport trusts AIRLIFT_CA_FILE, if that is set, in place of the system's authorities.
func newTransport(server string) (http.RoundTripper, error) {
	if path, ok := strings.CutPrefix(server, client.SocketScheme); ok {
		dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return dialSocket(ctx, path) }
		return &http.Transport{DialContext: dial}, nil
	}
	caFile := os.Getenv("AIRLIFT_CA_FILE")
	if caFile == "" {
		return &http.Transport{}, nil
	}
	text, err := os.ReadFile(caFile)
	if err != nil {
		return nil, err
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate", caFile)
	}
	return &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authorities, MinVersion: tls.VersionTLS12}}, nil
}

func dialSocket(ctx context.Context, path string) (net.Conn, error) {
	deadline := time.Now().Add(startGrace)
	for {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
		absent := errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ECONNREFUSED)
		if !absent || time.Now().After(deadline) {
			return conn, err
		}
		time.Sleep(dialInterval)
	}
}
