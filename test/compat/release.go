// Package compat checks that today's code keeps what the last release offered, and opens what it stored.
// It looks from outside, through the binary and its socket, so that it does not change when the inside does.
package compat

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// ReleaseCommit is the last release. After changing it, run `make pin-release`.
const ReleaseCommit = "2077c63b9c9c758a7494a1523678804b3d0c3951"

// Build is one version of Airlift.
type Build struct {
	// Source is the root of its module.
	Source string
	// Program is its airlift binary.
	Program string
}

// Release builds ReleaseCommit from the repository's history, once, into the user's cache.
// Without that history it skips the test, or in CI fails it.
func Release(t testing.TB) Build {
	t.Helper()
	repository := moduleRoot(t)
	requireHistory(t, repository)
	cache, err := os.UserCacheDir()
	require.NoError(t, err)
	source := filepath.Join(cache, "airlift", "release", ReleaseCommit)
	release := Build{Source: source, Program: filepath.Join(source, "bin", "airlift")}
	if exists(release.Program) {
		return release
	}

	// The rename keeps a run that is killed, or one beside this, from finding half a build.
	require.NoError(t, os.MkdirAll(filepath.Dir(source), 0o700))
	scratch, err := os.MkdirTemp(filepath.Dir(source), "building-")
	require.NoError(t, err)
	defer os.RemoveAll(scratch)
	archive := filepath.Join(t.TempDir(), "release.tar")
	mustRun(t, repository, "git", "archive", "--output", archive, ReleaseCommit)
	mustRun(t, scratch, "tar", "--no-same-owner", "-xf", archive)
	require.NoError(t, compile(t.Context(), scratch, filepath.Join(scratch, "bin", "airlift")))
	if err := os.Rename(scratch, source); err != nil {
		require.FileExists(t, release.Program, "%v; delete %s", err, source)
	}
	return release
}

func requireHistory(t testing.TB, repository string) {
	t.Helper()
	_, err := run(t.Context(), repository, "git", "cat-file", "-e", ReleaseCommit+"^{commit}")
	if err == nil {
		return
	}
	problem := fmt.Sprintf("the history lacks the release %.7s; use a full clone, or `git fetch --unshallow` (%v)",
		ReleaseCommit, err)
	if os.Getenv("CI") != "" {
		t.Fatalf("in CI the release must be tested, but %s", problem)
	}
	t.Skipf("SKIPPED: %s", problem)
}

func moduleRoot(t testing.TB) string {
	t.Helper()
	return filepath.Dir(mustRun(t, "", "go", "env", "GOMOD"))
}

// compile has the settings of `make build`, and so shares its compiled packages.
func compile(ctx context.Context, source, program string) error {
	_, err := run(ctx, source,
		"env", "CGO_ENABLED=0", "go", "build", "-trimpath", "-buildvcs=false", "-o", program, "./cmd/airlift")
	return err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// run returns the command's standard output. The error holds its standard error.
func run(ctx context.Context, dir, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", cmd, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(out)), nil
}

func mustRun(t testing.TB, dir, program string, args ...string) string {
	t.Helper()
	out, err := run(t.Context(), dir, program, args...)
	require.NoError(t, err)
	return out
}
