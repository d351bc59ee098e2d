package hosts

import (
	"os/exec"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func run(t *testing.T, script Script) string {
	shell := exec.CommandContext(t.Context(), "sh", "-eus")
	shell.Stdin = strings.NewReader(script.Text())
	output, err := shell.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

func TestValuesStayText(t *testing.T) {
	scripts := Scripts{
		Owner:    "toy",
		Settings: map[string]string{"toy_port": "80", "toy_unused": "x"},
		Files: fstest.MapFS{
			"scripts/show.sh":  {Data: []byte("# Shows.\n# uses: lines\nlines \"$toy_port\" \"$value\" \"$@\"\n")},
			"scripts/lines.sh": {Data: []byte("lines() {\n\t# One each.\n\tprintf '<%s>' \"$@\"\n}\n")},
		},
	}
	const awkward = "it's $(false) `false` \\n \"*\"\n# no comment\n\tindented"
	script := scripts.Script("show", Vars{"value": awkward}, awkward, "")

	assert.Equal(t, "toy/show", script.Name)
	assert.Equal(t, "<80><"+awkward+"><"+awkward+"><>", run(t, script))
	assert.NotContains(t, script.Text(), "toy_unused")
	assert.NotContains(t, script.Text(), "One each")
	assert.Empty(t, Script{}.Text())
}

func TestExistingInstallFindsFilesByPattern(t *testing.T) {
	dir := t.TempDir()
	existing := ExistingInstall{Program: "no-such-program", Files: []string{dir + "*", dir + "/*.conf"}}
	assert.Equal(t, dir+"\n", run(t, existing.script()))
}
