package bundlebuild

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// debianSource makes programs from Debian packages run on any Linux host: the
// layer holds their shared objects and their dynamic loader.
type debianSource struct {
	Suite    string   `yaml:"suite"`
	Packages []string `yaml:"packages"`
	// Programs maps a name in bin/ to a program in the packages.
	Programs map[string]program `yaml:"programs"`
	// Trees maps a directory of the layer to patterns of what to copy into it.
	Trees map[string][]string `yaml:"trees"`
	// Exclude holds patterns of layer paths to leave out of the trees.
	Exclude []string `yaml:"exclude"`
	Python  *python  `yaml:"python"`
	// VersionCommand is run from bin/. It proves that the layer works, and tells the exact version.
	VersionCommand []string `yaml:"versionCommand"`
}

type program struct {
	Path      string   `yaml:"path"`
	Arguments []string `yaml:"arguments"`
}

var versionPattern = regexp.MustCompile(`\d+(\.\d+)+`)

// build returns the exact version, since Debian serves only the newest patch release.
func (s *debianSource) build(ctx context.Context, pin, work, tree string) (string, error) {
	root := filepath.Join(work, "root")
	// The extract variant runs no maintainer script, so it needs neither root nor a chroot.
	_, err := run(ctx, work, nil, "mmdebstrap", "--variant=extract", "--mode=chrootless",
		"--include="+strings.Join(s.Packages, ","), s.Suite, root)
	if err != nil {
		return "", err
	}
	if err := s.assemble(root, tree); err != nil {
		return "", err
	}
	if s.Python != nil {
		if err := s.Python.finish(ctx, tree); err != nil {
			return "", err
		}
	}
	env := []string{"LC_ALL=C.UTF-8", "HOME=" + work}
	out, err := run(ctx, work, env, filepath.Join(tree, "bin", s.VersionCommand[0]), s.VersionCommand[1:]...)
	if err != nil {
		return "", err
	}
	version := versionPattern.FindString(out)
	if !strings.HasPrefix(version+".", pin+".") {
		return "", fmt.Errorf("the recipe pins %s, but Debian %s has version %q", pin, s.Suite, version)
	}
	return version, nil
}

func (s *debianSource) assemble(rootDir, tree string) error {
	// os.Root keeps an absolute link in a package from reaching the build machine's own files.
	root, err := os.OpenRoot(rootDir)
	if err != nil {
		return err
	}
	defer root.Close()
	files := &relocator{packages: root.FS(), tree: tree}

	for dir, patterns := range s.Trees {
		for _, pattern := range patterns {
			if err := s.copyMatches(files, pattern, dir); err != nil {
				return err
			}
		}
	}
	for name, p := range s.Programs {
		if err := files.addProgram(name, p); err != nil {
			return err
		}
	}
	return nil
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
