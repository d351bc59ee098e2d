package daemon_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/daemon"
	"airlift.example/airlift/internal/hosting/protocol"
	"airlift.example/airlift/internal/resource"
)

func TestDaemonRunsInProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failCommits atomic.Bool
		d, err := daemon.New(t.Context(), daemon.Config{
			StateDir: t.TempDir(), Bundle: &bundle.Bundle{}, Log: slog.New(slog.DiscardHandler),
			Resync: time.Minute, Lease: time.Minute, Retention: time.Hour, Workers: 1,
			RunHostingCommand: func(context.Context, protocol.Request) (protocol.Reply, error) {
				return protocol.Reply{PublicIPv4: "203.0.113.10"}, nil
			},
			InterceptCommit: func(_ context.Context, commit func() error) error {
				if failCommits.Load() {
					return errors.New("the commit was lost")
				}
				return commit()
			},
		})
		require.NoError(t, err)
		call := func(method, path, body string) string {
			reply := httptest.NewRecorder()
			request := httptest.NewRequestWithContext(t.Context(), method, api.Prefix+path, strings.NewReader(body))
			d.Handler().ServeHTTP(reply, request)
			synctest.Wait()
			return reply.Body.String()
		}
		id := resource.NewID()
		address := `{"metadata": {"id": "` + id + `", "name": "a"}}`

		failCommits.Store(true)
		assert.Contains(t, call("PUT", "/floating-ip", address), "the commit was lost")
		assert.Contains(t, call("GET", "/floating-ip/"+id, ""), api.CodeNotFound)
		failCommits.Store(false)
		call("PUT", "/floating-ip", address)
		assert.NotContains(t, call("GET", "/floating-ip/"+id, ""), "203.0.113.10", "nothing is done before Work")

		ctx, stop := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() { ended <- d.Work(ctx) }()
		time.Sleep(time.Minute)
		assert.Contains(t, call("GET", "/floating-ip/"+id, ""), `"publicIpV4":"203.0.113.10"`)
		stop()
		require.NoError(t, <-ended)
		require.NoError(t, d.Close())
	})
}
