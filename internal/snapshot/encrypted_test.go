package snapshot_test

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/snapshot"
)

func TestDecryptTellsAnotherKeyFromDamage(t *testing.T) {
	snapshots := snapshot.Store{Dir: t.TempDir(), Passphrase: "key"}
	sealed, err := os.ReadFile(filepath.Join(snapshots.Dir, save(t, snapshots, snapshot.Info{})+".age"))
	require.NoError(t, err)
	require.True(t, snapshot.IsEncrypted(sealed))
	decrypt := func(s snapshot.Store, file []byte) ([]byte, error) {
		plain, err := s.Decrypt(bytes.NewReader(file))
		if err != nil {
			return nil, err
		}
		return io.ReadAll(plain)
	}
	plain, err := decrypt(snapshots, sealed)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(whole(), plain))

	for _, length := range []int{30, 160, len(sealed) - 1} {
		_, err = decrypt(snapshots, sealed[:length])
		assert.ErrorIs(t, err, snapshot.ErrDamaged, length)
	}
	_, err = decrypt(snapshot.Store{Passphrase: "another"}, sealed)
	assert.ErrorIs(t, err, snapshot.ErrOtherKey)
}

func TestDecryptRefusesMoreWorkThanAStoreAsks(t *testing.T) {
	recipient, err := age.NewScryptRecipient("key")
	require.NoError(t, err)
	recipient.SetWorkFactor(11)
	var sealed bytes.Buffer
	writer, err := age.Encrypt(&sealed, recipient)
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	_, err = snapshot.Store{Passphrase: "key"}.Decrypt(&sealed)
	assert.ErrorIs(t, err, snapshot.ErrOtherKey)
}
