package bundlebuild

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"airlift.example/airlift/image"
	"airlift.example/airlift/internal/manifest"
)

const recipeFormat = 1

var (
	componentPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]*$`)
	programPattern   = regexp.MustCompile(`^\w[\w.+-]*$`)
)

// Recipe lists the components of a bundle and where each comes from.
type Recipe struct {
	FormatVersion int `yaml:"formatVersion"`
	// Architectures defaults to that of the build machine.
	Architectures []string    `yaml:"architectures"`
	Components    []component `yaml:"components"`
	// BuiltIn puts the components of the built-in recipe before these.
	BuiltIn bool `yaml:"builtIn"`
	// path is empty for the built-in recipe.
	path string
}

// A component's JSON is part of its cache key, so it leaves out what has no
// bearing on the layer's bytes, such as where an input is fetched from.
type component struct {
	Name    string `yaml:"name"`
	Version string `yaml:"version"`
	Default bool   `yaml:"default" json:"-"`
	// Architectures defaults to the recipe's.
	Architectures []string          `yaml:"architectures" json:"-"`
	Go            *goSource         `yaml:"go"`
	Debian        *debianSource     `yaml:"debian"`
	Repository    *repositorySource `yaml:"repository"`
	Tarball       *tarballSource    `yaml:"tarball"`
	Addon         *addonSource      `yaml:"addon"         json:"-"`
}

// source is one way to make a component's layers.
type source interface {
	validate(target) error
	// request sums up what decides the inputs. A lock made for another request is stale.
	request(target) string
	// resolve finds the inputs that are served today.
	resolve(context.Context, job) ([]input, error)
	// build fills the job's tree from exactly these inputs.
	build(context.Context, job, []input) (contents, error)
}

// target is a component for one architecture, which gives one layer.
type target struct {
	component
	architecture
	source
}

func (t target) osRelease() string {
	if t.Repository == nil {
		return ""
	}
	return t.Repository.OSRelease
}

func (t target) String() string {
	return fmt.Sprintf("%s %s (%s)", t.Name, t.Version, t.describe().Platform())
}

// LoadRecipe reads the recipe at path, or the built-in one if path is empty.
func LoadRecipe(path string) (Recipe, error) {
	recipe := Recipe{path: path}
	text, name, err := readOrBuiltIn(path, "bundle.yaml")
	if err != nil {
		return Recipe{}, err
	}
	if err := recipe.read(text); err != nil {
		return Recipe{}, fmt.Errorf("recipe %s: %w", name, err)
	}
	return recipe, nil
}

func (r *Recipe) read(text []byte) error {
	if err := decode(text, recipeFormat, r); err != nil {
		return err
	}
	for i, c := range r.Components {
		if c.Name == "" || c.Version == "" {
			return fmt.Errorf("components[%d] needs a name and a version", i)
		}
		// A mistake in a role should not cost a build of several minutes.
		if _, err := r.readRole(c); err != nil {
			return fmt.Errorf("component %s: %w", c.Name, err)
		}
	}
	if r.BuiltIn {
		builtIn, err := LoadRecipe("")
		if err != nil {
			return err
		}
		r.Components = append(builtIn.Components, r.Components...)
	}
	_, err := r.targets()
	return err
}

func readOrBuiltIn(path, builtIn string) (text []byte, name string, err error) {
	if path == "" {
		text, err = image.Recipes().ReadFile(builtIn)
		return text, builtIn, err
	}
	text, err = os.ReadFile(path)
	return text, path, err
}

// decode reads the version first, since another format may have any other fields.
func decode(text []byte, format int, into any) error {
	var header struct {
		FormatVersion int `yaml:"formatVersion"`
	}
	if err := yaml.Unmarshal(text, &header); err != nil {
		return manifest.Explain(err, text)
	}
	if header.FormatVersion != format {
		return fmt.Errorf("formatVersion is %d; this Airlift reads %d", header.FormatVersion, format)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if !errors.Is(decoder.Decode(new(any)), io.EOF) {
		return errors.New("it holds more than one YAML document")
	}
	return nil
}

// locate finds a file that the recipe names, which is relative to the recipe.
func (r Recipe) locate(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(r.path), path)
}

func (r Recipe) targets() ([]target, error) {
	if len(r.Components) == 0 {
		return nil, errors.New("it lists no components")
	}
	var all []target
	for _, c := range r.Components {
		targets, err := c.targets(r.Architectures)
		if err != nil {
			return nil, fmt.Errorf("component %s: %w", c.Name, err)
		}
		for _, t := range targets {
			if slices.ContainsFunc(all, func(other target) bool { return other.String() == t.String() }) {
				return nil, fmt.Errorf("%s is listed twice", t)
			}
			all = append(all, t)
		}
	}
	return all, nil
}

func (c component) targets(architectures []string) ([]target, error) {
	if !componentPattern.MatchString(c.Name) {
		return nil, errors.New("its name may hold only a-z, 0-9, - and _")
	}
	if c.Addon != nil && (len(c.Version) > 16 || strings.HasPrefix(c.Version, "v")) {
		return nil, errors.New(`an addon's version has at most 16 characters, and no "v" before it`)
	}
	from, err := c.onlySource()
	if err != nil {
		return nil, err
	}
	if len(c.Architectures) > 0 {
		architectures = c.Architectures
	} else if len(architectures) == 0 {
		architectures = []string{runtime.GOARCH}
	}
	var targets []target
	for _, name := range architectures {
		t := target{component: c, source: from}
		t.architecture, err = architectureNamed(name)
		if err != nil {
			return nil, err
		}
		if err := from.validate(t); err != nil {
			return nil, err
		}
		targets = append(targets, t)
	}
	return targets, nil
}

func (c component) onlySource() (source, error) {
	var sources []source
	if c.Go != nil {
		sources = append(sources, c.Go)
	}
	if c.Debian != nil {
		sources = append(sources, c.Debian)
	}
	if c.Repository != nil {
		sources = append(sources, c.Repository)
	}
	if c.Tarball != nil {
		sources = append(sources, c.Tarball)
	}
	if len(sources) == 0 && c.Addon != nil {
		return roleAlone{}, nil
	}
	if len(sources) != 1 {
		return nil, errors.New("it needs exactly one of go, debian, repository and tarball")
	}
	return sources[0], nil
}

func validatePrograms[T any](programs map[string]T) error {
	if len(programs) == 0 {
		return errors.New("it lists no programs")
	}
	for name := range programs {
		if !programPattern.MatchString(name) {
			return fmt.Errorf("%q cannot be the name of a program in bin/", name)
		}
	}
	return nil
}
