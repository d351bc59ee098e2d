package test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"airlift.example/airlift/internal/lab"
)

const (
	attemptTimeout = 250 * time.Millisecond
	callInterval   = 50 * time.Millisecond
)

// etcdClient connects from a place to whichever of the addresses answer. Without a password it is anonymous.
func etcdClient(t testing.TB, from lab.Place, caCert, password string, addresses ...string) *clientv3.Client {
	t.Helper()
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM([]byte(caCert)))
	config := clientv3.Config{
		TLS: &tls.Config{RootCAs: roots}, DialTimeout: patience, Logger: zap.NewNop(),
		DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: time.Second,
		DialOptions: []grpc.DialOption{
			grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
				return from.Dial(ctx, "tcp", address)
			}),
			grpc.WithChainUnaryInterceptor(patientLogin),
			grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: attemptTimeout, Multiplier: 1,
				MaxDelay: attemptTimeout}, MinConnectTimeout: 5 * time.Second}),
		},
	}
	if password != "" {
		config.Username = "root"
		config.Password = password
	}
	for _, address := range addresses {
		config.Endpoints = append(config.Endpoints, "https://"+address+":2379")
	}
	client, err := clientv3.New(config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// patientLogin lets a login outlast the call that needed it. On a busy machine bcrypt takes
// longer than an attempt, and clients that gave up each time would never get a new token.
func patientLogin(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn,
	invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if method == "/etcdserverpb.Auth/Authenticate" {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
	}
	return invoke(ctx, method, request, reply, conn, options...)
}

func rootClient(t testing.TB, from lab.Place, cluster *object, addresses ...string) *clientv3.Client {
	t.Helper()
	return etcdClient(t, from, cluster.Status.CACert, cluster.Spec.RootPassword, addresses...)
}

// access is a read of a register, or a write if it has a value.
type access struct{ key, value string }

// traffic is clients that use a cluster all the while, with short timeouts, and remember what they were told.
type traffic struct {
	*clientv3.Client
	// prefix keeps its keys apart from those of earlier traffic.
	prefix  string
	began   time.Time
	stop    context.CancelFunc
	clients sync.WaitGroup

	mu           sync.Mutex
	history      []porcupine.Operation
	acknowledged []string
	longestPause time.Duration
	lastFailure  error
}

func (s *site) startTraffic(t testing.TB, hosts []*lab.Host) *traffic {
	t.Helper()
	var addresses []string
	for _, host := range hosts {
		addresses = append(addresses, host.IP())
	}
	ctx, stop := context.WithCancel(s.ctx)
	tr := &traffic{Client: rootClient(t, s.Router(""), s.get(t, "etcd", "kv"), addresses...), prefix: newID(),
		began: time.Now(), stop: stop}
	t.Cleanup(tr.end)
	every := func(call func(ctx context.Context, n int)) {
		tr.clients.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
				call(attempt, n)
				cancel()
				<-time.After(callInterval)
			}
		})
	}
	last := time.Now()
	every(func(ctx context.Context, n int) { tr.append(ctx, fmt.Sprint(tr.prefix, "/ledger/", n), &last) })
	for client := range 3 {
		every(func(ctx context.Context, n int) { tr.use(ctx, client, n) })
	}
	return tr
}

func (tr *traffic) append(ctx context.Context, key string, last *time.Time) {
	_, err := tr.Put(ctx, key, "")
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.longestPause = max(tr.longestPause, time.Since(*last))
	if err == nil {
		tr.acknowledged = append(tr.acknowledged, key)
		*last = time.Now()
	} else {
		tr.lastFailure = err
	}
}

func (tr *traffic) use(ctx context.Context, client, n int) {
	asked := access{key: fmt.Sprint(tr.prefix, "/register/", n/7%2)}
	op := porcupine.Operation{ClientId: client, Call: int64(time.Since(tr.began)), Output: ""}
	var err error
	if (n+client)%3 == 0 {
		asked.value = fmt.Sprint(client, "/", n)
		_, err = tr.Put(ctx, asked.key, asked.value)
	} else {
		read, err := tr.Get(ctx, asked.key)
		if err != nil {
			return
		}
		if read.Count > 0 {
			op.Output = string(read.Kvs[0].Value)
		}
	}
	op.Input = asked
	op.Return = int64(time.Since(tr.began))
	if err != nil {
		op.Return = math.MaxInt64 // it may take effect at any later time
	}
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.history = append(tr.history, op)
}

func (tr *traffic) end() {
	tr.stop()
	tr.clients.Wait()
}

// awaitWrites returns once some more writes have been acknowledged.
func (tr *traffic) awaitWrites(t testing.TB) {
	t.Helper()
	tr.mu.Lock()
	before := len(tr.acknowledged)
	tr.mu.Unlock()
	soon(t, func(c *assert.CollectT) {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		assert.Greater(c, len(tr.acknowledged), before+10, "the last failure: %v", tr.lastFailure)
	})
}

// verify ends the traffic, and checks that no acknowledged write is lost and that the history is linearizable.
func (tr *traffic) verify(t testing.TB) {
	t.Helper()
	tr.awaitWrites(t)
	tr.end()
	tr.assertNoWriteIsLost(t, tr.Client)
	tr.assertLinearizable(t)
}

func (tr *traffic) assertNoWriteIsLost(t testing.TB, reader *clientv3.Client) {
	t.Helper()
	present := map[string]bool{}
	eventually(t, func(c *assert.CollectT) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		ledger, err := reader.Get(ctx, tr.prefix+"/ledger/", clientv3.WithPrefix(), clientv3.WithKeysOnly())
		require.NoError(c, err)
		for _, pair := range ledger.Kvs {
			present[string(pair.Key)] = true
		}
	})
	lost := slices.DeleteFunc(slices.Clone(tr.acknowledged), func(key string) bool { return present[key] })
	assert.Empty(t, lost, "acknowledged writes are lost")
}

func (tr *traffic) assertLinearizable(t testing.TB) {
	t.Helper()
	// A failed write that nobody read can be put at the very end, so it decides nothing and only slows the search.
	seen := map[any]bool{}
	for _, op := range tr.history {
		seen[op.Output] = true
	}
	history := slices.DeleteFunc(tr.history, func(op porcupine.Operation) bool {
		return op.Return == math.MaxInt64 && !seen[op.Input.(access).value]
	})
	require.Greater(t, len(seen), 3, "the readers saw hardly any writes")
	assert.Equal(t, porcupine.Ok, porcupine.CheckOperationsTimeout(registers(), history, patience))
	t.Logf("%d acknowledged writes and %d checked operations; the longest pause in writes was %s",
		len(tr.acknowledged), len(history), tr.longestPause.Round(time.Millisecond))
}

func registers() porcupine.Model {
	return porcupine.Model{
		Partition: func(history []porcupine.Operation) (parts [][]porcupine.Operation) {
			byKey := map[string][]porcupine.Operation{}
			for _, op := range history {
				byKey[op.Input.(access).key] = append(byKey[op.Input.(access).key], op)
			}
			for _, part := range byKey {
				parts = append(parts, part)
			}
			return parts
		},
		Init: func() any { return "" },
		Step: func(state, input, output any) (bool, any) {
			if written := input.(access).value; written != "" {
				return true, written
			}
			return state == output, state
		},
	}
}
