// Package lab runs test hosts on one machine: real systemd and sshd, each in a
// container with its own disk and network namespace.
//
// Every host hangs on a bridge in the lab's hub, a namespace that routes
// between the lab's subnets and nowhere else. The daemon and the clients run in
// the hub. A host of a named VPC hangs on that VPC's own router instead. All of a lab's
// state is in its directory, so any process can open it.
package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"airlift.example/airlift/internal/atomicfile"
)

const labsDir = "/var/lib/airlift-lab"

var namePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,39}$`)

// Lab is one isolated network and its hosts.
type Lab struct {
	Name string
	settings
}

type settings struct {
	// Owner is the process whose end makes the lab garbage, if there is one.
	Owner    *process `json:"owner,omitempty"`
	SkipSync bool     `json:"skipSync,omitempty"`
}

// Options are the choices made when a lab is created.
type Options struct {
	// Temporary lets Clean remove the lab once this process has ended.
	Temporary bool
	// SkipSync makes fsync on the hosts' disks return at once. They lose nothing unless the machine itself crashes.
	SkipSync bool
	Progress io.Writer
}

// Available says why no lab can run here, or returns nil.
func Available() error {
	if os.Geteuid() != 0 {
		return errors.New("the lab needs root, to make network namespaces and containers")
	}
	return requirePrograms()
}

// Create makes a lab with no hosts. The first lab on a machine builds the base system.
func Create(ctx context.Context, name string, options Options) (*Lab, error) {
	if err := errors.Join(Available(), checkName("lab", name)); err != nil {
		return nil, err
	}
	l := &Lab{Name: name, settings: settings{SkipSync: options.SkipSync}}
	_, err := baseImage(ctx, "", options.Progress)
	if err != nil {
		return nil, err
	}
	if options.Temporary {
		if l.Owner, err = findProcess(os.Getpid()); err != nil {
			return nil, err
		}
	}
	unlock, err := lockDir(labsDir)
	if err != nil {
		return nil, err
	}
	defer unlock()
	err = os.Mkdir(l.Dir(), 0o700)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("lab %q exists; end it with `airlift-lab down --lab %s`", name, name)
	}
	if err != nil {
		return nil, err
	}
	if err := l.setUp(ctx); err != nil {
		return nil, errors.Join(err, l.destroy(ctx))
	}
	return l, nil
}

func (l *Lab) setUp(ctx context.Context) error {
	if err := writeKeyPair(l.KeyFile()); err != nil {
		return err
	}
	if err := l.createHub(ctx); err != nil {
		return err
	}
	// Written last, so that a half-made lab cannot be opened.
	return writeJSON(filepath.Join(l.Dir(), "lab.json"), l.settings)
}

// Open returns a lab that is up.
func Open(name string) (*Lab, error) {
	if err := errors.Join(Available(), checkName("lab", name)); err != nil {
		return nil, err
	}
	l := &Lab{Name: name}
	err := readJSON(filepath.Join(l.Dir(), "lab.json"), &l.settings)
	if err == nil {
		_, err = os.Stat(namespacePath(l.hub()))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("lab %q is not up; start it with `airlift-lab up --lab %s`", name, name)
	}
	return l, err
}

// Dir holds the lab's state. It is removed with the lab.
func (l *Lab) Dir() string { return filepath.Join(labsDir, l.Name) }

// KeyFile is the SSH private key that every host accepts.
func (l *Lab) KeyFile() string { return filepath.Join(l.Dir(), "id_ed25519") }

// Remove destroys whatever there is of the named lab.
func Remove(ctx context.Context, name string) error {
	if err := errors.Join(Available(), checkName("lab", name)); err != nil {
		return err
	}
	return (&Lab{Name: name}).Destroy(ctx)
}

// Destroy ends the lab's hosts and the processes in its hub, and removes its files.
func (l *Lab) Destroy(ctx context.Context) error {
	unlock, err := lockDir(labsDir)
	if err != nil {
		return err
	}
	defer unlock()
	return l.destroy(ctx)
}

func (l *Lab) destroy(ctx context.Context) error {
	// The clients go first, since a daemon among them could ask for more hosts.
	for _, p := range l.places() {
		if err := p.empty(ctx); err != nil {
			return err
		}
	}
	names, err := listDir(l.hostsDir())
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := (&Host{lab: l, HostSpec: HostSpec{Name: name}}).Stop(ctx); err != nil {
			return err
		}
	}
	err = removeCgroup(ctx, l.cgroup())
	for _, p := range l.places() {
		err = errors.Join(err, deleteNamespace(ctx, p.namespace))
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(l.Dir())
}

// Clean destroys the labs that a crash or a reboot left behind, and returns their names.
func Clean(ctx context.Context) ([]string, error) {
	if err := Available(); err != nil {
		return nil, err
	}
	unlock, err := lockDir(labsDir)
	if err != nil {
		return nil, err
	}
	defer unlock()
	names, err := listDir(labsDir)
	if err != nil {
		return nil, err
	}
	var removed []string
	for _, name := range names {
		l, err := Open(name)
		inUse := err == nil && (l.Owner == nil || l.Owner.alive())
		if inUse {
			continue
		}
		if err := (&Lab{Name: name}).destroy(ctx); err != nil {
			return removed, err
		}
		removed = append(removed, name)
	}
	return removed, nil
}

func checkName(what, name string) error {
	if !namePattern.MatchString(name) {
		return fmt.Errorf("%s name %q may hold only a-z, 0-9 and -, and 40 characters at most", what, name)
	}
	return nil
}

func listDir(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func writeJSON(path string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, 0o600, text)
}

func readJSON(path string, value any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, value)
}
