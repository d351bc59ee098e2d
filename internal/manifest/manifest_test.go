package manifest_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/kinds"
	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/manifest"
	"airlift.example/airlift/internal/resource"
)

const clean = `apiVersion: v1
kind: Etcd
metadata: {name: kv, labels: {rack: "007", spare: "no"}}
spec:
  etcdVersion: "3.10"
  rootPassword: "1e3"
  instances:
    - {id: "1", vpcSubnetId: app}
    - {id: b, vpcSubnetId: app}
`

func cleanResource() *resource.Resource {
	return &resource.Resource{
		APIVersion: "v1", Kind: "Etcd",
		Metadata: resource.Metadata{Name: "kv", Labels: map[string]string{"rack": "007", "spare": "no"}},
		Spec: &etcd.Spec{EtcdVersion: "3.10", RootPassword: "1e3", Instances: []etcd.Instance{
			{ID: "1", VpcSubnetID: "app"}, {ID: "b", VpcSubnetID: "app"},
		}},
	}
}

func read(text string) ([]*resource.Resource, error) {
	return manifest.Read(kinds.All().Kinds(), "f.yaml", strings.NewReader(text))
}

func TestFormsThatMeanTheSame(t *testing.T) {
	var wide, written bytes.Buffer
	require.NoError(t, binary.Write(&wide, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+clean))))
	require.NoError(t, manifest.WriteYAML(&written, cleanResource()))
	list, err := json.MarshalIndent([]any{cleanResource()}, "", "\t")
	require.NoError(t, err)

	for name, text := range map[string]string{
		"clean":           clean,
		"unquoted":        strings.ReplaceAll(clean, `"`, ""),
		"BOM and CRLF":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":          wide.String(),
		"empty documents": "---\n# nothing\n---\n" + clean + "---\n",
		"letter case":     strings.NewReplacer("Etcd", "ETCD", "vpcSubnetId", "vpcSubnetID", "kind", "Kind").Replace(clean),
		"anchors": strings.NewReplacer(`- {id: "1"`, `- &first {id: "1"`, "{id: b, vpcSubnetId: app}",
			"{<<: *first, id: b}").Replace(clean),
		"nulls, status": clean + "  addons:\nstatus: {anything: [at, all]}\n",
		"a JSON list":   string(list),
		"written back":  written.String(),
	} {
		resources, err := read(text)
		require.NoError(t, err, name)
		assert.Equal(t, []*resource.Resource{cleanResource()}, resources, name)
	}
}

func TestTransactionIsReadLikeItsDocuments(t *testing.T) {
	child := strings.ReplaceAll(strings.SplitN(clean, "\n", 3)[2], "\n", "\n    ")
	resources, err := read(
		"kind: transaction\nspec:\n  DeleteResourcesOnTransactionDelete: yes\n  vpcs:\n  ETCDS:\n  - " + child,
	)
	require.NoError(t, err)
	want := &resource.Group{Cascade: true}
	want.Add(etcd.Clusters().Kind, cleanResource())
	assert.Equal(t, want, resources[0].Spec)
}

func TestErrorsGiveFileLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		clean + "  adons: []\n": `f.yaml:10: spec: unknown field "adons"; ` +
			`did you mean "addons"?`,
		clean + "  zzz: 1\n":                       "the fields here are addons, allowedClientCidrs,",
		clean + "  etcdversion: 3.6\n":             `f.yaml:10: spec: "etcdversion" is repeated from line 5`,
		clean + clean:                              "separate resources with a line of ---",
		clean + "  volumeSizeGiB: 10Gi\n":          "f.yaml:10: spec.volumeSizeGiB: expected a whole number",
		clean + "  createPublicIpv4: maybe\n":      "expected true or false",
		clean + "  addons: node_exporter\n":        "spec.addons: expected a list",
		clean + "  tier: !x y\n":                   "quote a value that begins with !",
		clean + "  machineSelector: {{ a }}\n":     "quote a value that begins with {",
		clean + "  machineSelector: &a {<<: *a}\n": "merges nest more than 16 deep",
		clean + "\ttier: x\n":                      "line 10 is indented with a tab",
		"kind:\u00a0Etcd\n" + clean:                "line 1 holds a no-break space",
		"```yaml\n" + clean:                        "line 1 is a Markdown fence",
		"metadata: {name: x}":                      "f.yaml:1: kind: is required",
		"kind: Cluster": `f.yaml:1: kind: unknown kind "Cluster"; ` +
			`the kinds are Folder,`,
		"kind: Folder\napiVersion: v2": `"v2" is not served`,
		"kind: Transaction\nspec: {etcd: []}": `f.yaml:2: spec: unknown field "etcd"; ` +
			`did you mean "etcds"?`,
		"kind: Transaction\nspec:\n  vpcs:\n  - spec: {ipv4cdr: x}": `f.yaml:4: spec.vpcs[0].spec: unknown field ` +
			`"ipv4cdr"; did you mean "ipv4Cidr"?`,
		"kind: Transaction\nspec: &s {vpcs: [{kind: Transaction, spec: *s}]}": "this array takes a Vpc, not a Transaction",
		"status: " + strings.Repeat("[", 10001):                               "exceeded max depth of 10000",
		"just text":                                                           "expected a resource",
	} {
		_, err := read(text)
		assert.ErrorContains(t, err, want)
	}
}

func TestAliasExpansionIsBounded(t *testing.T) {
	text := "kind: Folder\nstatus:\n  - &m0 {a: b}\n"
	for i := 1; i < 8; i++ {
		text += fmt.Sprintf("  - &m%d {<<: [%s]}\n", i, strings.Repeat(fmt.Sprintf("*m%d,", i-1), 20))
	}
	_, err := read(text + "metadata: {labels: *m7}")
	assert.ErrorContains(t, err, "with its aliases expanded")
}

// Whatever is read can be written and read again, and means the same.
func FuzzRead(f *testing.F) {
	f.Add(clean)
	f.Add(
		`[{kind: machine, metadata: {name: " a\n", deleteProtection: yes, labels: {"<<": "null"}}, ` +
			`spec: {ssh: &s {user: "😀"}}}]`,
	)
	f.Add(
		`{kind: Transaction, spec: {openVpnUsers: [{metadata: {name: u}, spec: {expiresAt: 2030-01-01}}], folders: [{}]}}`,
	)
	f.Fuzz(func(t *testing.T, text string) {
		first, err := read(text)
		if err != nil {
			return
		}
		var written strings.Builder
		require.NoError(t, manifest.WriteYAML(&written, first...))
		second, err := read(written.String())
		require.NoError(t, err, written.String())
		want, _ := json.Marshal(first)
		got, _ := json.Marshal(second)
		require.JSONEq(t, string(want), string(got), written.String())
	})
}

func TestSettingsOfAnAddonHaveTheTypesThatAnsibleWouldRead(t *testing.T) {
	const cluster = "{kind: Etcd, metadata: {name: kv}, spec: {addons: [{name: a, settings: %s}]}}"
	read, err := manifest.Read(kinds.All().Kinds(), "kv.yaml",
		strings.NewReader(fmt.Sprintf(cluster, `{a: [8, 0.5, yes, "8", 'no', 0644, 1.10, 2027-01-01], b: {c: ~}}`)))
	require.NoError(t, err)
	assert.Equal(t, map[string]any{
		"a": []any{8.0, 0.5, true, "8", "no", "0644", "1.10", "2027-01-01"},
		"b": map[string]any{"c": nil},
	}, read[0].Spec.(*etcd.Spec).Addons[0].Settings)

	_, err = manifest.Read(kinds.All().Kinds(), "kv.yaml", strings.NewReader(fmt.Sprintf(cluster, "&loop {a: *loop}")))
	assert.ErrorContains(t, err, "nests too deep")
}
