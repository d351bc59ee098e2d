// Package test holds the tests that run Airlift's binaries against lab hosts,
// and watch from outside as a client or an operator would.
package test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab"
)

// What `make bundle` leaves.
const (
	airliftPath = "../bin/airlift"
	labPath     = "../bin/airlift-lab"
	bundlePath  = "../dist/bundle.tar"
	trustPath   = "../dist/bundle.pub"
)

// patience bounds every wait. It is no measure of speed.
const patience = 3 * time.Minute

var longRun = flag.Bool("long", false, "also run the fault matrices, the second variants and the soak")

func TestMain(m *testing.M) {
	if err := labProblem(); err != nil {
		fmt.Println("SKIPPING the lab tests:", err)
	} else if _, err := lab.Clean(context.Background()); err != nil {
		fmt.Println("cannot remove the labs of an earlier run:", err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func labProblem() error {
	for _, path := range []string{airliftPath, labPath, bundlePath} {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("there is no %s; `make test-lab` builds it", filepath.Base(path))
		}
	}
	return lab.Available()
}

func requireLab(t testing.TB) {
	t.Helper()
	err := labProblem()
	if err == nil {
		return
	}
	if os.Getenv("CI") != "" {
		t.Fatalf("in CI the lab tests must run: %v", err)
	}
	t.Skip(err)
}

// requireLong leaves a test to `make test-long`.
func requireLong(t *testing.T) {
	t.Helper()
	if !*longRun {
		t.Skip("`make test-long` runs this")
	}
}

// long leaves a stage to `make test-long`. The stages after it must pass with it and without it.
func long(run func(*testing.T)) func(*testing.T) {
	return func(t *testing.T) {
		requireLong(t)
		run(t)
	}
}

// eventually polls at a slow pace, since most conditions start processes.
func eventually(t testing.TB, condition func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, condition, patience, 250*time.Millisecond)
}

// soon is eventually for a condition that is cheap, or that must be caught as it comes.
func soon(t testing.TB, condition func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, condition, patience, 25*time.Millisecond)
}

// stage is a part of a test that needs the parts before it.
type stage struct {
	name string
	run  func(*testing.T)
}

func runStages(t *testing.T, stages []stage) {
	t.Helper()
	for _, s := range stages {
		if !t.Run(s.name, s.run) {
			t.FailNow()
		}
	}
}

func absolute(t testing.TB, path string) string {
	t.Helper()
	path, err := filepath.Abs(path)
	require.NoError(t, err)
	return path
}
