package roles

import (
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestVariableMayReferToAnEarlierOne(t *testing.T) {
	vars := Vars("openvpn")
	assert.Equal(t, vars.Text("openvpn_config_dir")+"/keys", vars.Text("openvpn_keys_dir"))
	assert.Equal(t, 2379, Vars("etcd").Int("etcd_client_port"))
	assert.Panics(t, func() { vars.Text("openvpn_misspelled") })
}

// The programs in a role's files are copied to hosts as they are, so they cannot read its variables.
func TestProgramsAgreeWithTheirRolesPaths(t *testing.T) {
	ownDirectory := regexp.MustCompile(`/(?:etc|run|var/lib)/airlift-(?:etcd|openvpn|vpn)[\w-]*`)
	checked := 0
	for _, role := range []string{"etcd", "openvpn"} {
		values := slices.Collect(maps.Values(Vars(role)))
		err := fs.WalkDir(files, role+"/files", func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			text, err := files.ReadFile(path)
			for _, directory := range ownDirectory.FindAllString(string(text), -1) {
				checked++
				// systemd names a unit's directory in /run after the unit.
				assert.Contains(t, values, strings.TrimPrefix(directory, "/run/"), path)
			}
			return err
		})
		require.NoError(t, err)
	}
	assert.NotZero(t, checked)
}
