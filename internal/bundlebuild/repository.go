package bundlebuild

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/hashicorp/go-version"

	"airlift.example/airlift/roles"
)

// repositorySource is a flat apt repository of some packages and of all that they need.
type repositorySource struct {
	archive `yaml:",inline"`
	// OSRelease is that of the hosts which can install them, such as debian-12.
	OSRelease string `yaml:"osRelease"`
}

func (s *repositorySource) validate(target) error {
	if s.OSRelease == "" {
		return errors.New("it needs repository.osRelease, such as debian-12")
	}
	return s.check()
}

func (s *repositorySource) build(ctx context.Context, j job, inputs []input) (contents, error) {
	packages, err := s.unpack(ctx, j, inputs)
	if err != nil {
		return contents{}, err
	}
	defer packages.Close()
	vendor, _, _ := strings.Cut(s.OSRelease, "-")
	var made contents
	var index strings.Builder
	for _, d := range packages.debs {
		content, err := os.ReadFile(d.path)
		if err != nil {
			return contents{}, err
		}
		fmt.Fprintf(&index, "%sFilename: ./%s.deb\nSize: %d\nSHA256: %s\n\n",
			d.control, d.Name, len(content), strings.TrimPrefix(d.Digest, sha256Prefix))
		if err := writeFile(j.tree(), d.Name+".deb", content, 0o644); err != nil {
			return contents{}, err
		}
		made.parts = append(made.parts, packages.part(d, vendor, s.OSRelease))
	}
	return made, writeFile(j.tree(), "Packages", []byte(index.String()), 0o644)
}

// checkAge refuses a package set on which the component's role would fail.
func (t target) checkAge(inputs []input) error {
	if t.Repository == nil {
		return nil
	}
	oldest := roles.OldestPackages(t.Name)
	var problems []string
	for _, in := range inputs {
		needed, limited := oldest[in.Name]
		if !limited {
			continue
		}
		has, err := version.NewVersion(upstreamPattern.FindStringSubmatch(in.Version)[1])
		if err != nil || has.LessThan(version.Must(version.NewVersion(needed))) {
			problems = append(problems, fmt.Sprintf("%s %s, where it needs %s", in.Name, in.Version, needed))
		}
	}
	if len(problems) == 0 {
		return nil
	}
	return fmt.Errorf("%s is too old for Airlift's role: it has %s; "+
		"leave this package set out, and hosts of %s get %s-portable",
		t.Repository.Suite, strings.Join(problems, ", and "), t.Repository.OSRelease, t.Name)
}
