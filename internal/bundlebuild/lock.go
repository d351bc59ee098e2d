package bundlebuild

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	lockFormat = 1
	lockHeader = "# The inputs of each layer of a bundle. `airlift bundle lock` writes this file.\n"
)

// The types of input.
const (
	typeDeb = "deb"
	// typeLicenses is the package of the texts that others' copyright files only refer to.
	typeLicenses  = "deb-licenses"
	typeModule    = "go-module"
	typeToolchain = "go-toolchain"
	typeFile      = "file"
)

var (
	// errStale means that a lock is out of date, which is normal. Resolving the inputs again fixes it.
	errStale = errors.New("the lock is stale")
	// errChanged means that a locked name and version now has other bytes. A person must find out why.
	errChanged = errors.New("an input is not what the lock says")

	// Digests become file names, and names and versions become arguments.
	digestPattern = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
	goSumPattern  = regexp.MustCompile(`^h1:[A-Za-z0-9+/]{43}=$`)
	wordPattern   = regexp.MustCompile(`^\w[\w.+~:/-]*$`)
)

// Lock fixes the inputs of each layer of a recipe.
type Lock struct {
	FormatVersion int           `yaml:"formatVersion"`
	Layers        []lockedLayer `yaml:"layers"`
	// refresh is the command that regenerates the lock.
	refresh string
}

type lockedLayer struct {
	Layer   string  `yaml:"layer"`
	Request string  `yaml:"request"`
	Inputs  []input `yaml:"inputs"`
}

type input struct {
	Type    string `yaml:"type"`
	Name    string `yaml:"name"`
	Version string `yaml:"version"`
	Digest  string `yaml:"digest"`
	// GoMod is the digest of a module's go.mod.
	GoMod string `yaml:"goMod,omitempty"`
}

func (in input) hasDigest() bool {
	if in.Type == typeModule {
		return goSumPattern.MatchString(in.Digest) && goSumPattern.MatchString(in.GoMod)
	}
	return digestPattern.MatchString(in.Digest)
}

// MarshalYAML gives each input one line, so that a lock's diff reads as a list of updates.
func (in input) MarshalYAML() (any, error) {
	type plain input
	var node yaml.Node
	err := node.Encode(plain(in))
	node.Style = yaml.FlowStyle
	return &node, err
}

// LockPath is where the recipe's lock is kept: beside it, as NAME.lock. The built-in recipe has none.
func (r Recipe) LockPath() string {
	if r.path == "" {
		return ""
	}
	return strings.TrimSuffix(r.path, filepath.Ext(r.path)) + ".lock"
}

// LoadLock reads the lock at path, or the recipe's own if path is empty. For a recipe that includes the built-in one,
// the built-in lock has the layers that its own does not list, and its own need not exist.
func LoadLock(recipe Recipe, path string) (Lock, error) {
	if !recipe.BuiltIn {
		return readLock(recipe, path)
	}
	lock := Lock{refresh: recipe.refreshCommand(path)}
	_, err := os.Stat(recipe.LockPath())
	if path != "" || !errors.Is(err, fs.ErrNotExist) {
		lock, err = readLock(recipe, path)
		if err != nil {
			return Lock{}, err
		}
	}
	builtIn, err := readLock(Recipe{}, "")
	lock.Layers = append(lock.Layers, builtIn.Layers...)
	return lock, err
}

func readLock(recipe Recipe, path string) (Lock, error) {
	lock := Lock{refresh: recipe.refreshCommand(path)}
	if path == "" {
		path = recipe.LockPath()
	}
	text, name, err := readOrBuiltIn(path, "bundle.lock")
	if errors.Is(err, fs.ErrNotExist) {
		return Lock{}, fmt.Errorf("there is no lock %s; make it with %s", name, lock.refresh)
	}
	if err != nil {
		return Lock{}, err
	}
	err = decode(text, lockFormat, &lock)
	if err == nil {
		err = lock.validate()
	}
	if err != nil {
		return Lock{}, fmt.Errorf("lock %s: %w; regenerate it with %s", name, err, lock.refresh)
	}
	return lock, nil
}

func (r Recipe) refreshCommand(lockPath string) string {
	if r.path == "" && lockPath == "" {
		return "`make lock` in a checkout, or `airlift bundle lock --lock FILE` and then build with that --lock"
	}
	command := "airlift bundle lock"
	if r.path != "" {
		command += " --recipe " + r.path
	}
	if lockPath != "" {
		command += " --lock " + lockPath
	}
	return "`" + command + "`"
}

func (l Lock) validate() error {
	for _, layer := range l.Layers {
		for i, in := range layer.Inputs {
			switch {
			case in.Type != typeFile && (!wordPattern.MatchString(in.Name) || !wordPattern.MatchString(in.Version)):
				return fmt.Errorf("%s: inputs[%d] needs a plain name and version", layer.Layer, i)
			case !in.hasDigest():
				return fmt.Errorf("%s: %s has a malformed digest", layer.Layer, in.Name)
			}
		}
	}
	return nil
}

func (l Lock) inputsOf(t target) ([]input, error) {
	if t.source == (roleAlone{}) {
		return nil, nil
	}
	for _, layer := range l.Layers {
		switch {
		case layer.Layer != t.String():
		case layer.Request != t.request(t):
			return nil, fmt.Errorf("%w: it was made for %q, and the recipe asks for %q",
				errStale, layer.Request, t.request(t))
		case len(layer.Inputs) > 0:
			return layer.Inputs, nil
		}
	}
	return nil, fmt.Errorf("%w: it does not list this layer", errStale)
}

func (l *Lock) add(t target, inputs []input) {
	if len(inputs) > 0 {
		l.Layers = append(l.Layers, lockedLayer{t.String(), t.request(t), inputs})
	}
}

// explain adds the remedy to an error that is the lock's.
func (l Lock) explain(err error) error {
	switch {
	case errors.Is(err, errStale):
		return fmt.Errorf("%w\nrefresh the lock with %s; "+
			"or let --refresh-stale take today's inputs for this build alone", err, l.refresh)
	case errors.Is(err, errChanged):
		return fmt.Errorf("%w\nfind out why; if you trust the new bytes, refresh the lock with %s", err, l.refresh)
	}
	return err
}

func (l Lock) text() ([]byte, error) {
	text := bytes.NewBufferString(lockHeader)
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	if err := encoder.Encode(l); err != nil {
		return nil, err
	}
	if err := encoder.Close(); err != nil {
		return nil, err
	}
	return text.Bytes(), nil
}
