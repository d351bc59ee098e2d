package bundlebuild

import (
	"debug/elf"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	// vpnComponent is laid out as Ubuntu's archive is.
	vpnComponent = `
- name: vpn
  version: "2.6"
  repository: {mirror: SERVER/apt, keyring: keyring.gpg, suite: noble, extraSuites: [noble-updates],
    components: [main, universe], osRelease: ubuntu-24.04, packages: [vpn]}`
	goComponent = `
- {name: tool, version: 1.0.0, go: {programs: {tool: example.org/tool}, versionVariable: main.version}}`
	debianComponent = `
- name: sleeper
  version: "9"
  debian: {mirror: SERVER/apt, keyring: keyring.gpg, suite: noble, packages: [sleeper, libtunnel],
    programs: {sleep: {path: usr/bin/sleep}}, versionCommand: [sleep, --version]}`
)

func (u *upstream) serveVPN() {
	u.serveDeb("noble/main", "base-files", "13", "",
		"mkdir usr/share/common-licenses; echo the whole GPL >usr/share/common-licenses/GPL-2")
	u.serveDeb("noble/main", "libtunnel", "1:1.0-1", "Source: tunnel (1.0)\n", "")
	u.serveDeb("noble/universe", "vpn", "2.6.1", "Depends: libtunnel\n", "")
	u.serveDeb("noble-updates/main", "unrelated", "1", "", "")
	u.serveDeb("noble-updates/universe", "vpn", "2.6.2", "Depends: libtunnel\nRecommends: unrelated\n", "")
	u.publish()
}

func (u *upstream) serveTool(greeting string) {
	u.serveModule("example.org/tool", "v1.0.0", map[string]string{
		"go.mod":  "module example.org/tool\ngo 1.21\nrequire example.org/words v0.1.0\n",
		"LICENSE": "the tool's licence",
		"main.go": "package main\nimport \"example.org/words/borrowed\"\n" +
			"var version string\nfunc main() { println(borrowed.Greeting, version) }",
	})
	u.serveModule("example.org/words", "v0.1.0", map[string]string{
		"go.mod":            "module example.org/words\ngo 1.21\n",
		"NOTICE":            "the notice of words",
		"unused/LICENSE":    "of code that is not linked",
		"borrowed/COPYING":  "of borrowed code",
		"borrowed/words.go": "package borrowed\nconst Greeting = `" + greeting + "`",
	})
}

// newMixedRecipe has a locked recipe with every kind of source.
func newMixedRecipe(t *testing.T) *upstream {
	u := newUpstream(t)
	// This machine's own sleep is a real program with shared objects.
	version := regexp.MustCompile(`\d+\.\d+`).FindString(u.sh("/bin/sleep --version"))
	u.serveDeb("noble/main", "sleeper", version, "", `mkdir -p usr/bin usr/lib/any-linux-gnu; cp /bin/sleep usr/bin
		cp $(ldd /bin/sleep | grep -o '/[^ ]*') usr/lib/any-linux-gnu`)
	u.serveVPN()
	u.serveTool("hello")
	sum := u.serveTarball(
		"kv.tar.gz",
		map[string]string{"kv-3/kv": "#!/bin/sh\necho kv", "kv-3/LICENSE": "the licence of kv"},
	)
	sleeper := strings.Replace(debianComponent, `"9"`, `"`+version+`"`, 1)
	u.setRecipe("components:" + vpnComponent + goComponent + sleeper + `
- name: kv
  version: "3"
  tarball:
    files: {` + runtime.GOARCH + `: {url: SERVER/kv.tar.gz, sha256: ` + sum + `}}
    programs: {kv: "*/kv"}
    license: MIT`)
	require.NoError(t, u.lock())
	return u
}

func TestOneLockGivesOneBundle(t *testing.T) {
	u := newMixedRecipe(t)
	builder := u.builder()
	first := u.built(builder)

	t.Run("on another machine, after the archive has gained an update", func(t *testing.T) {
		u.serveDeb("noble-updates/main", "libtunnel", "1:1.1-1", "", "")
		u.publish()
		u.forgetModules()
		t.Setenv("GOFLAGS", "-tags=other -gcflags=-N")
		t.Setenv("GOAMD64", "v3")
		t.Setenv("TZ", "Asia/Tokyo")
		defer syscall.Umask(syscall.Umask(0o077))
		assert.Equal(t, first, u.built(u.builder()))
		assert.NotContains(t, u.progress.String(), "cached")
	})
	t.Run("from the cache, of which a damaged layer is built again", func(t *testing.T) {
		layers, err := filepath.Glob(filepath.Join(builder.CacheDir, "layers", "*.tar.gz"))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(layers[0], []byte("damaged"), 0o600))
		assert.Equal(t, first, u.built(builder))
		assert.Equal(t, 3, strings.Count(u.progress.String(), "cached"))
	})
	t.Run("from archived downloads, with the server gone", func(t *testing.T) {
		u.server.Close()
		later := u.builder()
		archived := os.DirFS(filepath.Join(builder.CacheDir, "downloads"))
		require.NoError(t, os.CopyFS(filepath.Join(later.CacheDir, "downloads"), archived))
		assert.Equal(t, first, u.built(later))
	})
}

