// Package client calls the daemon's REST API. It names no kind, and opens no connection or file by itself.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/resource"
)

// SocketScheme begins the name of a daemon that is reached through its unix socket.
const SocketScheme = "unix://"

const callTimeout = 2 * time.Minute

// ErrUnreachable is the cause when the daemon gave no answer.
var ErrUnreachable = errors.New("cannot reach the daemon")

// Config says how to reach a daemon.
type Config struct {
	// Server is unix://PATH, or an http or https URL.
	Server string
	Token  string
	// Transport returns the way to that server. It is called once, with a name that has one of those forms.
	Transport func(server string) (http.RoundTripper, error)
	// Kinds are those that replies may hold.
	Kinds resource.Kinds
}

// Client is safe for concurrent use.
type Client struct {
	Config
	base    string
	http    *http.Client
	secrets bool
	// precondition holds the headers that IfGeneration and IfAbsent add.
	precondition http.Header
}

// Error is the daemon's refusal.
type Error struct {
	Code, Message string
	// Status is that of HTTP.
	Status int
}

func (e *Error) Error() string { return e.Message }

// HasCode reports whether err is a refusal with that code.
func HasCode(err error, code string) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Code == code
}

// HasStatus reports whether err is a refusal with that status of HTTP.
func HasStatus(err error, status int) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Status == status
}

// New returns a client, and makes no call yet.
func New(config Config) (*Client, error) {
	base, err := baseURL(config.Server)
	if err != nil {
		return nil, err
	}
	transport, err := config.Transport(config.Server)
	if err != nil {
		return nil, err
	}
	return &Client{Config: config, base: base, http: &http.Client{Transport: transport}}, nil
}

func baseURL(server string) (string, error) {
	if strings.HasPrefix(server, SocketScheme) {
		return "http://airlift", nil
	}
	parsed, err := url.Parse(server)
	valid := err == nil && parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")
	if !valid {
		return "", fmt.Errorf("the server %q is none of unix://PATH, http://HOST:PORT and https://HOST:PORT", server)
	}
	return strings.TrimRight(server, "/"), nil
}

// WithSecrets returns a client whose replies hold the secrets that it may read. Each such reading is audited.
func (c *Client) WithSecrets() *Client {
	revealing := *c
	revealing.secrets = true
	return &revealing
}

// IfGeneration returns a client whose change is refused unless the resource still has that generation.
func (c *Client) IfGeneration(generation int64) *Client {
	guarded := *c
	guarded.precondition = http.Header{"If-Match": {strconv.FormatInt(generation, 10)}}
	return &guarded
}

// IfAbsent returns a client whose change is refused if the resource exists already.
func (c *Client) IfAbsent() *Client {
	guarded := *c
	guarded.precondition = http.Header{"If-None-Match": {"*"}}
	return &guarded
}

// Call sends a request to a path below the API's prefix, and decodes the JSON reply.
func (c *Client) Call(ctx context.Context, method, path string, body, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answer, err := c.Open(ctx, method, path, body)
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

// Open is Call for a transfer of any length, and returns the reply's body. body is an io.Reader, or is sent as JSON.
func (c *Client) Open(ctx context.Context, method, path string, body any) (io.ReadCloser, error) {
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
	maps.Copy(request.Header, c.precondition)
	request.Header.Set("Content-Type", "application/json")
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%w at %s: %w; check that it runs, and --server or AIRLIFT_SERVER",
			ErrUnreachable, c.Server, errors.Unwrap(err))
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // the status is told with or without it
	var problem api.Error
	if err := json.Unmarshal(text, &problem); err != nil || problem.Code == "" {
		return nil, fmt.Errorf("%s answers %s: %.200s", c.Server, response.Status, bytes.TrimSpace(text))
	}
	return nil, &Error{Code: problem.Code, Message: problem.Message, Status: response.StatusCode}
}
