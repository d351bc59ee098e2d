package compat

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var renew = flag.Bool("renew", false, "have TestBaselinesAreTheReleases write the baselines in testdata")

// surface is one part of what programs rely on. Its baseline is testdata/NAME.txt.
type surface struct {
	name string
	// describe returns one line for each fact, such that an addition changes none of the others.
	describe func(*testing.T, Build) []string
}

func surfaces() []surface {
	return []surface{{"routes", routes}, {"commands", commands}, {"metrics", metrics}, {"migrations", migrations}}
}

func (s surface) baseline() string { return filepath.Join("testdata", s.name+".txt") }

// readLines leaves out empty lines and comments.
func readLines(t *testing.T, path string) []string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool {
		return line == "" || strings.HasPrefix(line, "#")
	})
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

func TestTodayKeepsWhatTheReleaseOffers(t *testing.T) {
	build := today(t)
	corrected := readLines(t, "testdata/corrections.txt")
	for _, s := range surfaces() {
		t.Run(s.name, func(t *testing.T) {
			released := readLines(t, s.baseline())
			require.NotEmpty(t, released)
			lost := without(released, s.describe(t, build))
			if broken := without(lost, corrected); len(broken) > 0 {
				t.Errorf("gone or changed since the release (see docs/development.md):\n%s", strings.Join(broken, "\n"))
			}
		})
	}
}

// A baseline that was edited, or renewed from the working tree, would let a break pass.
func TestBaselinesAreTheReleases(t *testing.T) {
	release := Release(t)
	var all []string
	for _, s := range surfaces() {
		facts := sorted(s.describe(t, release))
		all = append(all, facts...)
		if *renew {
			header := fmt.Sprintf("# Written by `make pin-release` from %.7s. Do not edit.\n", ReleaseCommit)
			require.NoError(t, os.WriteFile(s.baseline(), []byte(header+strings.Join(facts, "\n")+"\n"), 0o644))
		}
		assert.Equal(t, facts, readLines(t, s.baseline()), "run `make pin-release`")
	}
	assert.Empty(t, without(readLines(t, "testdata/corrections.txt"), all), "corrections of what the release lacks")

	for _, pkg := range loadPublicPackages(t, release.Source) {
		if *renew {
			writeGoBaseline(t, pkg)
		}
		assert.Empty(t, goChanges(t, pkg), "run `make pin-release`")
	}
}

// migrations pins their text: a database that has run one never runs it again, so an edit would reach only new ones.
func migrations(t *testing.T, build Build) (facts []string) {
	paths, err := filepath.Glob(filepath.Join(build.Source, "internal", "store", "migrations", "*.sql"))
	require.NoError(t, err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		facts = append(facts, fmt.Sprintf("%s has the SHA-256 %x", filepath.Base(path), sha256.Sum256(text)))
	}
	return facts
}
