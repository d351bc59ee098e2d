package bundlebuild

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/service/addon"
)

func TestAddonsOfARoleAloneAndOfTarballs(t *testing.T) {
	u := newUpstream(t)
	u.write("motd/tasks/main.yml", "[]")
	u.write("motd/meta/airlift.yml", "")
	u.write("motd/.git/HEAD", "no part of the role")
	u.serveTarball("role.tar.gz", map[string]string{
		"probe-1.0/tasks/main.yml":   "[]",
		"probe-1.0/meta/airlift.yml": "{units: [probe.service], ports: [{port: 9115}]}",
	})
	sum := u.serveTarball("probe.tar.gz", map[string]string{"probe": "#!/bin/sh\n", "LICENSE": "a licence"})
	u.setRecipe(`components:
- {name: motd, version: "1", addon: {role: motd}}
- name: probe
  version: "1.0"
  addon: {role: served/role.tar.gz}
  tarball:
    files: {` + runtime.GOARCH + `: {url: SERVER/probe.tar.gz, sha256: ` + sum + `}}
    programs: {probe: probe}`)
	require.NoError(t, u.lock())
	builder := u.builder()
	first := u.built(builder)

	offered, err := addon.Load(fstest.MapFS{}, u.bundle())
	require.NoError(t, err)
	assert.Equal(t, []string{"motd", "probe"}, offered.Names())
	assert.Equal(t, addon.TCP(9115), offered.Ports([]addon.Addon{{Name: "probe", Version: "1.0"}}))
	probe := u.extract("probe", runtime.GOARCH, "")
	assert.FileExists(t, probe+"/bin/probe")
	assert.FileExists(t, probe+"/roles/probe/tasks/main.yml")
	assert.NoDirExists(t, u.extract("motd", runtime.GOARCH, "")+"/roles/motd/.git")

	assert.Equal(t, first, u.built(u.builder()))
	u.write("motd/tasks/main.yml", "[] # edited")
	assert.NotEqual(t, first, u.built(builder), "neither the cache nor the lock may hold an edit back")

	require.NoError(t, os.Remove(u.path("motd/tasks/main.yml")))
	_, err = LoadRecipe(u.path("recipe.yaml"))
	assert.ErrorContains(t, err, "component motd: role "+u.path("motd")+": it has no tasks/main.yml")
}

func TestRecipeThatAddsToTheBuiltInOneNeedsNoLock(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, fstest.MapFS{
		"site.yaml": {Data: []byte(
			`{formatVersion: 1, builtIn: true, components: [{name: motd, version: "1", addon: {role: motd}}]}`)},
		"motd/tasks/main.yml":   {},
		"motd/meta/airlift.yml": {},
	}))
	recipe, err := LoadRecipe(filepath.Join(dir, "site.yaml"))
	require.NoError(t, err)
	lock, err := LoadLock(recipe, "")
	require.NoError(t, err)
	targets, err := recipe.targets()
	require.NoError(t, err)
	assert.Equal(t, "ansible", targets[0].Name)
	for _, target := range targets {
		_, err := lock.inputsOf(target)
		assert.NoError(t, err, target)
	}
}

func TestPackageSetThatIsTooOldIsRefused(t *testing.T) {
	set := target{component: component{Name: "openvpn", Repository: &repositorySource{
		archive: archive{Suite: "jammy"}, OSRelease: "ubuntu-22.04",
	}}}
	assert.NoError(t, set.checkAge([]input{{Name: "openvpn", Version: "2.6.3-1"}, {Name: "nginx", Version: "1.22.1-9"}}))
	assert.ErrorContains(t,
		set.checkAge([]input{{Name: "nginx", Version: "1.18.0-6ubuntu14"}, {Name: "openvpn", Version: "2.5.11-0"}}),
		"jammy is too old for Airlift's role: it has nginx 1.18.0-6ubuntu14, where it needs 1.19.5, "+
			"and openvpn 2.5.11-0, where it needs 2.6; leave this package set out")
}
