package etcd

import (
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// frame lays a record out as etcd's write-ahead log does.
func frame(recordType byte, data []byte) []byte {
	record := append([]byte{1 << 3, recordType, 2 << 3, 0x7f, 3<<3 | 2, byte(len(data))}, data...)
	header, padding := uint64(len(record)), -len(record)&7
	if padding > 0 {
		header |= uint64(0x80|padding) << 56
	}
	return slices.Concat(binary.LittleEndian.AppendUint64(nil, header), record, make([]byte, padding))
}

func TestCommitIndexIsReadFromTheLog(t *testing.T) {
	state := func(commit uint64) []byte {
		return frame(3, binary.AppendUvarint([]byte{1 << 3, 2, 2 << 3, 9, 3 << 3}, commit))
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
		reader.Stdin = strings.NewReader(Scripts().Source("commit_index.py"))
		output, err := reader.CombinedOutput()
		require.NoError(t, err, "%s: %s", name, output)
		assert.Equal(t, "70000\n", string(output), name)
	}
}
