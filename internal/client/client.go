// Package client calls the daemon's REST API.
package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"syscall"
	"time"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
)

const (
	startGrace  = 3 * time.Second
	callTimeout = 2 * time.Minute
)

// ErrUnreachable is the cause when the daemon gave no answer.
var ErrUnreachable = errors.New("cannot reach the daemon")

// Config says how to reach a daemon.
type Config struct {
	// Server is unix://PATH, or an http or https URL.
	Server string
	Token  string
	// CAFile, if set, is trusted in place of the system's authorities.
	CAFile string
	// Kinds are those that replies may hold.
	Kinds resource.Kinds
}

// Client is safe for concurrent use.
type Client struct {
	Config
	base    string
	http    *http.Client
	secrets bool
}

// Error is the daemon's refusal.
type Error struct{ Code, Message string }

func (e *Error) Error() string { return e.Message }

// HasCode reports whether err is a refusal with that code.
func HasCode(err error, code string) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Code == code
}

// New returns a client, and makes no call yet.
func New(config Config) (*Client, error) {
	transport := &http.Transport{}
	c := &Client{Config: config, base: strings.TrimRight(config.Server, "/"), http: &http.Client{Transport: transport}}
	if path, ok := strings.CutPrefix(config.Server, "unix://"); ok {
		c.base = "http://airlift"
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return dialSocket(ctx, path) }
		return c, nil
	}
	server, err := url.Parse(config.Server)
	if err != nil || server.Host == "" || (server.Scheme != "http" && server.Scheme != "https") {
		return nil, fmt.Errorf("the server %q is none of unix://PATH, http://HOST:PORT and https://HOST:PORT", config.Server)
	}
	if config.CAFile != "" {
		text, err := os.ReadFile(config.CAFile)
		if err != nil {
			return nil, err
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("%s holds no PEM certificate", config.CAFile)
		}
	}
	return c, nil
}

// dialSocket allows a moment for a daemon that was started just now, and is still verifying its bundle.
func dialSocket(ctx context.Context, path string) (net.Conn, error) {
	for deadline := time.Now().Add(startGrace); ; time.Sleep(25 * time.Millisecond) {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
		if absent := errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ECONNREFUSED); !absent || time.Now().After(deadline) {
			return conn, err
		}
	}
}

// WithSecrets returns a client whose replies hold the secrets that it may read. Each such reading is audited.
func (c *Client) WithSecrets() *Client {
	bolder := *c
	bolder.secrets = true
	return &bolder
}

func (c *Client) call(ctx context.Context, method, path string, body, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answer, err := c.open(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer answer.Close()
	text, err := io.ReadAll(answer)
	if err != nil {
		return fmt.Errorf("%w at %s: %w", ErrUnreachable, c.Server, err)
	}
	return json.Unmarshal(text, reply)
}

// open returns the body of a successful reply. body is an io.Reader, or is sent as JSON.
func (c *Client) open(ctx context.Context, method, path string, body any) (io.ReadCloser, error) {
	input, raw := body.(io.Reader)
	if body != nil && !raw {
		text, err := json.Marshal(body)
		if err != nil {
			return nil, err
		}
		input = bytes.NewReader(text)
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base+api.Prefix+path, input)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%w at %s: %w; check that it runs, and --server or AIRLIFT_SERVER", ErrUnreachable, c.Server, errors.Unwrap(err))
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // the status is told with or without it
	var problem api.Error
	if json.Unmarshal(text, &problem) != nil || problem.Code == "" {
		return nil, fmt.Errorf("%s answers %s: %.200s", c.Server, response.Status, bytes.TrimSpace(text))
	}
	return nil, &Error{problem.Code, problem.Message}
}
