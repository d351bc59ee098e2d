package compat

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const tenant = `
- {kind: Folder, metadata: {name: NAME}}
- {kind: User, metadata: {name: NAME}, spec: {accessPolicyIds: [NAME]}}
- kind: AccessPolicy
  metadata: {name: NAME}
  spec: {content: '{"rules": [{"action": "*", "resources": "*", "when": "folder == ''NAME''"}]}'}
`

// The release gave a snapshot to whatever had its cluster's id.
func TestSnapshotsOfTheReleaseStayWithTheirOwner(t *testing.T) {
	i := install(t, Release(t))
	listen := []string{"--listen", listenAddress + ":0"}
	i.serve(t, listen...)
	apply := func(manifest string) {
		i.write(t, "changes.yaml", manifest)
		i.airlift(t, "apply -f changes.yaml")
	}
	tokens := map[string]string{}
	for _, name := range []string{"owner", "heir"} {
		apply(strings.ReplaceAll(tenant, "NAME", name))
		tokens[name] = i.airlift(t, "token create "+name+" --user "+name)
	}
	const id = "01jz00000000000000000000e1"
	apply(fmt.Sprintf(`
- {kind: Vpc, metadata: {name: site}, spec: {ipv4Cidr: 10.20.0.0/16}}
- {kind: VpcSubnet, metadata: {name: app}, spec: {vpcId: site, ipv4Cidr: 10.20.1.0/24}}
- {kind: Etcd, metadata: {id: %s, name: kv, folderId: owner}, spec: {instances: [{id: a, vpcSubnetId: app}]}}`, id))
	i.importSnapshot(t, "kv")
	snapshot := fmt.Sprint(at(asList(i.getJSON(t, "/api/v1/snapshots")["snapshots"])[0], "id"))
	i.airlift(t, "delete etcd kv --yes --wait")
	apply("{kind: Vpc, metadata: {id: " + id + ", name: taken, folderId: heir}, spec: {ipv4Cidr: 10.9.0.0/16}}")

	listedFor := func(user string) string {
		address := regexp.MustCompile(regexp.QuoteMeta(listenAddress) + `:\d+`).FindString(i.log())
		list, err := run(i.ctx, i.dir, "env", "AIRLIFT_TOKEN="+tokens[user], i.program,
			"--server", "http://"+address, "etcd", "snapshots", "list")
		require.NoError(t, err)
		return list
	}
	require.Contains(t, listedFor("heir"), snapshot)
	i.stop(t)

	i.program = today(t).Program
	i.serve(t, listen...)
	assert.NotContains(t, listedFor("heir"), snapshot)
	assert.Contains(t, listedFor("owner"), snapshot)
	i.stop(t)
}
