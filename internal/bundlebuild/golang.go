package bundlebuild

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/package-url/packageurl-go"
)

// goSource builds static programs from Go modules, at the component's version.
// `go install` refuses etcd for its replace directives, so a module of our own requires them.
type goSource struct {
	// Programs maps a name in bin/ to its main package.
	Programs map[string]string `yaml:"programs"`
	// VersionVariable is set by the linker, for a program that has no version in its source.
	VersionVariable string `yaml:"versionVariable"`
}

// module is one that is linked into the programs.
type module struct {
	Path, Version, Dir, Sum, GoModSum string
	// packageDirs are those of its packages that are linked.
	packageDirs []string
}

func (s *goSource) validate(target) error {
	for _, pkg := range s.Programs {
		if !wordPattern.MatchString(pkg) {
			return fmt.Errorf("%q is not the path of a Go package", pkg)
		}
	}
	return validatePrograms(s.Programs)
}

func (s *goSource) packages() []string { return slices.Sorted(maps.Values(s.Programs)) }

func (s *goSource) request(target) string { return "go: " + strings.Join(s.packages(), " ") }

// goEnvironment overrides those of the machine's settings that would change a program. Its proxy stays.
func goEnvironment(t target) []string {
	return []string{"CGO_ENABLED=0", "GOOS=linux", "GOARCH=" + t.arch, "GOAMD64=v1", "GOARM64=v8.0", "GOFIPS140=off",
		"GO111MODULE=on", "GOWORK=off", "GOFLAGS=-buildvcs=false"}
}

func (s *goSource) resolve(ctx context.Context, j job) ([]input, error) {
	env := goEnvironment(j.target)
	get := []string{"get", "-tool"}
	for _, pkg := range s.packages() {
		get = append(get, pkg+"@v"+j.Version)
	}
	for _, args := range [][]string{{"mod", "init", "layer"}, get} {
		if _, err := run(ctx, j.work, env, "go", args...); err != nil {
			return nil, err
		}
	}
	tools, err := findToolchain(ctx, j.work, env)
	if err != nil {
		return nil, err
	}
	modules, err := s.linked(ctx, j.work, env)
	inputs := []input{tools.input}
	for _, m := range modules {
		inputs = append(inputs, input{
			Type:    typeModule,
			Name:    m.Path,
			Version: m.Version,
			Digest:  m.Sum,
			GoMod:   m.GoModSum,
		})
	}
	return inputs, err
}

func (s *goSource) build(ctx context.Context, j job, inputs []input) (contents, error) {
	env := append(goEnvironment(j.target), "GOTOOLCHAIN="+inputs[0].Version)
	tools, err := lockedToolchain(ctx, j.work, env, inputs[0])
	if err != nil {
		return contents{}, err
	}
	if err := writeModule(j.work, tools.Version, inputs[1:]); err != nil {
		return contents{}, err
	}
	modules, err := s.linked(ctx, j.work, env)
	if err != nil && strings.Contains(err.Error(), "checksum mismatch") {
		return contents{}, fmt.Errorf("%w: %w", errChanged, err)
	}
	if err != nil {
		return contents{}, fmt.Errorf("%w, or its modules cannot be fetched: %w", errStale, err)
	}

	flags := "-s -w"
	if s.VersionVariable != "" {
		flags += fmt.Sprintf(" -X %s=%s", s.VersionVariable, j.Version)
	}
	for name, pkg := range s.Programs {
		args := []string{"build", "-trimpath", "-ldflags", flags, "-o", filepath.Join(j.tree(), "bin", name), pkg}
		if _, err := run(ctx, j.work, env, "go", args...); err != nil {
			return contents{}, err
		}
	}
	library, err := tools.part()
	if err != nil {
		return contents{}, err
	}
	made := contents{parts: []part{library}}
	for _, m := range modules {
		p, err := m.part()
		if err != nil {
			return contents{}, err
		}
		made.parts = append(made.parts, p)
	}
	return made, nil
}

// writeModule leaves go no choice: it refuses a module that is not listed, or has another digest.
func writeModule(dir, toolchain string, modules []input) error {
	mod := fmt.Appendf(nil, "module layer\ngo %s\n", strings.TrimPrefix(toolchain, "go"))
	var sum []byte
	for _, m := range modules {
		mod = fmt.Appendf(mod, "require %s %s\n", m.Name, m.Version)
		sum = fmt.Appendf(sum, "%s %s %s\n%[1]s %[2]s/go.mod %[4]s\n", m.Name, m.Version, m.Digest, m.GoMod)
	}
	if err := writeFile(dir, "go.mod", mod, 0o644); err != nil {
		return err
	}
	return writeFile(dir, "go.sum", sum, 0o644)
}

// linked downloads the modules that the programs are made of, and lists them in order.
func (s *goSource) linked(ctx context.Context, dir string, env []string) ([]*module, error) {
	out, err := run(ctx, dir, env, "go", append([]string{"list", "-deps", "-json=Dir,Module"}, s.packages()...)...)
	if err != nil {
		return nil, err
	}
	modules := map[string]*module{}
	decoder := json.NewDecoder(bytes.NewBufferString(out))
	for decoder.More() {
		var pkg struct {
			Dir    string
			Module *module
		}
		if err := decoder.Decode(&pkg); err != nil {
			return nil, err
		}
		if pkg.Module == nil {
			continue // the standard library
		}
		if modules[pkg.Module.Path] == nil {
			modules[pkg.Module.Path] = pkg.Module
		}
		m := modules[pkg.Module.Path]
		m.packageDirs = append(m.packageDirs, pkg.Dir)
	}
	byPath := func(a, b *module) int { return strings.Compare(a.Path, b.Path) }
	return slices.SortedFunc(maps.Values(modules), byPath), nil
}

// part looks beside each linked package and above it, since vendored code keeps its own licence there.
func (m *module) part() (part, error) {
	dirs := map[string]bool{".": true}
	for _, dir := range m.packageDirs {
		for dir = path.Clean("./" + strings.TrimPrefix(dir, m.Dir)); dir != "."; dir = path.Dir(dir) {
			dirs[dir] = true
		}
	}
	notices, err := noticesIn(os.DirFS(m.Dir), slices.Sorted(maps.Keys(dirs))...)
	return part{Name: m.Path, Version: m.Version, URL: moduleURL(m.Path, m.Version), Digest: m.Sum, Notices: notices}, err
}

func moduleURL(module, version string) string {
	namespace, name := path.Split(module)
	namespace = strings.TrimSuffix(namespace, "/")
	return packageurl.NewPackageURL(packageurl.TypeGolang, namespace, name, version, nil, "").String()
}
