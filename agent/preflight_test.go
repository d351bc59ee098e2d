package agent

import (
	"bytes"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/bundle"
)

func TestPreflightUnwrapsToOneErrorForEachProblem(t *testing.T) {
	raw := parseRawFacts(strings.Join([]string{
		"kernel FreeBSD",
		"nosystemd",
		"lacks tar",
		"lacks gzip",
		"nosudo not allowed; ask your administrator",
		"mount rw,noexec",
		"space 1000 4096",
		"address 10.0.0.2",
		"listens 094B",
		"listens 094C",
		"bound 04AA",
		"pid stopped.service 0",
		"pid running.service 71",
	}, "\n"))
	needs := Needs{
		Bundle:         runtimeBundle(t),
		Address:        netip.MustParseAddr("10.0.0.1"),
		Ports:          map[int]string{2379: "stopped.service", 2380: "running.service", 2381: "stopped.service"},
		UDPPorts:       map[int]string{1194: "stopped.service"},
		MaxClockOffset: time.Hour,
	}
	want := []struct{ cause, remedy string }{
		{"the host runs FreeBSD, not Linux", ""},
		{"the host does not run systemd", ""},
		{"the host lacks tar, gzip", "install them from the system's installation media"},
		{
			`user "ops" cannot use sudo (not allowed; ask your administrator)`,
			"allow passwordless sudo or connect as root",
		},
		{"the file system of /opt/airlift is mounted noexec", "programs must be written there and run, so mount it " +
			"without that option, or mount another file system at /opt/airlift"},
		{"/opt/airlift has 4 MB free and needs 209 MB", "make room"},
		{"the host does not have the address 10.0.0.1", "correct the address or add it to an interface"},
		{"port 2379 is in use by another program", "stop that program or use another host"},
		{"UDP port 1194 is in use by another program", "stop that program or use another host"},
		{"the host's clock is off by 2h0m0s, more than the 1h0m0s allowed", "set it"},
	}

	err := raw.check("ops", Facts{Architecture: "amd64", ClockOffset: 2 * time.Hour}, needs)
	assert.ErrorIs(t, err, ErrNeedsOperator)
	var several interface{ Unwrap() []error }
	require.ErrorAs(t, err, &several)
	require.Len(t, several.Unwrap(), len(want))
	var texts []string
	for i, problem := range several.Unwrap() {
		text := strings.TrimSuffix(want[i].cause+"; "+want[i].remedy, "; ")
		assert.EqualError(t, problem, text)
		assert.Equal(t, want[i].remedy, remedyOf(t, problem))
		assert.ErrorIs(t, problem, ErrNeedsOperator)
		texts = append(texts, text)
	}
	assert.EqualError(t, err, strings.Join(texts, "; and "))
}

func TestSudoThatAsksForAPassword(t *testing.T) {
	err := parseRawFacts("nosudo sudo: a password is required").check("ops", Facts{}, Needs{})
	assert.EqualError(t, err, `sudo asks user "ops" for a password; allow passwordless sudo or connect as root`)
}

func TestOnlyMissingLayersNeedRoom(t *testing.T) {
	needs := Needs{Bundle: runtimeBundle(t)}
	check := func(architecture, output string) error {
		return parseRawFacts(output).check("root", Facts{Architecture: architecture}, needs)
	}
	var installed string
	for _, component := range needs.Bundle.Components {
		installed += fmt.Sprintln("layer", hexDigest(bundle.Layer{Component: component}))
	}
	assert.ErrorContains(t, check("amd64", "space 0 4096"), "has 0 MB free")
	assert.NoError(t, check("amd64", installed+"space 0 4096"))
	assert.NoError(t, check("amd64", "space 100000 4096"))
	assert.NoError(t, check("amd64", "space "), "a host without stat gives no figure")

	err := check("arm64", "space 100000 4096")
	assert.EqualError(t, err, "the bundle has no ansible 1 for arm64, only 1 for amd64")
	assert.ErrorIs(t, err, ErrNeedsOperator)
}

func TestClockOffsetExcludesTheRoundTrip(t *testing.T) {
	asked := time.Unix(100_000, 0)
	answered := asked.Add(4 * time.Second)
	for clock, want := range map[string]time.Duration{
		"100002.5": 0,
		"100010.0": 6 * time.Second,
		"10000.0":  -25 * time.Hour,
	} {
		raw := parseRawFacts("clock " + clock)
		facts := raw.facts("root", asked, answered)
		assert.Equal(t, want, facts.ClockOffset)
		err := raw.check("root", facts, Needs{MaxClockOffset: time.Hour})
		if want.Abs() > time.Hour {
			assert.ErrorContains(t, err, "clock is off by -25h")
		} else {
			assert.NoError(t, err)
		}
	}
}

func TestSudoLoggingIsAWarningAndNoProblem(t *testing.T) {
	assert.Empty(t, parseRawFacts("kernel Linux\n").sudoWarning("ops"))
	raw := parseRawFacts("sudolog input\nsudolog output\n")
	assert.Contains(t, raw.sudoWarning("ops"), `sudo logs the input and output of commands of user "ops"`)
	assert.Contains(t, raw.sudoWarning("ops"), "Defaults:ops !log_input, !log_output")
	assert.NoError(t, raw.check("ops", Facts{}, Needs{}))
}

// runtimeBundle has small stand-ins, for amd64, of the layers that every host gets.
func runtimeBundle(t *testing.T) *bundle.Bundle {
	t.Helper()
	var layers []bundle.Layer
	for _, ref := range withRuntime(nil) {
		var packed bytes.Buffer
		component := bundle.Component{Name: ref.Name, Version: "1", Architecture: "amd64"}
		component, err := bundle.Pack(&packed, component, fstest.MapFS{ref.Name: {}})
		require.NoError(t, err)
		layers = append(layers, bundle.Layer{Component: component, Data: bytes.NewReader(packed.Bytes())})
	}
	private, public, err := bundle.GenerateKey()
	require.NoError(t, err)
	var archive bytes.Buffer
	require.NoError(t, bundle.Write(&archive, private, layers))
	path := filepath.Join(t.TempDir(), "bundle.tar")
	require.NoError(t, os.WriteFile(path, archive.Bytes(), 0o600))
	b, err := bundle.Open(path, public)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, b.Close()) })
	return b
}
