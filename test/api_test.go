package test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"
	"github.com/stretchr/testify/require"
)

// The tests see the API as any client does, so they declare for themselves the fields that they read.
// encoding/json matches names whatever their case.

const apiPrefix = "/api/v1"

// The states of a resource or a request.
const (
	reconciled        = "Reconciled"
	reconciling       = "Reconciling"
	unableToReconcile = "UnableToReconcile"
)

// object is a resource of any kind.
type object struct {
	Metadata struct {
		ID, Name   string
		Generation int
	}
	Spec struct {
		RootPassword, EtcdVersion, VMOfferID string
	}
	Status objectStatus
	// text is all that the daemon sent, so that a comparison of two objects misses no field.
	text string
}

type objectStatus struct {
	State, Message     string
	Paused, Drained    bool
	Conditions         []struct{ Severity, Reason, Host, Message, Remedy string }
	PendingSteps       []string
	ObservedGeneration int
	LastChangeRequest  struct{ State string }

	// Of an Etcd and an OpenVpn.
	CACert                                  string
	Addons, NodeExporterEndpoints, Warnings []string

	// Of an Etcd.
	HTTPPort        int
	FormerCATrusted bool
	Instances       []instanceStatus
	Transfer        *struct {
		Step, Machine     string
		Bytes, TotalBytes int64
	}

	// Of an OpenVpn and its users.
	Machine                            string
	Serving, Connected                 bool
	ConnectedUsers                     int
	Config, TunnelIPv4, Access, Source string
	LastSeen                           time.Time
	UnresolvedDomains                  []string

	// Of a Machine.
	ClaimedBy, HostKey string

	// Of a FloatingIp.
	PublicIPv4 string
}

type instanceStatus struct {
	ID, Machine, Role, Health, Version string
	PrivateIPv4, PublicIPv4            string
	CertificateExpiresAt, ObservedAt   time.Time
	DBSizeBytes, FreeBytes             int64
	SetAside                           []struct{ Name string }
}

type event struct {
	Sequence                                      int64
	Time                                          time.Time
	ResourceID, Host, Type, Step, Message, Output string
}

type eventPage struct {
	Events []event
	Cursor int64
}

// key is the id in the form in which other resources refer to it.
func (o *object) key() string { return strings.ToLower(o.Metadata.ID) }

func newID() string { return strings.ToLower(ulid.Make().String()) }

func (s *site) socket() string { return s.stateDir() + "/airlift.sock" }

// request calls the daemon at its socket, and returns the body of a successful reply.
func (s *site) request(method, path, body string) (string, error) {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", s.socket())
	}
	web := http.Client{Timeout: patience, Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
	request, err := http.NewRequestWithContext(s.ctx, method, "http://airlift"+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	response, err := web.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, text)
	}
	return string(text), err
}

// ask gets a path at the daemon's socket.
func (s *site) ask(t require.TestingT, path string) string {
	text, err := s.request(http.MethodGet, path, "")
	require.NoError(t, err)
	return text
}

// get returns a resource with its secrets. It is cheap enough to poll.
func (s *site) get(t require.TestingT, kind, name string) *object {
	var page struct{ Resources []json.RawMessage }
	path := apiPrefix + "/" + kind + "/get-by-labels?secrets=true&name=" + url.QueryEscape(name)
	require.NoError(t, json.Unmarshal([]byte(s.ask(t, path)), &page))
	require.Len(t, page.Resources, 1, "%s %q", kind, name)
	found := &object{text: string(page.Resources[0])}
	require.NoError(t, json.Unmarshal([]byte(found.text), found))
	if found.Spec.RootPassword != "" {
		s.passwords.Store(found.Spec.RootPassword, true)
	}
	return found
}

func (s *site) eventPage(t require.TestingT, query string) (page eventPage) {
	require.NoError(t, json.Unmarshal([]byte(s.ask(t, apiPrefix+"/events?"+query)), &page))
	return page
}

// events returns those of one resource, or of all if the id is empty.
func (s *site) events(t require.TestingT, resourceID string) []event {
	return s.eventPage(t, "after=0&resourceId="+resourceID).Events
}
