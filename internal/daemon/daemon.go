// Package daemon puts the parts of `airlift serve` together.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"time"

	cfssllog "github.com/cloudflare/cfssl/log"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/addon"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/machine"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/server"
	"airlift.example/airlift/internal/snapshot"
	"airlift.example/airlift/internal/store"
	"airlift.example/airlift/playbooks"
	"airlift.example/airlift/roles"
)

// patience is how long a passing fault may last before it needs a person. It outlasts a reboot.
const patience = 3 * time.Minute

// Config holds the daemon's settings.
type Config struct {
	StateDir string
	// KeyFile defaults to secret.key in StateDir.
	KeyFile string
	// SnapshotDir defaults to snapshots in StateDir.
	SnapshotDir     string
	Bundle          *bundle.Bundle
	Listen          string
	TLSCert, TLSKey string
	Resync          time.Duration
	HostingCommand  string
	SSHAgent        string
	Log             *slog.Logger
}

// Run serves until ctx ends.
func Run(ctx context.Context, config Config) (err error) {
	if config.Resync < time.Second {
		return errors.New("--resync must be at least 1s")
	}
	cfssllog.Level = cfssllog.LevelError // it otherwise narrates each certificate on stderr
	content, err := agent.NewContent(playbooks.Files(), roles.Files())
	if err != nil {
		return err
	}
	addons, err := addon.Load(roles.Files(), config.Bundle.Manifest)
	if err != nil {
		return err
	}
	state, err := store.Open(ctx, config.StateDir, cmp.Or(config.KeyFile, filepath.Join(config.StateDir, "secret.key")))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, state.Close()) }()

	ctx, stop := context.WithCancel(ctx)
	loop := reconcile.New(ctx, reconcile.Config{Store: state, Resync: config.Resync, Patience: patience, Log: config.Log})
	admit := &admission.Service{Store: state, Accepted: loop.Changed}
	connections := machine.NewConnections(ctx, state)
	connections.AgentSocket = config.SSHAgent
	hosts := hosting.New(ctx, hosting.Config{
		Store: state, Admission: admit, Connections: connections, Bundle: config.Bundle,
		Command: config.HostingCommand, Resync: config.Resync, Log: config.Log, Released: loop.Hasten,
	})
	defer func() {
		stop()
		loop.Wait()
		hosts.Wait()
	}()

	routes := &server.Server{Store: state, Admission: admit, Log: config.Log,
		Snapshots: snapshot.Shelf{Dir: cmp.Or(config.SnapshotDir, filepath.Join(config.StateDir, "snapshots")), Passphrase: state.Passphrase()}}
	Register(loop, routes, hosts, content, addons)

	listeners, err := listen(ctx, config, routes)
	if err != nil {
		return err
	}
	if err := errors.Join(loop.Resume(ctx), hosts.Resume(ctx)); err != nil {
		return errors.Join(err, listeners.close())
	}
	return listeners.serve(ctx, config.Log)
}