func TestBundleTellsWhatItHolds(t *testing.T) {
	u := newMixedRecipe(t)
	u.built(u.builder())
	assert.NotContains(t, u.progress.String(), "WARNING")
	assert.Equal(t, "hello 1.0.0\nkv\n", u.sh(`"$1"/bin/tool; "$2"/bin/kv; "$3"/bin/sleep 0`,
		u.extract("tool", runtime.GOARCH, ""),
		u.extract("kv", runtime.GOARCH, ""),
		u.extract("sleeper", runtime.GOARCH, "")))
	repository := u.extract("vpn", runtime.GOARCH, "ubuntu-24.04")
	assert.Equal(t, "Packages libtunnel.deb vpn.deb\n2.6.2\n",
		u.sh(`cd "$1"; LC_ALL=C; echo *; dpkg-deb --field vpn.deb Version`, repository))

	assert.Equal(t, u.lockText(), u.document(LockName))
	assert.NotContains(t, u.lockText()+u.document(SBOMName), "127.0.0.1")

	var sbom cdx.BOM
	decoder := cdx.NewBOMDecoder(strings.NewReader(u.document(SBOMName)), cdx.BOMFileFormatJSON)
	require.NoError(t, decoder.Decode(&sbom))
	parts := map[string][]string{}
	for _, d := range *sbom.Dependencies {
		if words := strings.Split(d.Ref, "/"); words[0] == "layer" {
			parts[words[1]] = *d.Dependencies
		}
	}
	assert.Equal(t, []string{
		"pkg:deb/ubuntu/libtunnel@1:1.0-1?arch=all&distro=ubuntu-24.04&upstream=tunnel%401.0",
		"pkg:deb/ubuntu/vpn@2.6.2?arch=all&distro=ubuntu-24.04",
	}, parts["vpn"])
	assert.Equal(t, []string{
		"pkg:golang/stdlib@" + strings.TrimPrefix(strings.Fields(runtime.Version())[0], "go"),
		"pkg:golang/example.org/tool@v1.0.0",
		"pkg:golang/example.org/words@v0.1.0",
	}, parts["tool"])
	sleeper := "pkg:deb/debian/sleeper@" + u.bundle().DefaultVersion("sleeper") + "?arch=all&distro=noble"
	assert.Equal(t, []string{sleeper}, parts["sleeper"], "no file of libtunnel is in the layer")
	assert.Regexp(t, `^pkg:generic/kv@3\?checksum=sha256:`, parts["kv"][0])
	assert.Contains(t, u.document(SBOMName), `"name": "GPL-2+"`)

	licenses := u.document(LicensesName)
	for _, text := range []string{
		"the makers of vpn", "the makers of libtunnel", "the makers of sleeper", "the whole GPL",
		"the tool's licence", "the notice of words", "of borrowed code", "the licence of kv",
	} {
		assert.Equal(t, 1, strings.Count(licenses, text), text)
	}
	assert.Contains(t, licenses, "The Go Authors")
	assert.NotContains(t, licenses, "not linked")
}

func TestAnotherArchitecture(t *testing.T) {
	u := newUpstream(t)
	u.serveVPN()
	u.serveTool("hello")
	u.setRecipe("architectures: [amd64, arm64]\ncomponents:" + goComponent + vpnComponent + "\n  architectures: [arm64]")
	require.NoError(t, u.lock())
	u.built(u.builder())
	var platforms []string
	for _, c := range u.bundle().Components {
		platforms = append(platforms, c.Platform())
	}
	assert.Equal(t, []string{"amd64", "arm64", "ubuntu-24.04 arm64"}, platforms)
	for architecture, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		program, err := elf.Open(u.extract("tool", architecture, "") + "/bin/tool")
		require.NoError(t, err)
		assert.Equal(t, machine, program.Machine)
		require.NoError(t, program.Close())
	}
}

