package bundlebuild

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// licensesPackage holds /usr/share/common-licenses.
const licensesPackage = "base-files"

// upstreamPattern finds the numbers of a package's version, after any epoch.
var upstreamPattern = regexp.MustCompile(`^(?:\d+:)?((?:\.?\d+)*)`)

// archive names some packages of an apt archive.
type archive struct {
	Suite string `yaml:"suite"`
	// Mirror defaults to mmdebstrap's choice for the suite, which brings its updates too.
	Mirror string `yaml:"mirror" json:"-"`
	// ExtraSuites are further suites of Mirror, such as those of updates.
	ExtraSuites []string `yaml:"extraSuites" json:"-"`
	// Keyring holds the keys that sign Mirror. By default they are those that this machine's apt trusts.
	Keyring string `yaml:"keyring" json:"-"`
	// Components defaults to main.
	Components []string `yaml:"components" json:"-"`
	// Packages begins with the one whose version the recipe pins.
	Packages []string `yaml:"packages"`
}

func (a archive) check() error {
	switch {
	case a.Suite == "" || len(a.Packages) == 0:
		return errors.New("it needs a suite and packages")
	case a.Mirror == "" && (a.Keyring != "" || len(a.ExtraSuites) > 0):
		return errors.New("keyring and extraSuites need a mirror")
	case a.Mirror != "" && (!strings.Contains(a.Mirror, "://") || strings.ContainsAny(a.Mirror, " \t\n[]")):
		return errors.New("its mirror must be one URL")
	}
	for _, word := range slices.Concat([]string{a.Suite}, a.ExtraSuites, a.Components, a.Packages) {
		if !wordPattern.MatchString(word) {
			return fmt.Errorf("%q cannot be the name of a suite, a component or a package", word)
		}
	}
	return nil
}

func (a archive) components() []string {
	if len(a.Components) == 0 {
		return []string{"main"}
	}
	return a.Components
}

// request leaves out the mirror, so that one lock works with any mirror.
func (a archive) request(target) string {
	return fmt.Sprintf("%s %s: %s", a.Suite, strings.Join(a.components(), ","), strings.Join(a.Packages, " "))
}

// resolve works against an empty system, so that no host can lack anything.
func (a archive) resolve(ctx context.Context, j job) ([]input, error) {
	index, err := a.index(ctx, j)
	if err != nil {
		return nil, err
	}
	names, err := index.closure(ctx, a.Packages)
	if err != nil {
		return nil, err
	}
	served, err := index.show(ctx, "--no-all-versions", append(slices.Clone(names), licensesPackage))
	if err != nil {
		return nil, err
	}
	var inputs []input
	for _, name := range names {
		at := slices.IndexFunc(served, func(in input) bool { return in.Name == name })
		if at < 0 || !served[at].hasDigest() {
			return nil, fmt.Errorf("%s lists no SHA256 for %s", a.Suite, name)
		}
		inputs = append(inputs, served[at])
	}
	if at := slices.IndexFunc(served, func(in input) bool { return in.Name == licensesPackage }); at >= 0 {
		served[at].Type = typeLicenses
		inputs = append(inputs, served[at])
	}
	_, err = a.pinnedVersion(j.Version, inputs)
	return inputs, err
}

// pinnedVersion is the upstream version of the first package, which must begin with pin.
func (a archive) pinnedVersion(pin string, inputs []input) (string, error) {
	at := slices.IndexFunc(inputs, func(in input) bool { return in.Name == a.Packages[0] })
	if at < 0 {
		return "", fmt.Errorf("%s is no real package, so it has no version to pin; list another first", a.Packages[0])
	}
	version := upstreamPattern.FindStringSubmatch(inputs[at].Version)[1]
	if !strings.HasPrefix(version+".", pin+".") {
		return "", fmt.Errorf("the recipe pins %s, but %s has %s %s", pin, a.Suite, inputs[at].Name, inputs[at].Version)
	}
	return version, nil
}

// fetch downloads those of the packages that the cache lacks. If it lacks none, no mirror is asked.
func (a archive) fetch(ctx context.Context, j job, inputs []input) error {
	missing := slices.DeleteFunc(slices.Clone(inputs), func(in input) bool { return j.hasDownload(in.Digest) })
	if len(missing) == 0 {
		return nil
	}
	index, err := a.index(ctx, j)
	if err != nil {
		return err
	}
	if err := a.requireServed(ctx, index, missing); err != nil {
		return err
	}
	files, err := index.download(ctx, filepath.Join(j.work, "downloads"), missing)
	if err != nil {
		return err
	}
	for _, file := range files {
		if err := j.keepDownload(file); err != nil {
			return err
		}
	}
	for _, in := range missing {
		if !j.hasDownload(in.Digest) {
			return fmt.Errorf("%w: the download of %s %s does not have the digest %s",
				errChanged, in.Name, in.Version, in.Digest)
		}
	}
	return nil
}

func (a archive) requireServed(ctx context.Context, index aptIndex, wanted []input) error {
	var names, gone []string
	for _, in := range wanted {
		names = append(names, in.Name)
	}
	served, err := index.show(ctx, "--all-versions", names)
	if err != nil {
		return err
	}
	for _, in := range wanted {
		at := slices.IndexFunc(served, func(s input) bool { return s.Name == in.Name && s.Version == in.Version })
		if at < 0 {
			gone = append(gone, in.Name+" "+in.Version)
		} else if served[at].Digest != in.Digest {
			return fmt.Errorf("%w: %s serves %s %s with the digest %s, not %s",
				errChanged, a.Suite, in.Name, in.Version, served[at].Digest, in.Digest)
		}
	}
	if len(gone) > 0 {
		return fmt.Errorf("%w: %s no longer serves %s", errStale, a.Suite, strings.Join(gone, ", "))
	}
	return nil
}

// index fetches the archive's list of packages, once in a run.
func (a archive) index(ctx context.Context, j job) (aptIndex, error) {
	key := fmt.Sprint(j.arch, a.Suite, a.Mirror, a.ExtraSuites, a.Keyring, a.components())
	if index, ok := j.indexes[key]; ok {
		return index, nil
	}
	dir, err := os.MkdirTemp(j.scratch, "apt-")
	if err != nil {
		return aptIndex{}, err
	}
	if a.Keyring != "" {
		a.Keyring, err = filepath.Abs(j.recipe.locate(a.Keyring))
		if err != nil {
			return aptIndex{}, err
		}
	}
	index := aptIndex{dir}
	if err := index.create(ctx, j.arch, a); err != nil {
		return aptIndex{}, fmt.Errorf("fetch the index of %s: %w", a.Suite, err)
	}
	j.indexes[key] = index
	return index, nil
}

// sources returns lines of a sources.list, or none for the default ones.
func (a archive) sources() (lines []string) {
	if a.Mirror == "" {
		return nil
	}
	for _, suite := range append([]string{a.Suite}, a.ExtraSuites...) {
		lines = append(lines, fmt.Sprintf("deb %s %s %s", a.Mirror, suite, strings.Join(a.components(), " ")))
	}
	return lines
}
