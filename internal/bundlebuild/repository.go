package bundlebuild

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// repositorySource is a flat apt repository of some packages and of all that they need.
type repositorySource struct {
	Suite string `yaml:"suite"`
	// OSRelease is that of the hosts which can install them, such as debian-12.
	OSRelease string `yaml:"osRelease"`
	// Packages begins with the one whose version the recipe pins.
	Packages []string `yaml:"packages"`
}

func (s *repositorySource) build(ctx context.Context, pin, work, tree string) error {
	// They are resolved against an empty system, so that no host can lack anything.
	_, err := run(ctx, work, nil, "mmdebstrap", "--variant=extract", "--mode=chrootless", "--skip=download/empty",
		`--extract-hook=mkdir debs && cp "$1"/var/cache/apt/archives/*.deb debs`, "--include="+strings.Join(s.Packages, ","), s.Suite, filepath.Join(work, "root"))
	if err != nil {
		return err
	}
	downloads, err := filepath.Glob(filepath.Join(work, "debs", "*.deb"))
	if err != nil {
		return err
	}
	var index strings.Builder
	for _, path := range downloads {
		name, rest, _ := strings.Cut(filepath.Base(path), "_")
		if version, _, _ := strings.Cut(rest, "_"); name == s.Packages[0] && !strings.HasPrefix(versionPattern.FindString(version)+".", pin+".") {
			return fmt.Errorf("the recipe pins %s, but %s has %s %s", pin, s.Suite, name, version)
		}
		control, err := run(ctx, work, nil, "dpkg-deb", "--field", path)
		if err != nil {
			return err
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		fmt.Fprintf(&index, "%sFilename: ./%s.deb\nSize: %d\nSHA256: %x\n\n", control, name, len(content), sha256.Sum256(content))
		if err := writeFile(tree, name+".deb", content, 0o644); err != nil {
			return err
		}
	}
	return writeFile(tree, "Packages", []byte(index.String()), 0o644)
}
