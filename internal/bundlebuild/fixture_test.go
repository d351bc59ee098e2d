package bundlebuild

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/bundle"
)

// upstream stands in for the internet: one server on loopback with an apt archive, a Go proxy and tarballs.
type upstream struct {
	*testing.T
	// dir holds the recipe, and served/, which is the server's root.
	dir             string
	server          *httptest.Server
	private, public []byte
	progress        strings.Builder
}

func newUpstream(t *testing.T) *upstream {
	t.Helper()
	u := &upstream{T: t, dir: filepath.Join(t.TempDir(), "a site")}
	u.write("served/index.html", "")
	u.server = httptest.NewServer(http.FileServer(http.Dir(u.path("served"))))
	t.Cleanup(u.server.Close)
	var err error
	u.private, u.public, err = bundle.GenerateKey()
	require.NoError(t, err)
	for name, value := range map[string]string{
		"GOPROXY":   u.server.URL + "/go",
		"GOSUMDB":   "off",
		"GONOPROXY": "none",
		"no_proxy":  "127.0.0.1",
	} {
		t.Setenv(name, value)
	}
	u.forgetModules()
	return u
}

// forgetModules gives go an empty cache of modules.
func (u *upstream) forgetModules() {
	cache := u.TempDir()
	u.Setenv("GOMODCACHE", cache)
	u.Cleanup(func() { u.sh(`chmod -R u+w "$1"`, cache) })
}

func (u *upstream) path(name string) string { return filepath.Join(u.dir, name) }

func (u *upstream) write(name, content string) {
	require.NoError(u, writeFile(u.dir, name, []byte(content), 0o644))
}

func (u *upstream) lockText() string {
	content, err := os.ReadFile(u.path("recipe.lock"))
	require.NoError(u, err)
	return string(content)
}

// sh also serves for cleaning up, when the test's context has ended.
func (u *upstream) sh(script string, args ...string) string {
	args = append([]string{"-ec", "umask 022\n" + script, "sh"}, args...)
	cmd := exec.CommandContext(context.WithoutCancel(u.Context()), "sh", args...)
	cmd.Dir = u.dir
	out, err := cmd.CombinedOutput()
	require.NoError(u, err, "%s\n%s", script, out)
	return string(out)
}

// serveDeb puts a package in the pool of a suite and a component, in place of its other versions.
// The script fills its tree.
func (u *upstream) serveDeb(pool, name, version, fields, script string) {
	tree := u.TempDir()
	control := "Package: " + name + "\nVersion: " + version + "\nArchitecture: all\nMaintainer: a <a@example.org>\n" +
		fields + "Description: a test\n"
	copyright := "Format: 1.0\n\nFiles: *\nCopyright: the makers of " + name +
		"\nLicense: GPL-2+\n See /usr/share/common-licenses/GPL-2.\n"
	require.NoError(u, writeFile(tree, "DEBIAN/control", []byte(control), 0o644))
	require.NoError(u, writeFile(tree, "usr/share/doc/"+name+"/copyright", []byte(copyright), 0o644))
	// Ubuntu compresses its packages with zstd.
	u.sh(`(cd "$1"; chmod 755 . DEBIAN; eval "$5")
		mkdir -p "$2"
		rm -f "$2/$3"_*
		dpkg-deb --root-owner-group -Zzstd -z1 --build "$1" "$2/$3_$4.deb"`,
		tree, "served/apt/pool/"+pool, name, version, script)
}

// publish indexes the pool, and signs each suite with the key in keyring.gpg.
func (u *upstream) publish() {
	if _, err := os.Stat(u.path("keyring.gpg")); err != nil {
		u.newArchiveKey()
	}
	u.sh(`cd served/apt; rm -rf dists
		for pool in pool/*/*; do for arch in amd64 arm64; do
			index=dists/${pool#pool/}/binary-$arch; mkdir -p $index
			for deb in $pool/*.deb; do
				dpkg-deb --field $deb
				printf 'Filename: %s\nSize: %s\nSHA256: %s\n\n' $deb $(wc -c <$deb) $(sha256sum <$deb | cut -d' ' -f1)
			done >$index/Packages
		done; done
		for suite in dists/*; do (cd $suite
			head="Suite: ${suite#*/}\nDate: $(LC_ALL=C date -Ru)\n"
			head="${head}Architectures: amd64 arm64\nComponents: $(echo *)\nSHA256:\n"
			sums=$(for index in */*/Packages; do
				echo " $(sha256sum <$index | cut -d' ' -f1) $(wc -c <$index) $index"
			done)
			printf "$head%s\n" "$sums" | gpg --batch --quiet --clearsign >InRelease
		); done`)
}

