// Package python runs the unit tests of the Python programs that the roles put on hosts.
// The tests live here because everything under roles/ is embedded in the binary and pushed to hosts.
package python

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPython(t *testing.T) {
	statSources(t, ".", "../../roles")
	files, err := filepath.Glob("test_*.py")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(file, func(t *testing.T) {
			// Without -B, byte-code would be written into roles/ and then embedded.
			unittest := exec.CommandContext(t.Context(), "python3", "-B", "-m", "unittest", file)
			out, err := unittest.CombinedOutput()
			require.NoError(t, err, "these tests need python3, 3.11 or later\n%s", out)
			require.Regexp(t, `(?m)^Ran [1-9]\d* tests? `, string(out))
		})
	}
}

// statSources makes go test run again after a change to a Python file. Its cache sees only
// the files that the test process itself touches, and not those that python3 reads.
func statSources(t *testing.T, dirs ...string) {
	t.Helper()
	for _, dir := range dirs {
		err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || filepath.Ext(path) != ".py" {
				return err
			}
			_, err = os.Stat(path)
			return err
		})
		require.NoError(t, err)
	}
}
