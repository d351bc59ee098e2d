package lab

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"airlift.example/airlift/image"
)

const imagesDir = "/var/cache/airlift-lab"

type imageRecipe struct {
	Suite       string   `yaml:"suite"`
	Packages    []string `yaml:"packages"`
	MaskedUnits []string `yaml:"maskedUnits"`
}

// baseImage returns the directory of the hosts' base system, and builds it if need be.
// An empty suite means the recipe's.
func baseImage(ctx context.Context, suite string, progress io.Writer, morePackages ...string) (string, error) {
	text, err := image.Recipes().ReadFile("lab.yaml")
	if err != nil {
		return "", err
	}
	var recipe imageRecipe
	if err := yaml.Unmarshal(text, &recipe); err != nil {
		return "", err
	}
	recipe.Suite = cmp.Or(suite, recipe.Suite)
	recipe.Packages = append(recipe.Packages, morePackages...)
	text = append(text, strings.Join(morePackages, ",")...)
	if err := checkName("suite", recipe.Suite); err != nil {
		return "", err
	}
	unlock, err := lockDir(filepath.Join(imagesDir, "locks", recipe.Suite))
	if err != nil {
		return "", err
	}
	defer unlock()
	dir := filepath.Join(imagesDir, fmt.Sprintf("%s-%.8x", recipe.Suite, sha256.Sum256(text)))
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	fmt.Fprintf(progress, "building the lab's base system (Debian %s), once\n", recipe.Suite)
	partial := dir + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return "", err
	}
	if err := recipe.build(ctx, partial); err != nil {
		return "", err
	}
	return dir, os.Rename(partial, dir)
}

func (r imageRecipe) build(ctx context.Context, dir string) error {
	// In a mount namespace of its own, a killed build leaves no /dev or /proc mounted in dir.
	_, err := output(exec.CommandContext(ctx, "unshare", "--mount", "mmdebstrap", "--variant=minbase",
		// A mirror's copy of Debian testing expires within a week. Its signature is still checked.
		`--aptopt=Acquire::Check-Valid-Until "false"`,
		"--include="+strings.Join(r.Packages, ","),
		`--customize-hook=rm "$1"/etc/ssh/ssh_host_*; : >"$1"/etc/machine-id`,
		`--customize-hook=chroot "$1" useradd --create-home --password '*' `+SudoUser,
		`--customize-hook=chroot "$1" systemctl mask `+strings.Join(r.MaskedUnits, " "),
		r.Suite, dir))
	return err
}