func (u *upstream) newArchiveKey() {
	// The path of gpg-agent's socket must be short.
	home, err := os.MkdirTemp("", "gpg")
	require.NoError(u, err)
	u.Setenv("GNUPGHOME", home)
	u.Cleanup(func() {
		u.sh(`gpgconf --homedir "$1" --kill gpg-agent`, home)
		assert.NoError(u, os.RemoveAll(home))
	})
	u.sh(`gpg --batch --quiet --passphrase '' --quick-generate-key archive@example.org ed25519 sign never
		gpg --export >keyring.gpg`)
}

func (u *upstream) serveModule(path, version string, files map[string]string) {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for name, content := range files {
		file, err := w.Create(path + "@" + version + "/" + name)
		require.NoError(u, err)
		_, err = io.WriteString(file, content)
		require.NoError(u, err)
	}
	require.NoError(u, w.Close())
	at := "served/go/" + path + "/@v/"
	u.write(at+"list", version+"\n")
	u.write(at+version+".info", fmt.Sprintf(`{"Version": %q}`, version))
	u.write(at+version+".mod", files["go.mod"])
	u.write(at+version+".zip", archive.String())
}

// serveTarball returns its SHA-256.
func (u *upstream) serveTarball(name string, files map[string]string) string {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	w := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		require.NoError(u, w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name]))}))
		_, err := io.WriteString(w, files[name])
		require.NoError(u, err)
	}
	require.NoError(u, w.Close())
	require.NoError(u, zipped.Close())
	u.write("served/"+name, archive.String())
	return fmt.Sprintf("%x", sha256.Sum256(archive.Bytes()))
}

// setRecipe takes the recipe's fields, in which SERVER stands for the server's URL.
func (u *upstream) setRecipe(fields string) {
	u.write("recipe.yaml", "formatVersion: 1\n"+strings.ReplaceAll(fields, "SERVER", u.server.URL))
}

func (u *upstream) recipe() Recipe {
	recipe, err := LoadRecipe(u.path("recipe.yaml"))
	require.NoError(u, err)
	return recipe
}

// builder has an empty cache.
func (u *upstream) builder() Builder { return Builder{CacheDir: u.TempDir(), Progress: &u.progress} }

func (u *upstream) lock() error {
	return u.builder().Lock(u.Context(), u.recipe(), u.path("recipe.lock"))
}

// build leaves bundle.tar, and only this build's progress.
func (u *upstream) build(b Builder) error {
	u.progress.Reset()
	lock, err := LoadLock(u.recipe(), "")
	if err != nil {
		return err
	}
	return b.Build(u.Context(), u.recipe(), lock, u.private, u.path("bundle.tar"))
}

// built returns the digest of the bundle.
func (u *upstream) built(b Builder) string {
	require.NoError(u, u.build(b))
	digest, err := digestOfFile(u.path("bundle.tar"))
	require.NoError(u, err)
	return digest
}

func (u *upstream) bundle() *bundle.Bundle {
	b, err := bundle.Open(u.path("bundle.tar"), u.public)
	require.NoError(u, err)
	u.Cleanup(func() { assert.NoError(u, b.Close()) })
	return b
}

func (u *upstream) document(name string) string {
	content, err := u.bundle().Document(name)
	require.NoError(u, err)
	return string(content)
}

// extract returns the directory of an unpacked layer.
func (u *upstream) extract(name, architecture, osRelease string) string {
	layer, err := u.bundle().LayerFor(name, "", architecture, osRelease)
	require.NoError(u, err)
	cmd := exec.CommandContext(u.Context(), "tar", "-xzmf", "-")
	cmd.Dir = u.TempDir()
	cmd.Stdin = layer.Reader()
	require.NoError(u, cmd.Run())
	return cmd.Dir
}
