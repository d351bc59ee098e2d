package etcd

import (
	wire "encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// withoutQuorum is a cluster of five that has lost a, b and c. e is behind d, and was started last.
func withoutQuorum() situation {
	s := serving("abcde")
	s.listed = false
	for i := range s.seats {
		s.seats[i].memberState = memberState{}
		if i < 3 {
			s.seats[i].beUnreachable()
		}
	}
	s.seats[3].committed, s.seats[3].written = 90, 1000
	s.seats[4].committed, s.seats[4].written = 40, 2000
	return s
}

func TestStatusNamesTheNewestSurvivor(t *testing.T) {
	for name, c := range map[string]struct {
		change func(d, e *seat)
		advice string
	}{
		"by raft index":      {func(_, _ *seat) {}, "--from-member d`"},
		"in any order":       {func(_, e *seat) { e.committed = 91 }, "--from-member e`"},
		"a stopped one too":  {func(d, _ *seat) { d.running = false }, "--from-member d`"},
		"but not a learner":  {func(d, _ *seat) { d.open = false }, "--from-member e`"},
		"only learners left": {func(d, e *seat) { d.open, e.open = false, false }, "--from SNAPSHOT`"},
		"an unread log":      {func(d, _ *seat) { d.committed = 0 }, "the log of instance d cannot be read"},
		"one that is being replaced": {func(d, e *seat) {
			d.wanted, d.id = false, e.id
		}, "--from-member e`"},
	} {
		s := withoutQuorum()
		c.change(&s.seats[3], &s.seats[4])
		assert.ErrorContains(t, s.lostQuorum(), c.advice, name)
	}
}

func TestRestoreTakesAnInstancesVoterOverItsLearner(t *testing.T) {
	s := withoutQuorum()
	s.seats[3].id, s.seats[3].open = "e", false
	s.seats[4].wanted = false
	source, err := s.restoreSource("e")
	require.NoError(t, err)
	assert.Equal(t, "e", source.key)

	s = serving("ab")
	s.seats[1].standing = learner
	_, err = s.restoreSource("b")
	require.ErrorContains(t, err, "instance b is a learner")
}

// frame lays a record out as etcd's write-ahead log does.
func frame(recordType byte, data []byte) []byte {
	record := append([]byte{1 << 3, recordType, 2 << 3, 0x7f, 3<<3 | 2, byte(len(data))}, data...)
	header, padding := uint64(len(record)), -len(record)&7
	if padding > 0 {
		header |= uint64(0x80|padding) << 56
	}
	return slices.Concat(wire.LittleEndian.AppendUint64(nil, header), record, make([]byte, padding))
}

func TestCommitIndexIsReadFromTheLog(t *testing.T) {
	state := func(commit uint64) []byte {
		return frame(3, wire.AppendUvarint([]byte{1 << 3, 2, 2 << 3, 9, 3 << 3}, commit))
	}
	entry := frame(2, state(999))
	torn := slices.Concat(state(70001)[:12], make([]byte, 512))
	for name, tail := range map[string][]byte{
		"a file that ends":   nil,
		"preallocated space": make([]byte, 512),
		"a record cut short": state(70001)[:12],
		"a torn record":      torn,
	} {
		dir := t.TempDir()
		logs := filepath.Join(dir, "member", "wal")
		require.NoError(t, os.MkdirAll(logs, 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(logs, "09-00.wal"), state(5), 0o600))
		last := slices.Concat(state(6), entry, state(70000), entry, tail)
		require.NoError(t, os.WriteFile(filepath.Join(logs, "0a-07.wal"), last, 0o600))

		reader := exec.CommandContext(t.Context(), "python3", "-", dir)
		reader.Stdin = strings.NewReader(commitIndexProgram)
		output, err := reader.CombinedOutput()
		require.NoError(t, err, "%s: %s", name, output)
		assert.Equal(t, "70000\n", string(output), name)
	}
}
