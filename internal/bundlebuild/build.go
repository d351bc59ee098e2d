// Package bundlebuild builds a bundle from a recipe and its lock. It is the
// only part of Airlift that uses the network: through go and apt, and for the
// URL of a tarball.
package bundlebuild

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/atomicfile"
)

// The documents of every bundle.
const (
	SBOMName     = "sbom.cdx.json"
	LicensesName = "licenses.txt"
	LockName     = "bundle.lock"
)

// Builder locks recipes and builds their bundles.
type Builder struct {
	// CacheDir keeps built layers in layers/, and packages and tarballs in downloads/.
	CacheDir string
	// RefreshStale makes Build warn, and resolve a layer's inputs again, where its lock is stale.
	RefreshStale bool
	Progress     io.Writer
}

// Lock finds today's inputs of every layer, and writes them to path.
func (b Builder) Lock(ctx context.Context, recipe Recipe, path string) error {
	targets, err := recipe.targets()
	if err != nil {
		return err
	}
	w, err := b.openWorkspace(recipe, path)
	if err != nil {
		return err
	}
	defer w.close()
	lock := Lock{FormatVersion: lockFormat}
	for _, t := range targets {
		inputs, err := w.resolveInputs(ctx, t)
		if err != nil {
			return fmt.Errorf("%s: %w", t, err)
		}
		fmt.Fprintf(b.Progress, "%s: locked %d inputs\n", t, len(inputs))
		lock.add(t, inputs)
	}
	text, err := lock.text()
	if err != nil {
		return err
	}
	return atomicfile.Write(path, 0o644, text)
}

// Build writes the recipe's bundle to path. One Airlift gives the same bytes for the same recipe, lock and key.
func (b Builder) Build(ctx context.Context, recipe Recipe, lock Lock, privateKey []byte, path string) error {
	// A bad key should not cost a build of several minutes.
	if err := bundle.Write(io.Discard, privateKey, nil); err != nil {
		return err
	}
	targets, err := recipe.targets()
	if err != nil {
		return err
	}
	w, err := b.openWorkspace(recipe, path)
	if err != nil {
		return err
	}
	defer w.close()

	var built []builtLayer
	var layers []bundle.Layer
	used := Lock{FormatVersion: lockFormat}
	for _, t := range targets {
		layer, inputs, err := w.lockedLayer(ctx, t, lock)
		if err != nil {
			return fmt.Errorf("%s: %w", t, lock.explain(err))
		}
		defer layer.file.Close()
		layer.Default = t.Default
		built = append(built, layer)
		layers = append(layers, bundle.Layer{Component: layer.Component, Data: layer.file})
		used.add(t, inputs)
	}
	documents, err := documentsOf(built, used)
	if err != nil {
		return err
	}
	return atomicfile.Replace(path, 0o644, func(out io.Writer) error {
		return bundle.Write(out, privateKey, layers, documents...)
	})
}

func documentsOf(layers []builtLayer, used Lock) ([]bundle.Document, error) {
	sbom, err := sbomOf(layers)
	if err != nil {
		return nil, err
	}
	lock, err := used.text()
	if err != nil {
		return nil, err
	}
	addons, err := addonsDocument(layers)
	return append([]bundle.Document{
		{Name: SBOMName, Content: sbom},
		{Name: LicensesName, Content: licensesOf(layers)},
		{Name: LockName, Content: lock},
	}, addons...), err
}

// workspace holds what the layers of one run share.
type workspace struct {
	Builder
	recipe  Recipe
	scratch string
	// indexes holds each apt index that has been fetched.
	indexes map[string]aptIndex
}

// job is the work on one layer, in an empty directory.
type job struct {
	*workspace
	target
	work string
}

func (j job) tree() string { return filepath.Join(j.work, "layer") }

func (b Builder) openWorkspace(recipe Recipe, out string) (w *workspace, err error) {
	b.CacheDir, err = filepath.Abs(b.CacheDir)
	if err != nil {
		return nil, err
	}
	w = &workspace{Builder: b, recipe: recipe, indexes: map[string]aptIndex{}}
	for _, dir := range []string{w.layersDir(), w.downloadsDir(), filepath.Dir(out)} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return nil, err
		}
	}
	w.scratch, err = os.MkdirTemp(b.CacheDir, "work-")
	return w, err
}

func (w *workspace) close() { _ = os.RemoveAll(w.scratch) }

func (w *workspace) newJob(t target) (job, error) {
	work, err := os.MkdirTemp(w.scratch, "job-")
	return job{w, t, work}, err
}

func (w *workspace) resolveInputs(ctx context.Context, t target) ([]input, error) {
	j, err := w.newJob(t)
	if err != nil {
		return nil, err
	}
	inputs, err := t.resolve(ctx, j)
	if err != nil {
		return nil, err
	}
	return inputs, t.checkAge(inputs)
}

// lockedLayer also returns the inputs that the layer was made of.
func (w *workspace) lockedLayer(ctx context.Context, t target, lock Lock) (builtLayer, []input, error) {
	var layer builtLayer
	inputs, err := lock.inputsOf(t)
	if err == nil {
		layer, err = w.layer(ctx, t, inputs)
	}
	mayRefresh := w.RefreshStale && errors.Is(err, errStale) && ctx.Err() == nil
	if !mayRefresh {
		return layer, inputs, err
	}
	fmt.Fprintf(w.Progress, "WARNING: %s: %v\n", t, err)
	fmt.Fprintf(w.Progress, "WARNING: taking today's inputs for this build alone; refresh the lock with %s\n",
		lock.refresh)
	inputs, err = w.resolveInputs(ctx, t)
	if err != nil {
		return builtLayer{}, nil, err
	}
	layer, err = w.layer(ctx, t, inputs)
	return layer, inputs, err
}
