package bundlebuild

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/package-url/packageurl-go"
)

// tarballSource takes ready-made programs from an upstream release.
type tarballSource struct {
	// Files maps an architecture to its tarball.
	Files map[string]remoteFile `yaml:"files" json:"-"`
	// Programs maps a name in bin/ to a pattern that matches one file in the tarball.
	Programs map[string]string `yaml:"programs"`
	// License names the release's licence in the bill of materials.
	License string `yaml:"license"`
	// LicenseFile is the path of its text, for a tarball that lacks it.
	LicenseFile string `yaml:"licenseFile" json:"-"`
}

func (s *tarballSource) validate(t target) error {
	file, ok := s.Files[t.arch]
	if !ok {
		return fmt.Errorf("tarball.files has nothing for %s", t.arch)
	}
	if err := file.validate(); err != nil {
		return fmt.Errorf("tarball.files.%s: %w", t.arch, err)
	}
	for _, pattern := range s.Programs {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("%q: %w", pattern, err)
		}
	}
	return validatePrograms(s.Programs)
}

func (s *tarballSource) request(t target) string { return "tarball: " + s.Files[t.arch].digest() }

// resolve fetches the tarball, so that a wrong digest shows before it is locked.
func (s *tarballSource) resolve(ctx context.Context, j job) ([]input, error) {
	if err := s.Files[j.arch].fetch(ctx, j); err != nil {
		return nil, err
	}
	inputs := []input{{Type: typeFile, Name: "tarball", Version: j.Version, Digest: s.Files[j.arch].digest()}}
	if s.LicenseFile == "" {
		return inputs, nil
	}
	digest, err := digestOfFile(j.recipe.locate(s.LicenseFile))
	return append(inputs, input{Type: typeFile, Name: "licenseFile", Version: j.Version, Digest: digest}), err
}

func (s *tarballSource) build(ctx context.Context, j job, inputs []input) (contents, error) {
	now, err := s.resolve(ctx, j)
	if err != nil {
		return contents{}, err
	}
	if !slices.Equal(now, inputs) {
		return contents{}, fmt.Errorf("%w: tarball.licenseFile has changed", errStale)
	}
	digest := inputs[0].Digest
	qualifiers := packageurl.QualifiersFromMap(map[string]string{"checksum": digest})
	url := packageurl.NewPackageURL(packageurl.TypeGeneric, "", j.Name, j.Version, qualifiers, "")
	p := part{Name: j.Name, Version: j.Version, Digest: digest, URL: url.String()}
	if s.License != "" {
		p.Licenses = []string{s.License}
	}
	p.Notices, err = s.unpack(j, j.downloadPath(digest))
	if err != nil {
		return contents{}, fmt.Errorf("%s: %w", s.Files[j.arch], err)
	}
	if s.LicenseFile != "" {
		text, err := os.ReadFile(j.recipe.locate(s.LicenseFile))
		if err != nil {
			return contents{}, err
		}
		p.Notices = append(p.Notices, notice{"licence", text})
	}
	if len(p.Notices) == 0 {
		return contents{}, fmt.Errorf("%s holds no licence file; name one in tarball.licenseFile", s.Files[j.arch])
	}
	return contents{parts: []part{p}}, nil
}

// unpack writes the programs to the layer, and returns the licence files.
func (s *tarballSource) unpack(j job, tarball string) (notices []notice, err error) {
	var names []string
	taken := map[string]string{}
	err = eachFile(tarball, func(name string, file io.Reader) error {
		names = append(names, name)
		programs := s.programsAt(name)
		if len(programs) == 0 && !isNotice(name) {
			return nil
		}
		content, err := io.ReadAll(file)
		if err != nil {
			return err
		}
		if len(programs) == 0 {
			notices = append(notices, notice{name, content})
		}
		for _, program := range programs {
			if first, ok := taken[program]; ok {
				return fmt.Errorf("%s matches both %s and %s", s.Programs[program], first, name)
			}
			taken[program] = name
			if err := j.check(content); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			if err := writeFile(j.tree(), filepath.Join("bin", program), content, 0o755); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, program := range slices.Sorted(maps.Keys(s.Programs)) {
		if taken[program] == "" {
			first := strings.Join(names[:min(len(names), 10)], ", ")
			return nil, fmt.Errorf("no file matches %s; its first files are %s", s.Programs[program], first)
		}
	}
	return notices, nil
}

func (s *tarballSource) programsAt(name string) (programs []string) {
	for program, pattern := range s.Programs {
		if match, _ := path.Match(pattern, name); match {
			programs = append(programs, program)
		}
	}
	return programs
}

// eachFile visits the regular files of a gzipped tar.
func eachFile(tarball string, visit func(name string, content io.Reader) error) error {
	file, err := os.Open(tarball)
	if err != nil {
		return err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return fmt.Errorf("it is not a .tar.gz: %w", err)
	}
	entries := tar.NewReader(unzipped)
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("it is not a whole .tar.gz: %w", err)
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		if err := visit(path.Clean(header.Name), entries); err != nil {
			return err
		}
	}
}
