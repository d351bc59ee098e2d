package bundlebuild

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// debianSource makes programs from Debian packages run on any Linux host: the
// layer holds their shared objects and their dynamic loader.
type debianSource struct {
	archive `yaml:",inline"`
	// Programs maps a name in bin/ to a program in the packages.
	Programs map[string]program `yaml:"programs"`
	// Trees maps a directory of the layer to patterns of what to copy into it.
	Trees map[string][]string `yaml:"trees"`
	// Exclude holds patterns of layer paths to leave out of the trees.
	Exclude []string `yaml:"exclude"`
	Python  *python  `yaml:"python"`
	// VersionCommand is run from bin/. It proves that the layer works.
	VersionCommand []string `yaml:"versionCommand"`
}

type program struct {
	Path      string   `yaml:"path"`
	Arguments []string `yaml:"arguments"`
}

func (s *debianSource) validate(target) error {
	if len(s.VersionCommand) == 0 {
		return errors.New("it needs debian.versionCommand")
	}
	if err := s.check(); err != nil {
		return err
	}
	return validatePrograms(s.Programs)
}

// build reports the exact version, since Debian serves only the newest patch release.
func (s *debianSource) build(ctx context.Context, j job, inputs []input) (contents, error) {
	version, err := s.pinnedVersion(j.Version, inputs)
	if err != nil {
		return contents{}, err
	}
	packages, err := s.unpack(ctx, j, inputs)
	if err != nil {
		return contents{}, err
	}
	defer packages.Close()
	files := &relocator{packages: packages.FS(), tree: j.tree(), taken: map[string]bool{}}
	if err := s.assemble(files); err != nil {
		return contents{}, err
	}
	if err := s.finishPython(ctx, j); err != nil {
		return contents{}, err
	}
	if err := s.writeLaunchers(j.tree(), ""); err != nil {
		return contents{}, err
	}
	made := contents{version: version}
	for _, d := range packages.debs {
		if slices.ContainsFunc(d.files, func(name string) bool { return files.taken[name] }) {
			made.parts = append(made.parts, packages.part(d, "debian", s.Suite))
		}
	}
	return made, s.checkVersion(ctx, j, version)
}

func (s *debianSource) assemble(files *relocator) error {
	for _, dir := range slices.Sorted(maps.Keys(s.Trees)) {
		for _, pattern := range s.Trees[dir] {
			if err := s.copyMatches(files, pattern, dir); err != nil {
				return err
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Programs)) {
		if err := files.addProgram(name, s.Programs[name]); err != nil {
			return err
		}
	}
	return nil
}

func (s *debianSource) writeLaunchers(tree, emulator string) error {
	for name, p := range s.Programs {
		if err := writeFile(tree, "bin/"+name, p.launcher(name, emulator), 0o755); err != nil {
			return err
		}
	}
	return nil
}

// finishPython runs the layer's own interpreter. Meanwhile the launchers call
// any emulator by name, so that the kernel need not know of one.
func (s *debianSource) finishPython(ctx context.Context, j job) error {
	if s.Python == nil {
		return nil
	}
	emulator, err := j.emulator()
	if err != nil {
		return err
	}
	if err := s.writeLaunchers(j.tree(), emulator); err != nil {
		return err
	}
	return s.Python.finish(ctx, j.tree())
}

// checkVersion skips a layer of another architecture: nft, for one, needs a socket that qemu-user does not offer.
func (s *debianSource) checkVersion(ctx context.Context, j job, version string) error {
	if !j.isNative() {
		return nil
	}
	command := filepath.Join(j.tree(), "bin", s.VersionCommand[0])
	out, err := run(ctx, j.work, []string{"HOME=" + j.work}, command, s.VersionCommand[1:]...)
	if err == nil && !strings.Contains(out, version) {
		return fmt.Errorf("%s does not print the version %s:\n%s", s.VersionCommand[0], version, out)
	}
	return err
}

func (s *debianSource) copyMatches(files *relocator, pattern, dir string) error {
	matches, err := fs.Glob(files.packages, pattern)
	if err != nil {
		return fmt.Errorf("%s: %w", pattern, err)
	}
	if len(matches) == 0 {
		return fmt.Errorf("none of the packages has %s", pattern)
	}
	for _, from := range matches {
		if err := s.copyTree(files, from, path.Join(dir, path.Base(from))); err != nil {
			return err
		}
	}
	return nil
}

func (s *debianSource) copyTree(files *relocator, from, to string) error {
	return fs.WalkDir(files.packages, from, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		target := path.Join(to, strings.TrimPrefix(name, from))
		excluded := slices.ContainsFunc(s.Exclude, func(pattern string) bool {
			match, _ := path.Match(pattern, target)
			return match
		})
		switch {
		case excluded && entry.IsDir():
			return fs.SkipDir
		case excluded || entry.IsDir():
			return nil
		}
		return files.add(name, target, 0o644)
	})
}
