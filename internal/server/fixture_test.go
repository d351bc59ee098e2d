package server_test

import (
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/hosting/command"
	"airlift.example/airlift/internal/hosting/pool"
	"airlift.example/airlift/internal/kinds"
	"airlift.example/airlift/internal/kinds/network"
	"airlift.example/airlift/internal/lab/postgres"
	"airlift.example/airlift/internal/manifest"
	"airlift.example/airlift/internal/preview"
	"airlift.example/airlift/internal/registry"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/server"
	"airlift.example/airlift/internal/service/addon"
	"airlift.example/airlift/internal/snapshot"
	"airlift.example/airlift/internal/store"
	"airlift.example/airlift/roles"
)

func TestMain(m *testing.M) { os.Exit(postgres.Main(m)) }

// fixture is the API with its rules and its store, and nothing that reconciles.
type fixture struct {
	*testing.T
	*server.Server
	runtime *registry.Runtime
	handler http.Handler
	token   string
}

type reply struct {
	status int
	header http.Header
	body   map[string]any
}

func (r reply) text(key string) string { return fmt.Sprint(r.body[key]) }

func newFixture(t *testing.T) fixture {
	dir := t.TempDir()
	s, err := store.Open(t.Context(), store.Config{
		Dir:         dir,
		KeyFile:     filepath.Join(dir, "key"),
		DatabaseURL: postgres.URL(t, dir),
		Kinds:       kinds.All().Kinds(),
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	b := &bundle.Bundle{Manifest: bundle.Manifest{Components: []bundle.Component{
		{Name: "etcd", Version: "3.7.4"},
		{Name: "etcd", Version: "3.6.17", Default: true},
		{Name: "node_exporter", Version: "1.12.1"},
		{Name: "openvpn", Version: "2.6"},
		{Name: "etcd-tools", Version: "3.6.17"},
	}}}
	addons, err := addon.Load(roles.Files(), b)
	require.NoError(t, err)
	runtime := &registry.Runtime{
		Store: s, Bundle: b, Addons: addons,
		Admission: &admission.Service{Store: s, Accepted: func(*resource.Resource) {}},
		Hosting:   hosting.New(t.Context(), hosting.Config{Store: s, Pool: pool.Pool{Store: s}, Command: command.Command{}}),
		Snapshots: snapshot.Store{Dir: filepath.Join(dir, "snapshots"), Passphrase: s.Passphrase()},
	}
	behaviours := kinds.All().Build(runtime)
	runtime.Admission.Rules = behaviours.Rules
	routes := &server.Server{
		Store: s, Admission: runtime.Admission, APIs: behaviours.APIs, NetworkOf: network.VpcOf,
		Preview: &preview.Service{Admission: runtime.Admission, DryRuns: behaviours.DryRuns, Warners: behaviours.Warners},
		Log:     slog.New(slog.DiscardHandler),
	}
	f := fixture{T: t, Server: routes, runtime: runtime, handler: routes.Local()}

	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	require.NoError(t, err)
	f.mustApply(fmt.Sprintf(`
- {kind: Machine, metadata: {name: vm-1}, spec: {vpcSubnetId: app, privateIpv4: 10.20.1.11, ssh: {privateKeyId: ops}}}
- {kind: VpcSubnet, metadata: {name: app}, spec: {vpcId: site, ipv4Cidr: 10.20.1.0/24}}
- {kind: VpcSubnet, metadata: {name: db}, spec: {vpcId: site, ipv4Cidr: 10.20.2.0/24}}
- {kind: VpcSubnet, metadata: {name: far}, spec: {vpcId: other, ipv4Cidr: 10.20.1.0/24}}
- {kind: Vpc, metadata: {name: site}, spec: {ipv4Cidr: 10.20.0.0/16}}
- {kind: Vpc, metadata: {name: other}, spec: {ipv4Cidr: 10.20.0.0/16}}
- {kind: SshPrivateKey, metadata: {name: ops}, spec: {privateKey: %q}}`, pem.EncodeToMemory(block)))
	return f
}

func (f fixture) call(method, path, body string, headers ...string) reply {
	request := httptest.NewRequestWithContext(f.Context(), method, api.Prefix+path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+f.token)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	recorder := httptest.NewRecorder()
	f.handler.ServeHTTP(recorder, request)
	r := reply{status: recorder.Code, header: recorder.Header()}
	require.NoError(f, json.Unmarshal(recorder.Body.Bytes(), &r.body), recorder.Body.String())
	return r
}

func (f fixture) apply(yaml string) reply {
	resources, err := manifest.Read(kinds.All().Kinds(), "test", strings.NewReader(yaml))
	require.NoError(f, err)
	body, err := json.Marshal(map[string]any{"resources": resources})
	require.NoError(f, err)
	return f.call("POST", "/apply", string(body))
}

// mustApply returns the action on the first resource.
func (f fixture) mustApply(yaml string) any {
	r := f.apply(yaml)
	require.Equal(f, http.StatusOK, r.status, r.body)
	return r.body["results"].([]any)[0].(map[string]any)["action"]
}

func (f fixture) named(kind, name string) []*resource.Resource {
	found, err := store.Fetch(f.Context(), f.Store, func(tx *store.Tx) ([]*resource.Resource, error) {
		return tx.Named(kind, name)
	})
	require.NoError(f, err)
	return found
}

func (f fixture) one(kind, name string) *resource.Resource {
	found := f.named(kind, name)
	require.Len(f, found, 1)
	return found[0]
}
