package hosting_test

import (
	"context"
	"crypto/ed25519"
	"database/sql"
	"encoding/pem"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/hosting/command"
	"airlift.example/airlift/internal/hosting/pool"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/kinds"
	"airlift.example/airlift/internal/kinds/iam"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/kinds/network"
	"airlift.example/airlift/internal/kinds/openvpn"
	"airlift.example/airlift/internal/manifest"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/registry"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

const gate = "{kind: OpenVpn, metadata: {name: gate, folderId: team}, spec: {vpcSubnetId: app}}"

// site is a store with the server gate, whose folder and subnet are the user team's. It has no hosts.
type site struct {
	*testing.T
	*hosting.Service
	admission *admission.Service
	dir       string
	team      resource.Actor
}

func newSite(t *testing.T) site {
	dir := t.TempDir()
	db, err := store.Open(t.Context(), store.Config{
		Dir: dir, KeyFile: filepath.Join(dir, "key"), Kinds: kinds.All().Kinds(),
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	s := site{T: t, dir: dir, admission: &admission.Service{Store: db, Accepted: func(*resource.Resource) {}}}
	s.Service = hosting.New(t.Context(), hosting.Config{Store: db, Command: command.Command{}, Released: func() {}})
	s.reassessWith(func(context.Context, *resource.Resource) error { return nil })
	s.admission.Rules = kinds.All().Build(&registry.Runtime{Store: db, Admission: s.admission}).Rules
	delete(s.admission.Rules, openvpn.ServerKind) // they ask for a bundle and a floating IP
	s.submit(resource.LocalActor(), `
- {kind: Folder, metadata: {name: team}}
- {kind: Folder, metadata: {name: infra}}
- {kind: Vpc, metadata: {name: site, folderId: team}, spec: {ipv4Cidr: 10.20.0.0/16}}
- {kind: VpcSubnet, metadata: {name: app, folderId: team}, spec: {vpcId: site, ipv4Cidr: 10.20.1.0/24}}
- {kind: User, metadata: {name: team}, spec: {accessPolicyIds: [team]}}
- kind: AccessPolicy
  metadata: {name: team}
  spec:
    content: |
      {"rules": [{"action": "*", "resources": ["*"], "when": "folder == 'team'"}]}`)
	s.team = resource.Actor{ID: s.one(iam.UserKind, "team").Key(), Name: "team"}
	s.addKey(resource.LocalActor(), "login", "infra")
	s.submit(s.team, gate)
	return s
}

func (s site) reassessWith(reassess func(context.Context, *resource.Resource) error) {
	forAnyKind := func(ctx context.Context, r *resource.Resource, _ string) error { return reassess(ctx, r) }
	s.Pool = pool.Pool{Store: s.Store, Reassess: forAnyKind, Freed: func(*resource.Resource) {}}
}

func (s site) useCommand(script string) {
	s.Command = command.Command{
		Store: s.Store, Admission: s.admission, Run: command.Shell(script),
		Connections: hosts.NewConnections(s.Context(), s.Store, nil),
	}
}

func (s site) submit(who resource.Actor, text string) *resource.Resource {
	resources, err := manifest.Read(kinds.All().Kinds(), "test", strings.NewReader(text))
	require.NoError(s, err)
	_, err = s.admission.Submit(s.Context(), admission.Submission{Resources: resources, User: who, Whole: true})
	require.NoError(s, err)
	return resources[0]
}

func (s site) addKey(who resource.Actor, name, folder string) *resource.Resource {
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(s, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	require.NoError(s, err)
	return s.submit(who, fmt.Sprintf("{kind: SshPrivateKey, metadata: {name: %s, folderId: %s}, spec: {privateKey: %q}}",
		name, folder, pem.EncodeToMemory(block)))
}

// addMachine registers vm-N as one that works.
func (s site) addMachine(n int, folder string, fitness ...machine.Fitness) *resource.Resource {
	r := s.submit(resource.LocalActor(), fmt.Sprintf(`{kind: Machine, metadata: {name: vm-%d, folderId: %s},
		spec: {vpcSubnetId: app, privateIpv4: 10.20.1.1%[1]d, ssh: {privateKeyId: login}}}`, n, folder))
	require.NoError(s, s.setFitness(r, fitness...))
	return r
}

func (s site) setFitness(r *resource.Resource, fitness ...machine.Fitness) error {
	r.Status.State = resource.Reconciled
	r.Status.Observed = &machine.Status{Fitness: fitness}
	return s.write(func(tx *store.Tx) error { return tx.SetStatus(r) })
}

func (s site) write(change func(*store.Tx) error) error { return s.Store.Write(s.Context(), change) }

func (s site) one(kind, name string) *resource.Resource {
	found, err := store.Fetch(s.Context(), s.Store, func(tx *store.Tx) ([]*resource.Resource, error) {
		return tx.Named(kind, name)
	})
	require.NoError(s, err)
	require.Len(s, found, 1)
	return found[0]
}

func (s site) server() *resource.Resource { return s.one(openvpn.ServerKind, "gate") }

func (s site) request() hosting.VMRequest {
	return hosting.VMRequest{SubnetID: s.one(network.SubnetKind, "app").Key()}
}

func (s site) claimed(name string) bool {
	return machine.StatusOf(s.one(machine.Kind, name)).ClaimedBy != ""
}

// breakStore makes statements such as "DELETE ON claims" fail.
func (s site) breakStore(statement string) {
	db, err := sql.Open("sqlite", filepath.Join(s.dir, "airlift.db"))
	require.NoError(s, err)
	_, err = db.ExecContext(s.Context(),
		"CREATE TRIGGER broken BEFORE "+statement+" BEGIN SELECT RAISE(FAIL, 'disk full'); END")
	require.NoError(s, err)
	require.NoError(s, db.Close())
}

type controllerFunc func(context.Context, *reconcile.Pass) error

func (f controllerFunc) Reconcile(ctx context.Context, pass *reconcile.Pass) error {
	return f(ctx, pass)
}
func (f controllerFunc) Delete(ctx context.Context, pass *reconcile.Pass) error { return f(ctx, pass) }

// inPass runs work as one pass over the server, whose outcome is not stored.
func (s site) inPass(work controllerFunc) (err error) {
	server := s.server()
	server.Status.State = resource.Reconciling // so that the pass does not wait for what the server refers to
	require.NoError(s, s.write(func(tx *store.Tx) error { return tx.SetStatus(server) }))
	ctx, stop := context.WithCancel(s.Context())
	var once sync.Once
	controller := controllerFunc(func(ctx context.Context, pass *reconcile.Pass) error {
		once.Do(func() { err = work(ctx, pass) })
		stop()
		return nil
	})
	loop := reconcile.New(ctx, reconcile.Config{
		Store:       s.Store,
		Controllers: map[string]reconcile.Controller{openvpn.ServerKind: controller},
		Coordinator: reconcile.NewCoordinator(s.Store, 0, nil),
		Workers:     1,
		Resync:      time.Hour,
		Log:         slog.New(slog.DiscardHandler),
	})
	loop.Wake(server.Kind, server.Key())
	<-ctx.Done()
	loop.Wait()
	return err
}

func (s site) acquire(requests ...hosting.VMRequest) error {
	return s.inPass(func(ctx context.Context, pass *reconcile.Pass) error { return s.Acquire(ctx, pass, requests) })
}
