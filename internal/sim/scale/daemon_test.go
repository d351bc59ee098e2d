package scale

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/daemon"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

const patience = 30 * time.Minute

type object = map[string]any

// running is a daemon in this process.
type running struct {
	*daemon.Daemon
	stop func()
}

func start(b *testing.B, config daemon.Config) running {
	ctx, cancel := context.WithCancel(b.Context())
	config.Log = slog.New(slog.DiscardHandler)
	d, err := daemon.New(ctx, config)
	require.NoError(b, err)
	var working sync.WaitGroup
	working.Go(func() { assert.NoError(b, d.Work(ctx)) })
	stop := sync.OnceFunc(func() {
		cancel()
		working.Wait()
		assert.NoError(b, d.Close())
	})
	b.Cleanup(stop)
	return running{d, stop}
}

func (d running) call(b *testing.B, method, path string, body []byte) []byte {
	recorder := httptest.NewRecorder()
	d.Handler().ServeHTTP(recorder, httptest.NewRequestWithContext(b.Context(), method, path, bytes.NewReader(body)))
	require.Equal(b, http.StatusOK, recorder.Code, recorder.Body.String())
	return recorder.Body.Bytes()
}

func (d running) apply(b *testing.B, resources ...object) {
	d.call(b, http.MethodPost, api.Prefix+"/apply", manifest(b, resources))
}

func manifest(b *testing.B, resources []object) []byte {
	body, err := json.Marshal(object{"resources": resources})
	require.NoError(b, err)
	return body
}

func described(kind, name string, spec object) object {
	return object{"apiVersion": resource.APIVersion, "kind": kind, "metadata": object{"name": name}, "spec": spec}
}

func (d running) applyVpcAndKey(b *testing.B) {
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(b, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	require.NoError(b, err)
	d.apply(b, described("Vpc", "site", object{"ipv4Cidr": "10.20.0.0/16"}),
		described("SshPrivateKey", "ops", object{"privateKey": string(pem.EncodeToMemory(block))}))
	d.awaitReconciled(b)
}

// awaitReconciled waits for all resources.
func (d running) awaitReconciled(b *testing.B) {
	require.Eventually(b, func() bool {
		unsettled, err := store.Fetch(b.Context(), d.Store(), func(tx *store.Tx) ([]store.Match, error) {
			return tx.Search(store.Query{LeastConcern: resource.Working})
		})
		return err == nil && len(unsettled) == 0
	}, patience, 200*time.Millisecond)
}

// passes counts those of all kinds.
func (d running) passes(b *testing.B) (count float64) {
	for line := range strings.Lines(string(d.call(b, http.MethodGet, "/metrics", nil))) {
		if strings.HasPrefix(line, "airlift_reconcile_duration_seconds_count") {
			value, err := strconv.ParseFloat(strings.Fields(line)[1], 64)
			require.NoError(b, err)
			count += value
		}
	}
	return count
}

// processorTime is that of this process, with the simulated hosts and without PostgreSQL.
func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
