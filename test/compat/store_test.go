package compat

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab/postgres"
)

const (
	// The listener has an address of its own, by which its port is found in the log.
	listenAddress = "127.0.0.2"
	releasedKinds = `folder access-policy user user-token ssh-private-key vpc vpc-subnet machine etcd floating-ip
		open-vpn open-vpn-user-settings open-vpn-user transaction`
)

func TestTodayOpensTheReleasesStore(t *testing.T) {
	release, build := Release(t), today(t)
	t.Run("SQLite", func(t *testing.T) { testUpgrade(t, install(t, release), build) })
	t.Run("PostgreSQL", func(t *testing.T) {
		i := install(t, release)
		i.write(t, "database-url", postgres.For(t).Database(t, "release"))
		testUpgrade(t, i, build, "--database-url-file", "database-url")
	})
}

func testUpgrade(t *testing.T, i *installation, build Build, flags ...string) {
	flags = append(flags, "--listen", listenAddress+":0")
	i.serve(t, flags...)
	i.populate(t)
	i.airlift(t, "pause open-vpn gate")
	token := i.airlift(t, "token create --user reader")
	snapshot := i.importSnapshot(t, "kv")
	eventually(t, func(c *assert.CollectT) { assert.NotEmpty(c, i.getJSON(c, "/api/v1/events")["events"]) })
	stored := i.contents(t)
	i.stop(t)

	i.program = build.Program
	// The second start finds the store already upgraded.
	for range 2 {
		i.serve(t, flags...)
		assertHolds(t, "the store", stored, i.contents(t))
		i.stop(t)
	}

	i.serve(t, flags...)
	id := asList(stored["snapshots"])[0].(object)["id"]
	assert.Equal(t, snapshot, i.get(t, fmt.Sprint("/api/v1/snapshots/", id)))
	assert.NotContains(t, i.airlift(t, "apply -f resources.yaml"), "updated")
	i.assertOnlyReadsTheCluster(t, token)
	i.assertTakesChanges(t)
	i.stop(t)
}

// importSnapshot stores a file that ends with its own hash, as etcd's do.
func (i *installation) importSnapshot(t *testing.T, clusterName string) []byte {
	content := []byte(strings.Repeat("a page of a database", 1000))
	hash := sha256.Sum256(content)
	content = append(content, hash[:]...)
	cluster := asList(i.getJSON(t, "/api/v1/etcd/get-by-labels?name="+clusterName)["resources"])[0]
	_, err := i.request(http.MethodPost, fmt.Sprintf("/api/v1/etcd/%s/import", at(cluster, "metadata", "id")), content)
	require.NoError(t, err)
	return content
}

// contents returns all that the store shows, with its secrets, less what a pass may change.
func (i *installation) contents(t *testing.T) object {
	all := object{}
	for kind := range strings.FieldsSeq(releasedKinds) {
		resources := asList(i.getJSON(t, "/api/v1/"+kind+"/get-by-labels?secrets=true")["resources"])
		require.NotEmpty(t, resources, kind)
		for _, r := range resources {
			request := at(r, "status", "lastChangeRequest", "id")
			all[fmt.Sprint(kind, "/", at(r, "metadata", "id"))] = object{
				"metadata": at(r, "metadata"),
				"spec":     withoutStatus(at(r, "spec")),
				"created":  at(r, "status", "createTime"),
				"creator":  at(r, "status", "createdByUser"),
				"paused":   at(r, "status", "paused"),
				"request":  request,
			}
		}
	}
	for path, field := range map[string]string{"events": "events", "audit": "entries", "snapshots": "snapshots"} {
		all[path] = i.getJSON(t, "/api/v1/"+path)[field]
		require.NotEmpty(t, all[path], path)
	}
	return all
}

// withoutStatus deletes that of a transaction's children.
func withoutStatus(spec any) any {
	for _, field := range asObject(spec) {
		for _, child := range asList(field) {
			delete(asObject(child), "status")
		}
	}
	return spec
}

// assertHolds allows objects to gain fields, and lists to grow at their end.
func assertHolds(t *testing.T, path string, before, after any) {
	t.Helper()
	switch before := before.(type) {
	case object:
		for name, field := range before {
			assertHolds(t, path+"."+name, field, at(after, name))
		}
	case []any:
		require.GreaterOrEqual(t, len(asList(after)), len(before), path)
		for n, item := range before {
			assertHolds(t, fmt.Sprintf("%s[%d]", path, n), item, asList(after)[n])
		}
	default:
		assert.Equal(t, before, after, path)
	}
}

func (i *installation) assertOnlyReadsTheCluster(t *testing.T, token string) {
	address := regexp.MustCompile(regexp.QuoteMeta(listenAddress) + `:\d+`).FindString(i.log())
	require.NotEmpty(t, address, i.log())
	asReader := func(args ...string) (string, error) {
		command := []string{"AIRLIFT_TOKEN=" + token, i.program, "--server", "http://" + address}
		return run(i.ctx, i.dir, "env", append(command, args...)...)
	}
	cluster, err := asReader("get", "etcd", "kv", "-o", "json", "--show-secrets")
	require.NoError(t, err)
	assert.Contains(t, cluster, `"blue"`)
	assert.NotContains(t, cluster, "the-first-password")
	machines, err := asReader("get", "machines")
	require.NoError(t, err)
	assert.Empty(t, machines)
}

// assertTakesChanges writes to old rows and new ones, and relies on the links between the old ones.
func (i *installation) assertTakesChanges(t *testing.T) {
	_, err := run(i.ctx, i.dir, i.program, "delete", "vpc", "site", "--server", "unix://state/airlift.sock")
	require.ErrorContains(t, err, `VpcSubnet "app"`)

	i.airlift(t, "delete transaction batch --yes --wait")
	assert.NotContains(t, i.airlift(t, "get folders"), "child")

	i.write(t, "changes.yaml", `
- {kind: Folder, metadata: {name: team, description: changed}}
- {kind: VpcSubnet, metadata: {name: added}, spec: {vpcId: site, ipv4Cidr: 10.20.2.0/24}}
`)
	i.airlift(t, "apply -f changes.yaml --wait")
	assert.Contains(t, i.airlift(t, "get folder team -o yaml"), "description: changed")
	assert.Contains(t, i.airlift(t, "audit"), `"name":"added"`)
}
