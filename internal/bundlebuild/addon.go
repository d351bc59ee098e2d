package bundlebuild

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing/fstest"

	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/service/addon"
)

// maxRoleBytes bounds what is held in memory. Large programs belong in the component's tarball.
const maxRoleBytes = 256 << 20

// addonSource adds an Ansible role to a component's layer. The role is a part of the recipe, so no lock lists it.
type addonSource struct {
	// Role is the path of its directory, or of a .tar.gz of that.
	Role string `yaml:"role"`
}

// role is an addon's role, read and checked.
type role struct {
	files fstest.MapFS
	size  int
	addon.Declaration
}

// readRole returns the zero role for a component that is no addon.
func (r Recipe) readRole(c component) (found role, err error) {
	if c.Addon == nil {
		return found, nil
	}
	if c.Addon.Role == "" {
		return found, errors.New("it needs addon.role")
	}
	location := r.locate(c.Addon.Role)
	info, err := os.Stat(location)
	if err != nil {
		return found, err
	}
	found.files = fstest.MapFS{}
	if info.IsDir() {
		err = found.readDirectory(os.DirFS(location))
	} else {
		err = found.readTarball(location)
	}
	if err == nil {
		found.Declaration, err = found.declare(c.Name)
	}
	if err != nil {
		return found, fmt.Errorf("role %s: %w", location, err)
	}
	return found, nil
}

func (r *role) declare(name string) (addon.Declaration, error) {
	if r.files["tasks/main.yml"] == nil && r.files["tasks/main.yaml"] == nil {
		return addon.Declaration{}, errors.New("it has no tasks/main.yml")
	}
	return addon.Declare(name, r.files)
}

func (r *role) readDirectory(tree fs.FS) error {
	return fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case entry.IsDir():
			return nil
		}
		info, err := fs.Stat(tree, name)
		if err != nil {
			return err
		}
		if !info.Mode().IsRegular() {
			return fmt.Errorf("%s is neither a file nor a link to one", name)
		}
		file, err := tree.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		return r.add(name, file)
	})
}

// readTarball takes the role from the top of the archive, or from the one directory there.
func (r *role) readTarball(location string) error {
	if err := eachFile(location, r.add); err != nil {
		return err
	}
	top, err := r.files.ReadDir(".")
	if err != nil || len(top) != 1 || top[0].Name() == "tasks" {
		return err
	}
	inner := fstest.MapFS{}
	for name, file := range r.files {
		inner[strings.TrimPrefix(name, top[0].Name()+"/")] = file
	}
	r.files = inner
	return nil
}

// add drops the file's mode, which a checkout or an archive may have changed. Tasks set modes themselves.
func (r *role) add(name string, content io.Reader) error {
	if !fs.ValidPath(name) {
		return fmt.Errorf("%q lies outside it", name)
	}
	data, err := io.ReadAll(io.LimitReader(content, int64(maxRoleBytes-r.size+1)))
	if err != nil {
		return err
	}
	r.size += len(data)
	if r.size > maxRoleBytes {
		return fmt.Errorf("it is larger than %d MiB; give its programs as the component's tarball", maxRoleBytes>>20)
	}
	r.files[name] = &fstest.MapFile{Data: data}
	return nil
}

func (r *role) digest() (string, error) {
	packed, err := bundle.Pack(io.Discard, bundle.Component{}, r.files)
	return packed.Digest, err
}

func (r *role) writeTo(tree, name string) error {
	for file, content := range r.files {
		if err := writeFile(tree, path.Join("roles", name, file), content.Data, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// addonsDocument returns none for a bundle without addons.
func addonsDocument(layers []builtLayer) ([]bundle.Document, error) {
	var offers []addon.Offer
	for _, layer := range layers {
		listed := func(o addon.Offer) bool { return o.Name == layer.Name && o.Version == layer.Version }
		if layer.declaration != nil && !slices.ContainsFunc(offers, listed) {
			offers = append(offers, addon.Offer{Name: layer.Name, Version: layer.Version, Declaration: *layer.declaration})
		}
	}
	if len(offers) == 0 {
		return nil, nil
	}
	text, err := json.MarshalIndent(offers, "", "  ")
	return []bundle.Document{{Name: addon.DocumentName, Content: text}}, err
}

// roleAlone is the source of an addon that has nothing but its role, and so no inputs.
type roleAlone struct{}

func (roleAlone) validate(target) error                                 { return nil }
func (roleAlone) request(target) string                                 { return "" }
func (roleAlone) resolve(context.Context, job) ([]input, error)         { return nil, nil }
func (roleAlone) build(context.Context, job, []input) (contents, error) { return contents{}, nil }
