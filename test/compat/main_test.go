package compat

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// programVariable holds the path to which the tests build today's binary.
const programVariable = "AIRLIFT_COMPAT_PROGRAM"

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "airlift-compat-")
	if err == nil {
		defer os.RemoveAll(dir)
		err = os.Setenv(programVariable, filepath.Join(dir, "airlift"))
	}
	if err != nil {
		panic(fmt.Errorf("make a directory for the binary: %w", err))
	}
	m.Run()
}

// today builds the working tree, at the first call.
func today(t *testing.T) Build {
	t.Helper()
	build := Build{Source: moduleRoot(t), Program: os.Getenv(programVariable)}
	if !exists(build.Program) {
		dependOnSources(t, build.Source)
		require.NoError(t, compile(t.Context(), build.Source, build.Program))
	}
	return build
}

// dependOnSources reads each directory, which tells `go test` that a change there outdates a cached result.
// It does not see what the compiler reads for the test.
func dependOnSources(t *testing.T, root string) {
	t.Helper()
	for _, dir := range []string{"agent", "bundle", "cmd", "image", "internal", "playbooks", "roles"} {
		require.NoError(t, filepath.WalkDir(filepath.Join(root, dir), func(_ string, _ fs.DirEntry, err error) error {
			return err
		}))
	}
	require.FileExists(t, filepath.Join(root, "go.mod"))
}

func sorted(lines []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(lines)))
}
