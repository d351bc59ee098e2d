package test

import (
	"bytes"
	"debug/buildinfo"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// besideBundle returns a runner of scripts in a directory that has the bundle and its keys, as docs/bundle.md names
// them.
func besideBundle(t *testing.T) (dir string, run func(script string) string) {
	t.Helper()
	requireLab(t)
	dir = t.TempDir()
	for name, path := range map[string]string{"bundle.tar": bundlePath, "site.pub": trustPath,
		"site": strings.TrimSuffix(trustPath, ".pub")} {
		require.NoError(t, os.Symlink(absolute(t, path), filepath.Join(dir, name)))
	}
	path := "PATH=" + filepath.Dir(absolute(t, airliftPath)) + ":" + os.Getenv("PATH")
	return dir, func(script string) string { return onBuildMachine(t, dir, script, path) }
}

func TestBundleIsBuiltAgainFromItsOwnLock(t *testing.T) {
	requireLong(t)
	t.Parallel()
	_, run := besideBundle(t)
	out := run(`airlift bundle show bundle.tar lock --trust site.pub >bundle.lock
		mkdir cache; cp -r "${XDG_CACHE_HOME:-$HOME/.cache}/airlift/bundle/downloads" cache
		umask 077
		GOPROXY=off airlift bundle build --lock bundle.lock --cache-dir cache --key site --out again.tar
		cmp bundle.tar again.tar`)
	assert.NotContains(t, out, "cached")
	assert.NotContains(t, out, "WARNING")
}

func TestBundleIsCheckedByStockMinisign(t *testing.T) {
	t.Parallel()
	_, run := besideBundle(t)
	out := run(readManualPage(t, "bundle.md").block(t, "Checking a bundle without Airlift", 0))
	assert.Contains(t, out, "Signature and comment signature verified")
	assert.Equal(t, strings.Count(run("tar -tf bundle.tar"), "\n")-2, strings.Count(out, ": OK\n"),
		"all but the manifest and its signature")
	assert.Contains(t, run("echo >>unpacked/manifest.json; ! minisign -V -p site.pub -m unpacked/manifest.json"),
		"Signature verification failed")
}

func TestBundleListsAllThatItsProgramsHold(t *testing.T) {
	t.Parallel()
	dir, run := besideBundle(t)
	run(readManualPage(t, "bundle.md").block(t, "Bill of materials and licences", 0))
	licenses := run("cat licenses.txt")
	var sbom cdx.BOM
	require.NoError(t, cdx.NewBOMDecoder(strings.NewReader(run("cat sbom.cdx.json")), cdx.BOMFileFormatJSON).Decode(&sbom))
	listed := map[string]bool{}
	for _, c := range *sbom.Components {
		listed[c.Name+" "+c.Version] = true
		if c.PackageURL != "" {
			assert.NotZero(t, strings.Count(licenses, "\n"+c.Name+" "+c.Version+": "), "no licence of %s", c.Name)
		}
	}
	assert.NotZero(t, strings.Count(licenses, "GNU GENERAL PUBLIC LICENSE"), "the text that copyright files refer to")

	// What the layers hold is read from their own bytes.
	var held []string
	b := openBundle(t, bundlePath)
	for _, c := range b.Components {
		held = append(held, c.Name+" "+c.Version)
		layer, err := b.LayerFor(c.Name, c.Version, c.Architecture, c.OSRelease)
		require.NoError(t, err)
		packed, err := io.ReadAll(layer.Reader())
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(dir+"/layer.tar.gz", packed, 0o600))
		debs := run(`rm -rf layer; mkdir layer; tar -xzmf layer.tar.gz -C layer
			find layer -name '*.deb' -exec dpkg-deb --show {} \;`)
		for deb := range strings.Lines(debs) {
			held = append(held, strings.Join(strings.Fields(deb), " "))
		}
		programs, err := filepath.Glob(dir + "/layer/bin/*")
		require.NoError(t, err)
		for _, program := range programs {
			held = append(held, modulesIn(t, program)...)
		}
	}
	assert.Greater(t, len(held), 300)
	for _, name := range held {
		assert.True(t, listed[name], "%s is not in the SBOM", name)
	}
}

func modulesIn(t *testing.T, program string) (modules []string) {
	t.Helper()
	content, err := os.ReadFile(program)
	require.NoError(t, err)
	if bytes.HasPrefix(content, []byte("#!")) {
		return nil
	}
	info, err := buildinfo.Read(bytes.NewReader(content))
	require.NoError(t, err)
	for _, m := range append(info.Deps, &info.Main) {
		modules = append(modules, m.Path+" "+m.Version)
	}
	return append(modules, "stdlib "+strings.TrimPrefix(info.GoVersion, "go"))
}
