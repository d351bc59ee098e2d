package bundlebuild

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// toolchain is a release of Go on this machine.
type toolchain struct {
	input
	root string
}

func findToolchain(ctx context.Context, dir string, env []string) (toolchain, error) {
	out, err := run(ctx, dir, env, "go", "env", "-json", "GOVERSION", "GOROOT", "GOEXPERIMENT")
	if err != nil {
		return toolchain{}, err
	}
	var settings map[string]string
	if err := json.Unmarshal([]byte(out), &settings); err != nil {
		return toolchain{}, err
	}
	if experiment := settings["GOEXPERIMENT"]; experiment != "" {
		return toolchain{}, fmt.Errorf("GOEXPERIMENT=%s would change the programs; unset it", experiment)
	}
	version, _, _ := strings.Cut(settings["GOVERSION"], " ")
	digest, err := digestOfGoSource(os.DirFS(filepath.Join(settings["GOROOT"], "src")))
	found := input{Type: typeToolchain, Name: "go", Version: version, Digest: digest}
	return toolchain{found, settings["GOROOT"]}, err
}

// lockedToolchain relies on go to fetch the release that env names, if it is another one itself.
func lockedToolchain(ctx context.Context, dir string, env []string, locked input) (toolchain, error) {
	if locked.Type != typeToolchain {
		return toolchain{}, fmt.Errorf("%w: the first input is not the Go toolchain", errStale)
	}
	found, err := findToolchain(ctx, dir, env)
	if err != nil && strings.Contains(err.Error(), "go: download") {
		return toolchain{}, fmt.Errorf("%w: %s is not available: %w", errStale, locked.Version, err)
	}
	if err == nil && found.input != locked {
		// Distributions patch Go and keep its version, so this is no sign of tampering.
		return toolchain{}, fmt.Errorf("%w: the source of the %s in %s has the digest %s, not %s",
			errStale, found.Version, found.root, found.Digest, locked.Digest)
	}
	return found, err
}

// digestOfGoSource covers the source of the compiler and the standard library,
// which unlike their binaries is the same on every kind of build machine.
func digestOfGoSource(source fs.FS) (string, error) {
	hash := sha256.New()
	err := fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		isSource := slices.Contains([]string{".go", ".s", ".h"}, path.Ext(name)) && !strings.HasSuffix(name, "_test.go")
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == "testdata":
			return fs.SkipDir
		case entry.IsDir() || !isSource:
			return nil
		}
		content, err := fs.ReadFile(source, name)
		fmt.Fprintf(hash, "%x  %s\n", sha256.Sum256(content), name)
		return err
	})
	return fmt.Sprintf("%s%x", sha256Prefix, hash.Sum(nil)), err
}

// part is the standard library, which is linked into every program.
func (t toolchain) part() (part, error) {
	notices, err := noticesIn(os.DirFS(t.root), ".")
	version := strings.TrimPrefix(t.Version, "go")
	return part{Name: "stdlib", Version: version, URL: moduleURL("stdlib", version), Notices: notices}, err
}
