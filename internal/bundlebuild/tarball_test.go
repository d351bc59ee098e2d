package bundlebuild

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTarball(t *testing.T) {
	u := newUpstream(t)
	native := u.sh("cat /bin/true")
	sum := u.serveTarball(
		"kv.tar.gz",
		map[string]string{"./kv-3/kv": native, "./kv-3/kvctl": "#!/bin/sh\n", "./kv-3/README": "text"},
	)
	u.write("kv-licence", "the licence of kv")
	try := func(replacements ...string) error {
		u.setRecipe(strings.NewReplacer(replacements...).Replace(fmt.Sprintf(`architectures: [%s]
components: [{name: kv, version: "3", tarball: {files: {%[1]s: {url: SERVER/kv.tar.gz, sha256: %s}},
  programs: {kv: "*/kv"}, licenseFile: kv-licence}}]`,
			runtime.GOARCH, sum)))
		if err := u.lock(); err != nil {
			return err
		}
		return u.build(u.builder())
	}

	require.NoError(t, try())
	byURL := u.built(u.builder())
	assert.Equal(t, "kv\n", u.sh(`cd "$1"/bin; ./kv; ls`, u.extract("kv", runtime.GOARCH, "")))
	assert.Contains(t, u.document(LicensesName), "the licence of kv")
	require.NoError(t, try("url: SERVER", "path: served"))
	assert.Equal(t, byURL, u.built(u.builder()), "where it came from leaves no trace")

	u.write("kv-licence", "another")
	assert.ErrorContains(t, u.build(u.builder()), "tarball.licenseFile has changed")

	other := map[string]string{"amd64": "arm64", "arm64": "amd64"}[runtime.GOARCH]
	zeros := strings.Repeat("0", 64)
	assert.ErrorContains(t, try(sum, zeros), "kv.tar.gz has the digest sha256:"+sum+", and the recipe says sha256:"+zeros)
	assert.ErrorContains(t, try(runtime.GOARCH, other), "not for "+other)
	assert.ErrorContains(t, try("*/kv", "kv"), "no file matches kv; its first files are kv-3/README, kv-3/kv, kv-3/kvctl")
	assert.ErrorContains(t, try("*/kv", "*/kv*"), "*/kv* matches both kv-3/kv and kv-3/kvctl")
	assert.ErrorContains(t, try("*/kv", "*/README"), "neither a Linux program nor a script")
	assert.ErrorContains(t, try(", licenseFile: kv-licence", ""), "holds no licence file; name one in tarball.licenseFile")
	textSum := strings.Fields(u.sh("sha256sum kv-licence"))[0]
	assert.ErrorContains(t, try("url: SERVER/kv.tar.gz", "path: kv-licence", sum, textSum), "it is not a .tar.gz")
	err := try("SERVER/kv.tar.gz", `"SERVER/lost.tar.gz?token=secret"`)
	require.ErrorContains(t, err, "/lost.tar.gz: 404 Not Found")
	assert.NotContains(t, err.Error(), "secret")
}
