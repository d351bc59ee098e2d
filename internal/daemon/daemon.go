// Package daemon builds the parts of `airlift serve`, and then adds the listeners.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	cfssllog "github.com/cloudflare/cfssl/log"
	"golang.org/x/sync/errgroup"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/cli/kindcmd"
	"airlift.example/airlift/internal/console"
	"airlift.example/airlift/internal/console/kindpages"
	"airlift.example/airlift/internal/hosting"
	"airlift.example/airlift/internal/hosting/command"
	"airlift.example/airlift/internal/hosting/pool"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/hosts/login"
	"airlift.example/airlift/internal/kc"
	"airlift.example/airlift/internal/kinds/machine"
	"airlift.example/airlift/internal/kinds/network"
	"airlift.example/airlift/internal/metrics"
	"airlift.example/airlift/internal/preview"
	"airlift.example/airlift/internal/reconcile"
	"airlift.example/airlift/internal/registry"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/server"
	"airlift.example/airlift/internal/service/addon"
	"airlift.example/airlift/internal/snapshot"
	"airlift.example/airlift/internal/store"
)

// failureTimeout is how long a passing fault may last before it needs a person. It outlasts a reboot.
const failureTimeout = 3 * time.Minute

// Daemon is all of `airlift serve` but its listeners.
type Daemon struct {
	config        Config
	store         *store.Store
	snapshots     snapshot.Store
	coordinator   *reconcile.Coordinator
	loop          *reconcile.Loop
	connections   *hosts.Connections
	hosting       *hosting.Service
	server        *server.Server
	local, remote http.Handler

	// ctx ends all work and all connections.
	ctx  context.Context
	stop context.CancelFunc
	// working is set once Work has begun. Until then, changes are only stored.
	working    atomic.Bool
	background sync.WaitGroup
}

// Run serves until ctx ends.
func Run(ctx context.Context, config Config) (err error) {
	cfssllog.Level = cfssllog.LevelError // it otherwise narrates each certificate on stderr
	d, err := New(ctx, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Close()) }()
	listeners, err := listen(ctx, config, d.local, d.remote)
	if err != nil {
		return err
	}
	d.server.ConsoleURL = cmp.Or(d.config.PublicURL, listeners.browserURL())
	parts, running := errgroup.WithContext(ctx)
	parts.Go(func() error { return d.Work(running) })
	parts.Go(func() error { return listeners.serve(running, config.Log) })
	return parts.Wait()
}

// New opens the store and builds the parts. Nothing is reconciled before Work, nor after ctx has ended.
func New(ctx context.Context, config Config) (*Daemon, error) {
	config = config.withDefaults()
	if err := config.validate(); err != nil {
		return nil, err
	}
	content, err := agent.NewContent(config.Playbooks, config.Roles)
	if err != nil {
		return nil, err
	}
	addons, err := addon.Load(config.Roles, config.Bundle)
	if err != nil {
		return nil, err
	}
	d := &Daemon{config: config}
	d.store, d.snapshots, err = openStorage(ctx, config)
	if err != nil {
		return nil, err
	}
	d.ctx, d.stop = context.WithCancel(ctx)
	d.build(content, addons)
	return d, nil
}

