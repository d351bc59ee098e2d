package sim

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	cfssllog "github.com/cloudflare/cfssl/log"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/daemon"
	"airlift.example/airlift/internal/hosting/protocol"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/roles"
)

// process is one run of the daemon. Once it is killed, none of its commits or calls has any effect.
type process struct {
	ctx  context.Context
	kill context.CancelFunc
}

// alive holds for the nil process, which is the test itself.
func (p *process) alive() bool { return p == nil || p.ctx.Err() == nil }

// supervisor keeps a daemon running, as systemd would.
type supervisor struct {
	stop    context.CancelFunc
	stopped sync.WaitGroup
	// These are under the world's lock. daemon is nil while none runs.
	current *process
	daemon  *daemon.Daemon
}

// DefaultConfig is that of a daemon for simulated hosts, with a new state directory in memory.
func DefaultConfig(t testing.TB) daemon.Config {
	cfssllog.Level = cfssllog.LevelError // as in daemon.Run
	// No playbook runs, and packing the real roles would be most of each start.
	const declaration = "addon_node_exporter/meta/airlift.yml"
	text, err := fs.ReadFile(roles.Files(), declaration)
	require.NoError(t, err)
	var components []bundle.Component
	for _, text := range []string{
		"etcd 3.6.17", "etcd 3.7.4", "etcd-tools 3.6.17", "etcd-tools 3.7.4", "openvpn 2.6", "node_exporter 1.12.1",
	} {
		name, version, _ := strings.Cut(text, " ")
		components = append(components,
			bundle.Component{Name: name, Version: version, Digest: text, Default: version != "3.7.4"})
	}
	return daemon.Config{
		StateDir:  memoryDir(t),
		Bundle:    &bundle.Bundle{Manifest: bundle.Manifest{Components: components}},
		Playbooks: fstest.MapFS{},
		Roles:     fstest.MapFS{declaration: {Data: text}},
		Resync:    Resync,
		Lease:     15 * time.Second,
		Retention: 7 * 24 * time.Hour,
		Workers:   4,
	}
}

// memoryDir spares each of the many commits its wait for a disk.
func memoryDir(t testing.TB) string {
	dir, err := os.MkdirTemp("/dev/shm", "airlift-sim-")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	return dir
}

func (s *Site) startDaemon() {
	ctx, stop := context.WithCancel(s.Context())
	s.stop = stop
	s.stopped.Go(func() {
		for ctx.Err() == nil {
			if !assert.NoError(s, s.runDaemon(ctx)) {
				s.Do(func() { s.Violate("the daemon has failed") })
				return
			}
			_ = sleep(ctx, time.Second)
		}
	})
}

func (s *Site) stopDaemon() {
	if s.stop != nil {
		s.stop()
		s.stopped.Wait()
	}
}

// KillDaemon ends the daemon as kill -9 does. Another is started a second later.
func (s *Site) KillDaemon() { s.Do(func() { s.current.kill() }) }

// BackUpStore copies the state directory of a stopped daemon, and returns a function that puts the copy back.
func (s *Site) BackUpStore() (restore func()) {
	backup := memoryDir(s.T)
	copyWhileStopped := func(to, from string) {
		s.stopDaemon()
		require.NoError(s, os.RemoveAll(to))
		require.NoError(s, os.CopyFS(to, os.DirFS(from)))
		s.startDaemon()
	}
	copyWhileStopped(backup, s.Config.StateDir)
	return func() { copyWhileStopped(s.Config.StateDir, backup) }
}

// runDaemon returns nil once the daemon has been killed.
func (s *Site) runDaemon(ctx context.Context) error {
	p := &process{}
	p.ctx, p.kill = context.WithCancel(ctx)
	defer p.kill()

	config := s.Config
	config.Log = slog.New(logHandler{site: s, process: p})
	config.Connect = func(ctx context.Context, target agent.Endpoint, _ ...agent.Endpoint) (hosts.Host, error) {
		return s.connect(ctx, p, target)
	}
	config.InterceptCommit = func(ctx context.Context, commit func() error) error { return s.atCommit(ctx, p, commit) }
	if s.Cloud != nil {
		config.RunHostingCommand = func(ctx context.Context, request protocol.Request) (protocol.Reply, error) {
			return s.Cloud.call(ctx, p, request)
		}
	}
	resume := s.suspendFaults()
	d, err := daemon.New(p.ctx, config)
	resume()
	if err == nil {
		s.Do(func() {
			s.Logf("the daemon has started")
			s.current = p
			s.daemon = d
		})
		err = d.Work(p.ctx)
		<-p.ctx.Done()
		s.Do(func() { s.daemon = nil })
		assert.NoError(s, d.Close())
	}
	if !p.alive() {
		return nil
	}
	return err
}

func (s *Site) suspendFaults() (resume func()) {
	s.Do(func() { s.injector.suspended++ })
	return func() { s.Do(func() { s.injector.suspended-- }) }
}

// borrowDaemon waits for one that runs, and keeps faults from it until done is called.
func (s *Site) borrowDaemon() (d *daemon.Daemon, done func()) {
	for {
		done = s.suspendFaults()
		s.Do(func() {
			if s.current.alive() {
				d = s.daemon
			}
		})
		if d != nil {
			return d, done
		}
		done()
		s.requirePromises()
		time.Sleep(100 * time.Millisecond)
	}
}

// logHandler reads the daemon's log: for the steps, for panics, and for secrets.
type logHandler struct {
	site    *Site
	process *process
	context string
}

func (logHandler) Enabled(context.Context, slog.Level) bool { return true }
func (h logHandler) WithGroup(string) slog.Handler          { return h }

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		if attr.Key == "name" {
			h.context = attr.Value.String() + ": "
		}
	}
	return h
}

func (h logHandler) Handle(_ context.Context, record slog.Record) error {
	line := h.context + record.Message
	values := map[string]string{}
	for attr := range record.Attrs {
		values[attr.Key] = attr.Value.String()
		line += fmt.Sprintf(" %s=%q", attr.Key, attr.Value)
	}
	s := h.site
	s.Do(func() {
		for _, secret := range s.secrets {
			if strings.Contains(line, secret) {
				s.Violate("the log has a secret: %s", line)
			}
		}
		switch {
		case record.Message == "panic":
			s.Violate("a pass has panicked: %s\n%s", values["cause"], values["stack"])
		case !h.process.alive():
		case record.Message == "step":
			s.stepBegins(step{name: values["stepName"], text: values["step"]})
		default:
			s.Logf("%s", line)
		}
	})
	return nil
}