func TestPackageThatIsNoLongerServed(t *testing.T) {
	u := newUpstream(t)
	u.serveVPN()
	u.setRecipe("components:" + vpnComponent)
	command := "`airlift bundle lock --recipe " + u.path("recipe.yaml") + "`"
	require.ErrorContains(t, u.build(u.builder()), "recipe.lock; make it with "+command)
	require.NoError(t, u.lock())
	locked := u.lockText()

	u.serveDeb("noble-updates/universe", "vpn", "2.6.3", "Depends: libtunnel\n", "")
	u.publish()
	strict := u.builder()
	require.ErrorContains(t, u.build(strict), "noble no longer serves vpn 2.6.2\nrefresh the lock with "+command)
	assert.NoFileExists(t, u.path("bundle.tar"))

	lenient := strict
	lenient.RefreshStale = true
	refreshed := u.built(lenient)
	assert.Regexp(t, "WARNING: .*no longer serves vpn 2.6.2\nWARNING: .*"+regexp.QuoteMeta(command), u.progress.String())
	assert.Equal(t, locked, u.lockText())
	assert.Contains(t, u.document(LockName), "version: 2.6.3")
	require.ErrorIs(t, u.build(strict), errStale, "the cache must not pass the newer layer off as the locked one")

	require.NoError(t, u.lock())
	assert.Equal(t, refreshed, u.built(strict))

	u.setRecipe("components:" + strings.Replace(vpnComponent, "[vpn]", "[vpn, unrelated]", 1))
	require.ErrorContains(t, u.build(strict), `the recipe asks for "noble main,universe: vpn unrelated"`)
	u.setRecipe("components:" + goComponent)
	require.ErrorContains(
		t,
		u.build(strict),
		"tool 1.0.0 ("+runtime.GOARCH+"): the lock is stale: it does not list this layer",
	)
}

func TestOtherBytesUnderALockedVersionAreNeverTaken(t *testing.T) {
	u := newUpstream(t)
	u.serveVPN()
	u.serveTool("hello")
	u.setRecipe("components:" + goComponent + vpnComponent)
	require.NoError(t, u.lock())
	lenient := u.builder()
	lenient.RefreshStale = true

	u.serveDeb("noble/main", "libtunnel", "1:1.0-1", "", "touch usr/more")
	u.publish()
	err := u.build(lenient)
	assert.ErrorContains(t, err, "noble serves libtunnel 1:1.0-1 with the digest sha256:")
	assert.ErrorContains(t, err, "if you trust the new bytes, refresh the lock with `airlift bundle lock")

	u.serveTool("goodbye")
	u.forgetModules()
	lenient.CacheDir = t.TempDir()
	err = u.build(lenient)
	assert.ErrorIs(t, err, errChanged)
	assert.ErrorContains(t, err, "example.org/words@v0.1.0: checksum mismatch")
}

func TestGoInputsThatAreNotAvailable(t *testing.T) {
	u := newUpstream(t)
	u.serveTool("hello")
	u.setRecipe("components:" + goComponent)
	require.NoError(t, u.lock())
	locked := u.lockText()

	for _, c := range []struct{ pattern, with, want string }{
		{`sha256:\w{8}`, "sha256:00000000", "the source of the go1."},
		{`version: go[\d.]+`, "version: go1.99.0", "go1.99.0 is not available"},
		{`v0\.1\.0`, "v0.2.0", "example.org/words"},
	} {
		u.write("recipe.lock", regexp.MustCompile(c.pattern).ReplaceAllString(locked, c.with))
		builder := u.builder()
		err := u.build(builder)
		assert.ErrorIs(t, err, errStale)
		assert.ErrorContains(t, err, c.want)
		builder.RefreshStale = true
		u.built(builder)
		assert.Equal(t, locked, u.document(LockName))
	}
}

func TestArchiveThatCannotBeLocked(t *testing.T) {
	u := newUpstream(t)
	u.serveVPN()
	for _, c := range []struct{ from, to, want string }{
		{`"2.6"`, `"2.7"`, "the recipe pins 2.7, but noble has vpn 2.6.2"},
		{"[vpn]", "[vpm]", "Unable to locate package vpm"},
		{"keyring.gpg", "lost.gpg", "lost.gpg: no such file"},
		{"keyring: keyring.gpg, ", "", "is not signed"},
	} {
		u.setRecipe("components:" + strings.Replace(vpnComponent, c.from, c.to, 1))
		assert.ErrorContains(t, u.lock(), c.want)
	}
	u.setRecipe("components:" + vpnComponent)
	u.newArchiveKey()
	assert.ErrorContains(t, u.lock(), "is not signed")
	assert.NoFileExists(t, u.path("recipe.lock"))
}
