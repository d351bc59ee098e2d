// Package daemon puts the parts of `airlift serve` together.
package daemon

import (
	"context"
	"errors"
	"log/slog"
	"time"

	cfssllog "github.com/cloudflare/cfssl/log"
	"golang.org/x/sync/errgroup"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/hosts/login"
	"airlift.example/airlift/internal/metrics"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/server"
	"airlift.example/airlift/internal/service/addon"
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
	SnapshotDir string
	// DatabaseURL, if set, is that of a PostgreSQL database, which other daemons may share.
	DatabaseURL              string
	Bundle                   *bundle.Bundle
	Listen                   string
	TLSCert, TLSKey          string
	Resync, Lease, Retention time.Duration
	Workers                  int
	HostingCommand           string
	SSHAgent                 string
	Log                      *slog.Logger
}

func (c Config) validate() error {
	switch {
	case c.Resync < time.Second:
		return errors.New("--resync must be at least 1s")
	case c.Lease < time.Second:
		return errors.New("--lease must be at least 1s")
	case c.Retention < time.Minute:
		return errors.New("--retention must be at least 1m, since clients poll their requests")
	case c.Workers < 1:
		return errors.New("--workers must be at least 1")
	}
	return nil
}

// Run serves until ctx ends.
func Run(ctx context.Context, config Config) (err error) {
	if err := config.validate(); err != nil {
		return err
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
	state, shelf, err := openStorage(ctx, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, state.Close()) }()

	ctx, stop := context.WithCancel(ctx)
	roster := reconcile.NewRoster(state, config.Lease, config.Log)
	loop := reconcile.New(ctx, reconcile.Config{Store: state, Roster: roster, Workers: config.Workers, Resync: config.Resync, Patience: patience, Log: config.Log})
	admit := &admission.Service{Store: state, Accepted: loop.Changed}
	router := login.NewRouter(ctx, login.Config{Store: state, Connect: hosts.ConnectSSH, AgentSocket: config.SSHAgent})
	connections := hosts.NewConnections(ctx, state, router)
	vms := hosting.New(ctx, hosting.Config{
		Store: state, Admission: admit, Connections: connections, Bundle: config.Bundle, Roster: roster,
		Command: config.HostingCommand, Resync: config.Resync, Log: config.Log, Released: loop.Hasten,
	})
	defer func() {
		stop()
		loop.Wait()
		vms.Wait()
		roster.Leave(context.WithoutCancel(ctx))
	}()

	routes := &server.Server{Store: state, Admission: admit, Snapshots: shelf, Log: config.Log, Working: func() bool { return roster.Daemons() > 0 }}
	Register(loop, routes, vms, content, addons)
	routes.Metrics = metrics.Handler(state, loop, connections)

	listeners, err := listen(ctx, config, routes)
	if err != nil {
		return err
	}
	parts, running := errgroup.WithContext(ctx)
	parts.Go(func() error { return listeners.serve(running, config.Log) })
	parts.Go(func() error { return share(running, roster, loop, vms, connections) })
	parts.Go(func() error {
		prune(running, state, config)
		config.Log.Info("stopping")
		return nil
	})
	parts.Go(func() error {
		watchStore(running, state, config.Log, loop.Hasten)
		return nil
	})
	parts.Go(func() error {
		sweepSnapshots(running, shelf, state.Shared(), config.Log)
		return nil
	})
	return parts.Wait()
}

func share(ctx context.Context, roster *reconcile.Roster, loop *reconcile.Loop, vms *hosting.Service, connections *hosts.Connections) error {
	return roster.Run(ctx, func(ctx context.Context) error { return errors.Join(loop.Resume(ctx), vms.Resume(ctx)) }, func(signal string) {
		loop.Heard(signal)
		vms.Heard(signal)
		connections.Heard(signal)
	})
}
