// Package bundlebuild builds a bundle's layers from a recipe. It is the only
// part of Airlift that uses the network, through the go and apt tools.
package bundlebuild

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/atomicfile"
)

// builderRevision is part of each cache key. Raise it when a change to this
// package gives another layer for the same recipe.
const builderRevision = 1

// Builder builds bundles for the architecture that it runs on.
type Builder struct {
	// CacheDir keeps each built layer, under a hash of its part of the recipe.
	CacheDir string
	Progress io.Writer
}

// Build writes the recipe's bundle to path.
func (b Builder) Build(ctx context.Context, recipe Recipe, privateKey []byte, path string) error {
	// A bad key should not cost a build of several minutes.
	if err := bundle.Write(io.Discard, privateKey, nil); err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(b.CacheDir, 0o755), os.MkdirAll(filepath.Dir(path), 0o755)); err != nil {
		return err
	}
	var layers []bundle.Layer
	for _, c := range recipe.Components {
		layer, file, err := b.layer(ctx, c)
		if err != nil {
			return fmt.Errorf("build %s %s: %w", c.Name, c.Version, err)
		}
		defer file.Close()
		layer.Default = c.Default
		layers = append(layers, layer)
	}
	return atomicfile.Replace(path, 0o644, func(w io.Writer) error { return bundle.Write(w, privateKey, layers) })
}

func (b Builder) layer(ctx context.Context, c component) (bundle.Layer, io.Closer, error) {
	key, err := json.Marshal([]any{builderRevision, runtime.GOARCH, c.Name, c.Version, c.Go, c.Debian, c.Repository})
	if err != nil {
		return bundle.Layer{}, nil, err
	}
	entry := filepath.Join(b.CacheDir, fmt.Sprintf("%x", sha256.Sum256(key)))
	if layer, file, err := openCached(entry); err == nil {
		fmt.Fprintf(b.Progress, "%s %s: cached\n", layer.Name, layer.Version)
		return layer, file, nil
	}
	fmt.Fprintf(b.Progress, "%s %s: building\n", c.Name, c.Version)
	start := time.Now()
	if err := b.buildInto(ctx, c, entry); err != nil {
		return bundle.Layer{}, nil, err
	}
	fmt.Fprintf(b.Progress, "%s %s: built in %s\n", c.Name, c.Version, time.Since(start).Round(time.Second))
	return openCached(entry)
}

func (b Builder) buildInto(ctx context.Context, c component, entry string) error {
	work, err := os.MkdirTemp(b.CacheDir, "work-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	if work, err = filepath.Abs(work); err != nil {
		return err
	}
	tree := filepath.Join(work, "layer")
	built := bundle.Component{Name: c.Name, Version: c.Version, Architecture: runtime.GOARCH}
	switch {
	case c.Go != nil:
		err = c.Go.build(ctx, c.Version, work, tree)
	case c.Debian != nil:
		built.Version, err = c.Debian.build(ctx, c.Version, work, tree)
	default:
		built.OSRelease, err = c.Repository.OSRelease, c.Repository.build(ctx, c.Version, work, tree)
	}
	if err != nil {
		return err
	}
	err = atomicfile.Replace(entry+".tar.gz", 0o644, func(w io.Writer) (err error) {
		built, err = bundle.Pack(w, built, os.DirFS(tree))
		return err
	})
	if err != nil {
		return err
	}
	description, err := json.Marshal(built)
	if err != nil {
		return err
	}
	return atomicfile.Write(entry+".json", 0o644, description)
}

func openCached(entry string) (bundle.Layer, io.Closer, error) {
	var layer bundle.Layer
	description, err := os.ReadFile(entry + ".json")
	if err != nil {
		return layer, nil, err
	}
	if err := json.Unmarshal(description, &layer.Component); err != nil {
		return layer, nil, err
	}
	file, err := os.Open(entry + ".tar.gz")
	if err != nil {
		return layer, nil, err
	}
	layer.Data = file
	if err := layer.Verify(); err != nil {
		return layer, nil, errors.Join(err, file.Close())
	}
	return layer, file, nil
}

// run runs a build tool in dir. Its error holds the tool's output.
func run(ctx context.Context, dir string, env []string, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if errors.Is(err, exec.ErrNotFound) {
		return "", fmt.Errorf("%s is not installed; building a bundle needs go and mmdebstrap", program)
	}
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, out)
	}
	return string(out), nil
}
