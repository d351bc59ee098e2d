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
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/etcd"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/machine"
	"airlift.example/airlift/internal/preview"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/server"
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
	KeyFile         string
	Bundle          *bundle.Bundle
	Listen          string
	TLSCert, TLSKey string
	Resync          time.Duration
	HostingCommand  string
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
	controllers := map[string]reconcile.Controller{}
	loop := reconcile.New(ctx, reconcile.Config{Store: state, Controllers: controllers, Resync: config.Resync, Patience: patience, Log: config.Log})
	admit := &admission.Service{Store: state, Rules: map[string]admission.Rule{}, Accepted: loop.Changed}
	connections := machine.NewConnections(ctx, state)
	hosts := hosting.New(ctx, hosting.Config{
		Store: state, Admission: admit, Connections: connections, Bundle: config.Bundle,
		Command: config.HostingCommand, Resync: config.Resync, Log: config.Log, Released: loop.Hasten,
	})
	defer func() {
		stop()
		loop.Wait()
		hosts.Wait()
	}()

	controllers[resource.KindMachine] = machine.Controller{Store: state, Connections: connections}
	clusters := &etcd.Controller{Store: state, Hosting: hosts, Connections: connections, Bundle: config.Bundle, Content: content, Addons: addons}
	controllers[resource.KindEtcd], admit.Rules[resource.KindEtcd] = clusters, clusters.Admit
	admit.Verbs = map[string]map[string]admission.Verb{resource.KindEtcd: {api.VerbReplace: clusters.Replace}}
	plans := &preview.Service{Admission: admit, Rehearsals: map[string]preview.Rehearsal{resource.KindEtcd: clusters.Rehearse}}

	listeners, err := listen(ctx, config, &server.Server{Store: state, Admission: admit, Preview: plans, Log: config.Log})
	if err != nil {
		return err
	}
	if err := errors.Join(loop.Resume(ctx), hosts.Resume(ctx)); err != nil {
		return errors.Join(err, listeners.close())
	}
	return listeners.serve(ctx, config.Log)
}
