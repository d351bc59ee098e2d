package bundlebuild

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/atomicfile"
	"airlift.example/airlift/internal/service/addon"
)

// builderRevision is part of each cache key. Raise it when a change to this
// package gives another layer for the same recipe and inputs.
const builderRevision = 3

// contents is what a source reports about the tree that it has filled.
type contents struct {
	// version is set if it is more exact than the recipe's.
	version string
	parts   []part
}

// builtLayer is an open layer of the cache.
type builtLayer struct {
	bundle.Component
	Parts []part
	file  *os.File
	// declaration is set for an addon.
	declaration *addon.Declaration
}

func (t target) describe() bundle.Component {
	return bundle.Component{Name: t.Name, Version: t.Version, Architecture: t.arch, OSRelease: t.osRelease()}
}

func (w *workspace) layersDir() string { return filepath.Join(w.CacheDir, "layers") }

// layer builds the layer unless the cache has it.
func (w *workspace) layer(ctx context.Context, t target, inputs []input) (builtLayer, error) {
	if err := t.checkAge(inputs); err != nil {
		return builtLayer{}, err
	}
	role, err := w.recipe.readRole(t.component)
	if err != nil {
		return builtLayer{}, err
	}
	layer, err := w.layerWithRole(ctx, t, inputs, role)
	if t.Addon != nil {
		layer.declaration = &role.Declaration
	}
	return layer, err
}

func (w *workspace) layerWithRole(ctx context.Context, t target, inputs []input, role role) (builtLayer, error) {
	// Another release of Go may compress in another way.
	decisive := []any{builderRevision, runtime.Version(), t.arch, t.component, inputs}
	if t.Addon != nil {
		digest, err := role.digest()
		if err != nil {
			return builtLayer{}, err
		}
		decisive = append(decisive, digest)
	}
	key, err := json.Marshal(decisive)
	if err != nil {
		return builtLayer{}, err
	}
	entry := filepath.Join(w.layersDir(), fmt.Sprintf("%x", sha256.Sum256(key)))
	if layer, err := openCached(entry); err == nil {
		fmt.Fprintf(w.Progress, "%s: cached\n", t)
		return layer, nil
	}
	fmt.Fprintf(w.Progress, "%s: building\n", t)
	start := time.Now()
	if err := w.buildInto(ctx, t, inputs, role, entry); err != nil {
		return builtLayer{}, err
	}
	fmt.Fprintf(w.Progress, "%s: built in %s\n", t, time.Since(start).Round(time.Second))
	return openCached(entry)
}

func (w *workspace) buildInto(ctx context.Context, t target, inputs []input, role role, entry string) error {
	j, err := w.newJob(t)
	if err != nil {
		return err
	}
	defer os.RemoveAll(j.work)
	made, err := t.build(ctx, j, inputs)
	if err != nil {
		return err
	}
	if err := role.writeTo(j.tree(), t.Name); err != nil {
		return err
	}
	for _, p := range made.parts {
		if len(p.Notices) == 0 {
			fmt.Fprintf(w.Progress, "WARNING: %s: %s comes with no licence file\n", t, p.Name)
		}
	}
	layer := builtLayer{Component: t.describe(), Parts: made.parts}
	layer.Version = cmp.Or(made.version, layer.Version)
	err = atomicfile.Replace(entry+".tar.gz", 0o644, func(out io.Writer) (err error) {
		layer.Component, err = bundle.Pack(out, layer.Component, os.DirFS(j.tree()))
		return err
	})
	if err != nil {
		return err
	}
	description, err := json.Marshal(layer)
	if err != nil {
		return err
	}
	return atomicfile.Write(entry+".json", 0o644, description)
}

func openCached(entry string) (layer builtLayer, err error) {
	description, err := os.ReadFile(entry + ".json")
	if err != nil {
		return layer, err
	}
	if err := json.Unmarshal(description, &layer); err != nil {
		return layer, err
	}
	layer.file, err = os.Open(entry + ".tar.gz")
	if err != nil {
		return layer, err
	}
	if err := (bundle.Layer{Component: layer.Component, Data: layer.file}).Verify(); err != nil {
		_ = layer.file.Close()
		return layer, err
	}
	return layer, nil
}

func writeFile(tree, name string, content []byte, mode fs.FileMode) error {
	target := filepath.Join(tree, name)
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	return os.WriteFile(target, content, mode)
}
