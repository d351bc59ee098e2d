package bundlebuild

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// A command's imports make many objects and little garbage, so it collects less often than Python's default.
const pythonCommand = `#!/bin/sh
exec "${0%%/*}/python3" -P -c 'import gc, sys
gc.set_threshold(100_000)
sys.argv[0] = "%s"
from %s import main
main()' "$@"
`

// python finishes a layer whose bin/python3 is an interpreter.
type python struct {
	// StandardLibrary is shipped as byte-code alone, which halves it.
	StandardLibrary string `yaml:"standardLibrary"`
	// Packages keep their source, from which Ansible assembles its modules.
	Packages string `yaml:"packages"`
	// Commands maps a name in bin/ to the module whose main it runs.
	Commands map[string]string `yaml:"commands"`
}

func (p *python) finish(ctx context.Context, tree string) error {
	// Layers carry no file times, so byte-code cannot be validated by them.
	for _, target := range [][]string{{p.Packages}, {"-b", p.StandardLibrary}} {
		args := append([]string{"-m", "compileall", "-q", "--invalidation-mode", "unchecked-hash"}, target...)
		if _, err := run(ctx, tree, nil, filepath.Join(tree, "bin", "python3"), args...); err != nil {
			return err
		}
	}
	for name, module := range p.Commands {
		if err := writeFile(tree, "bin/"+name, fmt.Appendf(nil, pythonCommand, name, module), 0o755); err != nil {
			return err
		}
	}
	return filepath.WalkDir(filepath.Join(tree, p.StandardLibrary), func(name string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(name) != ".py" {
			return err
		}
		return os.Remove(name)
	})
}
