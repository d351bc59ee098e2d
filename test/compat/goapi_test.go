package compat

import (
	"bytes"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
)

func TestTodayKeepsTheGoAPI(t *testing.T) {
	root := moduleRoot(t)
	dependOnSources(t, root)
	for _, pkg := range loadPublicPackages(t, root) {
		for _, change := range goChanges(t, pkg) {
			assert.True(t, change.Compatible, "%s: %s", pkg.Name(), change.Message)
		}
	}
}

func loadPublicPackages(t *testing.T, source string) (public []*types.Package) {
	t.Helper()
	config := &packages.Config{
		Context:    t.Context(),
		Mode:       packages.NeedName | packages.NeedTypes,
		Dir:        source,
		Env:        append(os.Environ(), "CGO_ENABLED=0"),
		BuildFlags: []string{"-trimpath"},
	}
	loaded, err := packages.Load(config, "./agent", "./bundle")
	require.NoError(t, err)
	require.Len(t, loaded, 2)
	for _, pkg := range loaded {
		require.Empty(t, pkg.Errors)
		public = append(public, pkg.Types)
	}
	return public
}

// goBaseline names a file of the compiler's export data, which is what apidiff compares.
func goBaseline(pkg *types.Package) string { return filepath.Join("testdata", pkg.Name()+".api") }

func writeGoBaseline(t *testing.T, pkg *types.Package) {
	t.Helper()
	var data bytes.Buffer
	require.NoError(t, gcexportdata.Write(&data, nil, pkg))
	require.NoError(t, os.WriteFile(goBaseline(pkg), data.Bytes(), 0o644))
}

func goChanges(t *testing.T, pkg *types.Package) []apidiff.Change {
	t.Helper()
	data, err := os.ReadFile(goBaseline(pkg))
	require.NoError(t, err)
	released, err := gcexportdata.Read(bytes.NewReader(data), token.NewFileSet(), map[string]*types.Package{}, pkg.Path())
	require.NoError(t, err)
	return apidiff.Changes(released, pkg).Changes
}
