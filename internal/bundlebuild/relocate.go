package bundlebuild

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// The launcher starts a program through the layer's own loader, which then
// finds the layer's C library and locale instead of the host's.
const launcher = `#!/bin/sh
layer=${0%%/bin/*}
LOCPATH=$layer/lib/locale exec %s"$layer/libexec/ld.so" --library-path "$layer/lib" --argv0 "$0" %s "$@"
`

func (p program) launcher(name, emulator string) []byte {
	if emulator != "" {
		emulator += " "
	}
	command := append([]string{`"$layer/libexec/` + name + `"`}, p.Arguments...)
	return fmt.Appendf(nil, launcher, emulator, strings.Join(command, " "))
}

// relocator copies files from unpacked packages into a layer, along with the
// shared objects that they need.
type relocator struct {
	packages fs.FS
	tree     string
	// taken holds the paths of the files that were copied.
	taken map[string]bool
}

func (r *relocator) addProgram(name string, p program) error {
	content, err := fs.ReadFile(r.packages, p.Path)
	if err != nil {
		return err
	}
	loader, err := loaderOf(content)
	if err != nil {
		return fmt.Errorf("%s: %w", p.Path, err)
	}
	if err := r.addLibrary(loader, "libexec/ld.so", 0o755); err != nil {
		return err
	}
	return r.add(p.Path, "libexec/"+name, 0o755)
}

func (r *relocator) add(from, to string, mode fs.FileMode) error {
	content, err := fs.ReadFile(r.packages, from)
	if err != nil {
		return err
	}
	r.take(from)
	if err := writeFile(r.tree, to, content, mode); err != nil {
		return err
	}
	if !bytes.HasPrefix(content, []byte(elf.ELFMAG)) {
		return nil
	}
	object, err := elf.NewFile(bytes.NewReader(content))
	if err != nil {
		return fmt.Errorf("%s: %w", from, err)
	}
	libraries, err := object.ImportedLibraries()
	if err != nil {
		return fmt.Errorf("%s: %w", from, err)
	}
	for _, library := range libraries {
		// The loader is in memory already by the time that libc asks for it.
		if strings.HasPrefix(library, "ld-linux") {
			continue
		}
		if err := r.addLibrary(library, "lib/"+library, 0o644); err != nil {
			return fmt.Errorf("%s: %w", from, err)
		}
	}
	return nil
}

// take also notes where a link leads, which may be into another package.
func (r *relocator) take(name string) {
	for !r.taken[name] {
		r.taken[name] = true
		if target, err := fs.ReadLink(r.packages, name); err == nil {
			name = path.Join(path.Dir(name), target)
		}
	}
}

func (r *relocator) addLibrary(name, to string, mode fs.FileMode) error {
	if _, err := os.Stat(filepath.Join(r.tree, to)); err == nil {
		return nil
	}
	found, err := fs.Glob(r.packages, "usr/lib/*-linux-gnu/"+name)
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return fmt.Errorf("needs %s, which none of the packages has", name)
	}
	return r.add(found[0], to, mode)
}

func loaderOf(program []byte) (string, error) {
	object, err := elf.NewFile(bytes.NewReader(program))
	if err != nil {
		return "", err
	}
	for _, segment := range object.Progs {
		if segment.Type == elf.PT_INTERP {
			name, err := io.ReadAll(segment.Open())
			return path.Base(strings.TrimRight(string(name), "\x00")), err
		}
	}
	return "", fmt.Errorf("not a dynamically linked %s program", object.Machine)
}
