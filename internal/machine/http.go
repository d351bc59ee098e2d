package machine

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"

	"airlift.example/airlift/agent"
)

// ProbeTimeout bounds one request of HTTPClient.
const ProbeTimeout = 5 * time.Second

// HTTPClient asks from the host itself, on a new connection each time: an open one would hide a bad certificate.
func HTTPClient(host *agent.Host, trust *tls.Config) *http.Client {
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