func (d *Daemon) build(content *agent.Content, addons *addon.Catalogue) {
	config := d.config
	d.coordinator = reconcile.NewCoordinator(d.store, config.Lease, config.Log)
	d.loop = reconcile.New(d.ctx, reconcile.Config{
		Store: d.store, Coordinator: d.coordinator, Log: config.Log,
		Workers: config.Workers, Resync: config.Resync, FailureTimeout: failureTimeout,
	})
	router := login.NewRouter(d.ctx, login.Config{Store: d.store, Connect: config.Connect, AgentSocket: config.SSHAgent})
	d.connections = hosts.NewConnections(d.ctx, d.store, router)
	admit := &admission.Service{Store: d.store, Accepted: d.changed}
	runtime := &registry.Runtime{
		Store: d.store, Admission: admit, Connections: d.connections, Snapshots: d.snapshots, Wake: d.loop.Wake,
		Bundle: config.Bundle, Content: content, Addons: addons, Fitness: map[string]hosts.Fitness{},
		Background: func(work func(context.Context)) { d.background.Go(func() { work(d.ctx) }) },
	}
	d.hosting = hosting.New(d.ctx, hosting.Config{
		Store: d.store, Connections: d.connections, Bundle: config.Bundle, Coordinator: d.coordinator,
		Resync: config.Resync, Log: config.Log, Released: d.loop.ResetBackoff,
		Pool: pool.Pool{Store: d.store, Reassess: machine.NewController(runtime).Reassess, Freed: d.changed},
		Command: command.Command{
			Store: d.store, Admission: admit, Connections: d.connections, Run: config.RunHostingCommand,
		},
	})
	runtime.Hosting = d.hosting

	behaviours := config.Kinds.Build(runtime)
	admit.Rules = behaviours.Rules
	d.loop.Controllers = behaviours.Controllers
	d.server = &server.Server{
		Store:      d.store,
		Admission:  admit,
		Preview:    &preview.Service{Admission: admit, DryRuns: behaviours.DryRuns, Warners: behaviours.Warners},
		APIs:       behaviours.APIs,
		NetworkOf:  network.VpcOf,
		Metrics:    metrics.Handler(d.store, d.loop, d.connections, behaviours.Metrics),
		Working:    func() bool { return d.coordinator.Daemons() > 0 },
		Log:        config.Log,
		Wake:       d.loop.Wake,
		Freshen:    d.loop.Freshen,
		Components: versionsOf(config.Bundle.Manifest),
		Addons:     addons.Names(),
		ConsoleURL: config.PublicURL,
		More:       []server.Route{kc.Route(config.Kinds, kindcmd.All)},
	}
	d.local = d.server.Local()
	d.remote = d.withConsole(d.server.Remote())
}

func versionsOf(manifest bundle.Manifest) map[string][]string {
	versions := map[string][]string{}
	for _, component := range manifest.Components {
		versions[component.Name] = manifest.Versions(component.Name)
	}
	return versions
}

func (d *Daemon) withConsole(api http.Handler) http.Handler {
	mux := http.NewServeMux()
	for _, pattern := range server.Patterns() {
		mux.Handle(pattern, api)
	}
	mux.Handle("/", console.New(console.Config{
		Server: d.server, Kinds: d.config.Kinds, Site: kindpages.Site(), Installation: d.store.ID,
		Secure: d.config.TLSCert != "" || strings.HasPrefix(d.config.PublicURL, "https:"), Log: d.config.Log,
	}))
	return mux
}

func (d *Daemon) changed(r *resource.Resource) {
	if d.working.Load() {
		d.loop.Changed(r)
	}
}

// Handler serves the API as the unix socket does, with all rights.
func (d *Daemon) Handler() http.Handler { return d.local }

// RemoteHandler serves the API and the console as the TCP listener does.
func (d *Daemon) RemoteHandler() http.Handler { return d.remote }

// Store is open until Close.
func (d *Daemon) Store() *store.Store { return d.store }

// Work reconciles and does the background work. It returns once ctx has ended and all of that has stopped.
// It can be called only once.
func (d *Daemon) Work(ctx context.Context) error {
	defer d.stopWork()
	defer context.AfterFunc(ctx, d.stop)()
	d.working.Store(true) // before resume reads the store, so that no change falls between the two
	log := d.config.Log
	parts, running := errgroup.WithContext(d.ctx)
	parts.Go(func() error { return d.coordinator.Run(running, d.resume, d.heard) })
	parts.Go(func() error {
		prune(running, d.store, d.config)
		log.Info("stopping")
		return nil
	})
	parts.Go(func() error {
		watchStore(running, d.store, log, d.loop.ResetBackoff)
		return nil
	})
	parts.Go(func() error {
		sweepSnapshots(running, d.snapshots, d.store.Shared(), log)
		return nil
	})
	return parts.Wait()
}

func (d *Daemon) resume(ctx context.Context) error {
	if err := d.loop.Resume(ctx); err != nil {
		return err
	}
	return d.hosting.Resume(ctx)
}

func (d *Daemon) heard(signal string) {
	d.loop.Heard(signal)
	d.hosting.Heard(signal)
	d.connections.Heard(signal)
}

func (d *Daemon) stopWork() {
	d.stop()
	d.loop.Wait()
	d.hosting.Wait()
	d.background.Wait()
}

// Close gives up the daemon's leases and closes the store. If Work was called, it must have returned.
func (d *Daemon) Close() error {
	d.stopWork()
	d.coordinator.Leave(context.WithoutCancel(d.ctx))
	return d.store.Close()
}
