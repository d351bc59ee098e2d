package bundlebuild

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/bundle"
)

// fakeGo stands in for the go command, which would use the network. It logs each build.
const fakeGo = `#!/bin/sh
[ "$1" = build ] || exit 0
while [ "$1" != -o ]; do shift; done
mkdir -p "${2%/*}"; echo program >"$2"; echo build >>"$BUILD_LOG"
`

func TestLayersAreCachedByTheirRecipe(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go"), []byte(fakeGo), 0o700))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	t.Setenv("BUILD_LOG", filepath.Join(dir, "log"))
	private, public, err := bundle.GenerateKey()
	require.NoError(t, err)
	builds := func(versions ...string) int {
		var recipe Recipe
		for _, version := range versions {
			recipe.Components = append(recipe.Components, component{Name: "tool", Version: version, Go: &goSource{Programs: map[string]string{"tool": "example.com/tool"}}})
		}
		out := filepath.Join(dir, "bundle.tar")
		require.NoError(t, Builder{CacheDir: filepath.Join(dir, "cache"), Progress: io.Discard}.Build(t.Context(), recipe, private, out))
		b, err := bundle.Open(out, public)
		require.NoError(t, err)
		defer b.Close()
		require.Equal(t, versions, b.Versions("tool"))
		log, err := os.ReadFile(filepath.Join(dir, "log"))
		require.NoError(t, err)
		return strings.Count(string(log), "build")
	}
	assert.Equal(t, 1, builds("1.0.0"))
	assert.Equal(t, 1, builds("1.0.0"))

	cached, err := filepath.Glob(filepath.Join(dir, "cache", "*.tar.gz"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(cached[0], []byte("damaged"), 0o600))
	assert.Equal(t, 2, builds("1.0.0"))
	assert.Equal(t, 3, builds("1.0.0", "1.1.0"))
}

func TestRecipeErrors(t *testing.T) {
	_, err := LoadRecipe("")
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "recipe.yaml")
	for text, want := range map[string]string{
		"formatVersion: 2":                                        "formatVersion is 2",
		"formatVersion: 1\ncomponent: []":                         "line 2: field component not found",
		"formatVersion: 1\ncomponents: [{name: a, version: 1.0}]": "needs exactly one of go, debian and repository",
	} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := LoadRecipe(path)
		assert.ErrorContains(t, err, want)
	}
}
