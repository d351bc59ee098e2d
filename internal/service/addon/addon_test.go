package addon

import (
	"encoding/json"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/resource"
)

const declared = "{units: [probe.service], ports: [{port: 9115}, {port: 9115, protocol: udp}]}"

func role(declaration, options string) fstest.MapFS {
	return fstest.MapFS{
		"meta/airlift.yml":        {Data: []byte(declaration)},
		"meta/argument_specs.yml": {Data: []byte("argument_specs: {main: {options: {" + options + "}}}")},
	}
}

func TestMistakesInARole(t *testing.T) {
	for _, c := range [][4]string{
		{"my-probe", "", "", "holds at most 32 of a-z"},
		{"etcd_backup", "", "", `cannot begin with "etcd"`},
		{"probe", "port: 1", "", "field port not found"},
		{"probe", "units: [../a.service]", "", "is not a name such as"},
		{"probe", "ports: [{port: 1}]", "", "ports need units"},
		{"probe", "{units: [a.service], ports: [{port: 70000}]}", "", "must be from 1 to 65535"},
		{"probe", "{units: [a.service], ports: [{port: 1}], health: {port: 2}}", "", "health.port must be one of"},
		{"probe", "{units: [a.service], ports: [{port: 1}], scrape: {port: 1}}", "", "scrape.job is required"},
		{"probe", "", "etcd_name: {}", "must begin with probe_"},
		{"probe", "", "probe_login: {type: dict, options: {password: {no_log: yes}}}", "has no_log"},
		{"probe", "", "probe_name: {type: string}", `probe_name names the type "string"; Ansible has str,`},
		{"probe", "", "probe_names: {type: list, elements: Str}", `probe_names names the type "Str"`},
		{"probe", "", "probe_login: {type: dict, options: {uid: {type: integer}}}", "probe_login.uid names the type"},
		{"probe", "units: [a.service]\n---\nports: [{port: 1}]", "", "more than one YAML document"},
		{"probe", "units:\n\t- a.service", "", "line 2 is indented with a tab"},
		{"probe", "", "probe_name:\u00a0{type: str}", "line 1 holds a no-break space"},
	} {
		_, err := Declare(c[0], role(c[1], c[2]))
		assert.ErrorContains(t, err, c[3])
	}
	_, err := Declare("probe", fstest.MapFS{})
	assert.ErrorContains(t, err, "meta/airlift.yml: the role lacks this file")
}

func TestRoleAsEditorsSaveIt(t *testing.T) {
	const text = "units:\n  - probe.service\n"
	want, err := Declare("probe", role(text, ""))
	require.NoError(t, err)
	for _, variant := range []string{
		"\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), "---\n" + text + "\n\n", text + "---\n",
	} {
		got, err := Declare("probe", role(variant, ""))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func catalogue(t *testing.T) *Catalogue {
	probe, err := Declare("probe", role(declared, `airlift_vpc_range: {required: true}, probe_name: {required: yes},
		probe_tries: {type: int, choices: [1, 2]},
		probe_targets: {type: list, elements: dict, options: {url: {required: true}, verify: {type: bool}}}`))
	require.NoError(t, err)
	twin, err := Declare("twin", role(declared, ""))
	require.NoError(t, err)
	return &Catalogue{offers: []Offer{{"probe", "1", probe}, {"twin", "1", twin}}}
}

func withSettings(t *testing.T, text string) []Addon {
	a := Addon{Name: "probe", Version: "1"}
	require.NoError(t, json.Unmarshal([]byte(text), &a.Settings))
	return []Addon{a}
}

func TestSettingsFollowTheArgumentSpec(t *testing.T) {
	for settings, want := range map[string]string{
		`{"probe_name": "a", "probe_tries": 2, "probe_targets": [{"url": "b", "verify": false}]}`: "",
		`{}`:                                    ".settings.probe_name: is required",
		`{"probe_name": 1}`:                     ".settings.probe_name: must be text; put it in quotes",
		`{"probe_name": "a", "etcd_name": "b"}`: `.settings: "etcd_name" is not a setting; it takes probe_name, probe_t`,
		`{"probe_name": "a", "probe_tries": 1.5}`:                          ".settings.probe_tries: must be a whole number",
		`{"probe_name": "a", "probe_tries": 3}`:                            ".settings.probe_tries: must be one of 1, 2",
		`{"probe_name": "a", "probe_targets": [{}]}`:                       ".settings.probe_targets[0].url: is required",
		`{"probe_name": "a", "probe_targets": [{"__ansible_vault": "b"}]}`: ".settings: cannot have a key that begins",
	} {
		var problems resource.Problems
		addons := withSettings(t, settings)
		Validate(&problems, addons)
		catalogue(t).Admit(&problems, addons, nil)
		if want == "" {
			assert.Empty(t, problems)
		} else {
			assert.Contains(t, strings.Join(problems, "\n"), "spec.addons[0]"+want)
		}
	}
}

func TestPortsThatClashAreRefused(t *testing.T) {
	probe := withSettings(t, `{"probe_name": "a"}`)
	var problems resource.Problems
	catalogue(t).Admit(&problems, probe, nil, TCP(9115)...)
	catalogue(t).Admit(&problems, append(probe, Addon{Name: "twin", Version: "1"}), probe)
	assert.Equal(t, resource.Problems{
		"spec.addons[0]: probe listens on port 9115/tcp, as the service itself does",
		"spec.addons[1]: twin listens on port 9115/tcp, as probe does",
		"spec.addons[1]: twin listens on port 9115/udp, as probe does",
	}, problems)
}

func TestPutKeepsTheSettingsThatItLeavesOut(t *testing.T) {
	old := withSettings(t, `{"probe_name": "a"}`)
	assert.Equal(t, old, KeepAbsent(nil, old))
	assert.Equal(t, old, KeepAbsent(withSettings(t, "null"), old))
	assert.Empty(t, KeepAbsent(withSettings(t, "{}"), old)[0].Settings)
	assert.Empty(t, KeepAbsent([]Addon{}, old))
}
