package bundlebuild

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBuiltInLockFitsTheRecipe(t *testing.T) {
	recipe, err := LoadRecipe("")
	require.NoError(t, err)
	lock, err := LoadLock(recipe, "")
	require.NoError(t, err)
	recipe.Architectures = []string{"amd64", "arm64"}
	targets, err := recipe.targets()
	require.NoError(t, err)
	for _, target := range targets {
		_, err := lock.inputsOf(target)
		assert.NoError(t, err, "%s: run `make lock`", target)
	}
	assert.Len(t, lock.Layers, len(targets))
}

func TestRecipeErrors(t *testing.T) {
	const tool = "{name: a, version: 1.0, go: {programs: {a: example.org/a}}}"
	one := func(fields string) string {
		return "formatVersion: 1\narchitectures: [arm64]\ncomponents: [{name: a, version: 1.0, " + fields + "}]"
	}
	path := filepath.Join(t.TempDir(), "recipe.yaml")
	for _, c := range [][2]string{
		{"formatVersion: 2\nlater: field", "formatVersion is 2"},
		{"formatVersion: 1\ncomponent: []", "line 2: field component not found"},
		{"formatVersion: 1\n---\ncomponents: []", "more than one YAML document"},
		{"formatVersion: 1\ncomponents:\n\t- name: a", "line 3 is indented with a tab"},
		{"formatVersion: 1\ncomponents: [" + tool + ", " + tool + "]", "is listed twice"},
		{"formatVersion: 1\narchitectures: [aarch64]\ncomponents: [" + tool + "]", `"aarch64" is not amd64 or arm64`},
		{one(""), "needs exactly one of go, debian, repository and tarball"},
		{one("go: {programs: {../a: example.org/a}}"), `"../a" cannot be the name of a program`},
		{one("go: {}"), "lists no programs"},
		{one("debian: {suite: a, packages: [a]}"), "needs debian.versionCommand"},
		{one("repository: {suite: a, packages: [a]}"), "needs repository.osRelease"},
		{one("repository: {osRelease: a-1, packages: [a]}"), "needs a suite and packages"},
		{one("repository: {osRelease: a-1, suite: a, packages: [--yes]}"), `"--yes" cannot be the name`},
		{one("repository: {osRelease: a-1, suite: a, packages: [a], keyring: a}"), "need a mirror"},
		{one("repository: {osRelease: a-1, suite: a, packages: [a], mirror: example.org}"), "must be one URL"},
		{one("tarball: {files: {amd64: {path: a}}}"), "has nothing for arm64"},
		{one("tarball: {files: {arm64: {path: a}}}"), "needs a sha256"},
		{one("tarball: {files: {arm64: {path: a, url: b}}}"), "either a path or a url"},
		{one("tarball: {files: {arm64: {url: b}}}"), "must begin with https://"},
	} {
		require.NoError(t, os.WriteFile(path, []byte(c[0]), 0o600))
		_, err := LoadRecipe(path)
		assert.ErrorContains(t, err, c[1], c[0])
	}
}

func TestLockErrors(t *testing.T) {
	one := func(fields string) string {
		return "formatVersion: 1\nlayers: [{layer: a, inputs: [{" + fields + "}]}]"
	}
	path := filepath.Join(t.TempDir(), "site.lock")
	for _, c := range [][2]string{
		{"formatVersion: 2", "formatVersion is 2"},
		{one("type: deb, name: a, version: b, digest: sha256:../a"), "a has a malformed digest"},
		{one("type: deb, name: a, version: b, digest: h1:" + strings.Repeat("/", 43) + "="), "a has a malformed digest"},
		{one("type: deb, name: -a, version: b"), "needs a plain name and version"},
	} {
		require.NoError(t, os.WriteFile(path, []byte(c[0]), 0o600))
		_, err := LoadLock(Recipe{}, path)
		assert.ErrorContains(t, err, c[1])
		assert.ErrorContains(t, err, "`airlift bundle lock --lock "+path+"`")
	}
}
