package manifest_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"airlift.example/airlift/internal/kinds/etcd"
	"airlift.example/airlift/internal/manifest"
	"airlift.example/airlift/internal/resource"
)

func TestValidJSONIsReadAsJSON(t *testing.T) {
	const folder = `{"kind"` + "\n" + `:"Folder","metadata":{"name":"a\/b \ud83d\ude00 ` + "\u007f\u0085" + `\ufffd",
		"labels": {"<<": "null", "n": 1.10}, "description": null}}`
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(folder)
	require.NoError(t, err)
	want := resource.Metadata{Name: "a/b 😀 \u007f\u0085\uFFFD", Labels: map[string]string{"<<": "null", "n": "1.10"}}
	for text, count := range map[string]int{
		folder: 1, "\ufeff" + folder: 1, wide: 1, "\t[" + folder + "," + folder + "]": 2,
		folder + "\n" + folder: 2, "---\r\n" + folder + "\r\n---\r\n" + folder: 2,
	} {
		resources, err := read(text)
		require.NoError(t, err, text)
		require.Len(t, resources, count)
		assert.Equal(t, want, resources[count-1].Metadata)
	}
}

func TestErrorsInJSONGiveTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"{\"kind\": \"Folder\",\n\"metadata\": {\n},\n\"spce\": {}}": `f.yaml:4: unknown field "spce"`,
		"{\"kind\": \"Folder\",\n\"kind\": \"Vpc\"}":                 `f.yaml:2: "kind" is repeated from line 1`,
		"{\n\"kind\": \"\\ud83d\"}":                                  "line 2: a \\u escape is half of a surrogate pair",
		"{\n  // mine\n  \"kind\": \"Folder\"}":                      "line 2 is a comment",
		`{"kind": "Etcd", "spec": {"volumeSizeGiB": 1.000}}`:         "expected a whole number",
		`{"kind": "Vm"}`: "the kind Vm is not offered by Airlift; the kinds are",
		`{"kind": "Transaction", "spec": {"sshKeys": [{}]}}`: "spec.sshKeys: the kind SshKey is not offered",
	} {
		_, err := read(text)
		assert.ErrorContains(t, err, want)
	}
	_, err := read(`{"kind": "Transaction", "spec": {"sshKeys": [], "vms": null}}`)
	assert.NoError(t, err, "other clients write the arrays of all their kinds")
}

func TestWholeNumberMayHaveAPoint(t *testing.T) {
	resources, err := read(`{"kind": "Etcd", "spec": {"volumeSizeGiB": 10.0}}`)
	require.NoError(t, err)
	assert.Equal(t, 10, resources[0].Spec.(*etcd.Spec).VolumeSizeGiB)
}

func TestWhatIsWrittenKeepsEveryCharacter(t *testing.T) {
	texts := []string{"<<", "null", "~", "yes", "1e3", "---", "...", "a\n---\nb", "=", strings.Repeat("long key ", 200)}
	parts := []string{
		"",
		"a",
		" ",
		"\n",
		"\t",
		"\r",
		"#",
		": ",
		"'",
		`\`,
		"\u007f",
		"\u0085",
		"\u00a0",
		"\u2028",
		"\ufeff",
	}
	for _, a := range parts {
		for _, b := range parts {
			for _, c := range parts {
				texts = append(texts, a+b+c)
			}
		}
	}
	var every strings.Builder
	for r := range rune(0x11000) {
		every.WriteRune(r)
	}
	want := cleanResource()
	want.Metadata.Description = every.String()
	want.Spec.(*etcd.Spec).ExtraSANs = slices.Concat(texts, []string{"at the end\n\n"})
	for _, text := range texts {
		want.Metadata.Labels[text] = text
	}
	var asYAML strings.Builder
	require.NoError(t, manifest.WriteYAML(&asYAML, want, want))
	asJSON, err := json.Marshal([]any{want, want})
	require.NoError(t, err)
	for _, written := range []string{asYAML.String(), string(asJSON)} {
		got, err := read(written)
		require.NoError(t, err)
		require.Equal(t, []*resource.Resource{want, want}, got)
	}
}
