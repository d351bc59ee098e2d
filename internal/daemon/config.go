package daemon

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/hosting/command"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/kinds"
	"airlift.example/airlift/internal/registry"
	"airlift.example/airlift/playbooks"
	"airlift.example/airlift/roles"
)

// Config holds the daemon's settings.
type Config struct {
	StateDir string
	// KeyFile defaults to secret.key in StateDir.
	KeyFile string
	// SnapshotDir defaults to snapshots in StateDir.
	SnapshotDir string
	// DatabaseURL, if set, is that of a PostgreSQL database, which other daemons may share.
	DatabaseURL     string
	Bundle          *bundle.Bundle
	Listen          string
	TLSCert, TLSKey string
	// PublicURL is where browsers find the listener, if that is not its own address.
	PublicURL                string
	Resync, Lease, Retention time.Duration
	Workers                  int
	HostingCommand           string
	SSHAgent                 string
	Log                      *slog.Logger

	// The rest lets a test run the daemon in its own process. Each defaults to the real thing.

	// Kinds defaults to kinds.All.
	Kinds            registry.Descriptors
	Connect          hosts.ConnectFunc
	Playbooks, Roles fs.FS
	// RunHostingCommand stands in for running HostingCommand, which may then be empty.
	RunHostingCommand command.Runner
	// InterceptCommit is as in store.Config.
	InterceptCommit func(ctx context.Context, commit func() error) error
}

func (c Config) withDefaults() Config {
	c.KeyFile = cmp.Or(c.KeyFile, filepath.Join(c.StateDir, "secret.key"))
	c.SnapshotDir = cmp.Or(c.SnapshotDir, filepath.Join(c.StateDir, "snapshots"))
	c.PublicURL = strings.TrimSuffix(c.PublicURL, "/")
	if c.Kinds == nil {
		c.Kinds = kinds.All()
	}
	if c.Connect == nil {
		c.Connect = hosts.NewDialer().Connect
	}
	if c.Playbooks == nil {
		c.Playbooks = playbooks.Files()
	}
	if c.Roles == nil {
		c.Roles = roles.Files()
	}
	if c.RunHostingCommand == nil {
		c.RunHostingCommand = command.Shell(c.HostingCommand)
	}
	return c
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
	case c.PublicURL != "" && c.Listen == "":
		return errors.New("--public-url needs --listen")
	case c.PublicURL != "" && !isOrigin(c.PublicURL):
		return errors.New("--public-url must be like https://airlift.example.com:8443, with no path")
	}
	return c.Kinds.Validate()
}

func isOrigin(text string) bool {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return false
	}
	return text == parsed.Scheme+"://"+parsed.Host
}
