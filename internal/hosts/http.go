package hosts

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"
)

// ProbeTimeout bounds one request of HTTPClient.
const ProbeTimeout = 5 * time.Second

// HTTPClient asks from the host itself, on a new connection each time: an open one would hide a bad certificate.
func HTTPClient(host Host, trust *tls.Config) *http.Client {
	// A probe has no secret to guard, and a post-quantum key share would be most of its bytes.
	trust = trust.Clone()
	trust.CurvePreferences = []tls.CurveID{tls.X25519, tls.CurveP256}
	return &http.Client{Timeout: ProbeTimeout, Transport: &http.Transport{
		// net/http lets a dial and a handshake outlive their request, and each would hold an SSH channel.
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, ProbeTimeout)
			defer cancel()
			return host.Dial(ctx, address)
		},
		TLSHandshakeTimeout: ProbeTimeout,
		TLSClientConfig:     trust,
		DisableKeepAlives:   true,
	}}
}

// OneConnection is HTTPClient for requests in a row, which share a connection until done is called.
func OneConnection(host Host, trust *tls.Config) (client *http.Client, done func()) {
	client = HTTPClient(host, trust)
	client.Transport.(*http.Transport).DisableKeepAlives = false
	return client, client.CloseIdleConnections
}
