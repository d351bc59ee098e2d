package bundlebuild

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
)

// goSource builds static programs from Go modules, at the component's version.
type goSource struct {
	// Programs maps a name in bin/ to its main package.
	Programs map[string]string `yaml:"programs"`
	// VersionVariable is set by the linker, for a program that has no version in its source.
	VersionVariable string `yaml:"versionVariable"`
}

func (s *goSource) build(ctx context.Context, version, work, tree string) error {
	env := []string{"CGO_ENABLED=0", "GOOS=linux", "GOARCH=" + runtime.GOARCH, "GOWORK=off"}
	// `go install` refuses etcd for its replace directives, so a module of our own requires it.
	steps := [][]string{{"mod", "init", "layer"}}
	get := []string{"get", "-tool"}
	for _, pkg := range s.Programs {
		get = append(get, pkg+"@v"+version)
	}
	steps = append(steps, get)

	flags := "-s -w"
	if s.VersionVariable != "" {
		flags += fmt.Sprintf(" -X %s=%s", s.VersionVariable, version)
	}
	for name, pkg := range s.Programs {
		steps = append(steps, []string{"build", "-trimpath", "-buildvcs=false", "-ldflags", flags, "-o", filepath.Join(tree, "bin", name), pkg})
	}
	for _, args := range steps {
		if _, err := run(ctx, work, env, "go", args...); err != nil {
			return err
		}
	}
	return nil
}
