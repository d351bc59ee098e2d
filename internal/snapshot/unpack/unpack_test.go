package unpack_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"io"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/snapshot/unpack"
)

// bzippedDatabase is database() after bzip2, which Go can only read.
const bzippedDatabase = `
QlpoOTFBWSZTWY5C+fMAAAN//9mEQBEAUCAABAAIAAAIAQBAAACACBRACAgKAhBAAgEIIABwYwAEwABMEVKG1GjCGQMzSkjpfOec
y8sK1y5KKwSDAg4JmePUTMFVVVRDf2AAAAoR93pWmXyVqaEVbW5iv8XckU4UJCOQvnzA`

func TestEachPackingGivesTheSnapshot(t *testing.T) {
	db := database()
	saved := withHash(db)
	bzipped, err := base64.StdEncoding.DecodeString(bzippedDatabase)
	require.NoError(t, err)
	grown := slices.Concat(db, make([]byte, 8*pageSize))
	torn := altered(db, 60)
	largePages := slices.Concat(metaPage(1<<16, 2, 0), metaPage(1<<16, 2, 1))
	sealed := []byte("age-encryption.org/v1\n-> scrypt")
	member := []file{
		{"./member/wal/0.wal", []byte("log")},
		{"./member/snap/0000000000000009.snap.db", db[:pageSize]},
		{"./member/snap/db", db},
		{"./member/snap/._db", []byte("from macOS")},
	}
	for name, c := range map[string]struct {
		given, want []byte
		form        unpack.Form
		entry       string
	}{
		"a snapshot":           {saved, saved, unpack.Snapshot, ""},
		"a database":           {db, saved, unpack.Database, ""},
		"with room to grow":    {grown, withHash(grown), unpack.Database, ""},
		"with a torn meta":     {torn, withHash(torn), unpack.Database, ""},
		"with large pages":     {largePages, withHash(largePages), unpack.Database, ""},
		"gzip":                 {gzipped(t, saved), saved, unpack.Snapshot, ""},
		"gzip twice":           {gzipped(t, gzipped(t, db)), saved, unpack.Database, ""},
		"bzip2":                {bzipped, saved, unpack.Database, ""},
		"zip":                  {zipped(t, file{"README", nil}, file{"daily", saved}), saved, unpack.Snapshot, "daily"},
		"tar":                  {tarred(t, file{"kv.db", saved}), saved, unpack.Snapshot, "kv.db"},
		"a member in a tar.gz": {gzipped(t, tarred(t, member...)), saved, unpack.Database, "./member/snap/db"},
		"a member in a zip":    {zipped(t, member...), saved, unpack.Database, "./member/snap/db"},
		"age":                  {sealed, sealed, unpack.Encrypted, ""},
		"age in a tar":         {tarred(t, file{"ID.age", sealed}), sealed, unpack.Encrypted, "ID.age"},
	} {
		t.Run(name, func(t *testing.T) {
			found, err := unpack.Inspect(t.Context(), sourceOf(c.given))
			require.NoError(t, err)
			assert.Equal(t, c.form, found.Form)
			assert.Equal(t, c.entry, found.Entry)
			var copied bytes.Buffer
			require.NoError(t, found.Copy(t.Context(), &copied))
			assert.True(t, bytes.Equal(c.want, copied.Bytes()))
		})
	}
}

func TestEachRefusalNamesItsCause(t *testing.T) {
	db := database()
	saved := withHash(db)
	half := func(data []byte) []byte { return data[:len(data)/2] }
	inTar := tarred(t, file{"snap/db", db})
	inZip := zipped(t, file{"db", db})
	for _, c := range []struct {
		given   []byte
		message string
	}{
		{nil, "it is empty"},
		{gzipped(t, nil), "it is empty"},
		{[]byte("Snapshot saved at kv.db\n"), "it is text"},
		{make([]byte, pageSize), "it does not begin as an etcd snapshot or database does"},
		{saved[:40], "truncated, with only 40 bytes"},
		{saved[:35*pageSize], "truncated, with 143360 of the database's 163840 bytes"},
		{withHash(half(db)), "truncated, with 81952 of"},
		{saved[:len(saved)-1], "truncated within the hash"},
		{slices.Concat(saved, []byte("\n")), "or has bytes added"},
		{altered(saved, 9000), "damaged: its content does not match the SHA-256 hash"},
		{altered(altered(db, 60), pageSize+60), "neither of the database's meta pages is valid"},
		{[]byte("\xfd7zXZ\x00..."), "`xz -dc backup > unpacked`"},
		{[]byte("\x28\xb5\x2f\xfd..."), "`zstd -dc backup > unpacked`"},
		{half(gzipped(t, saved)), "its gzip data is truncated"},
		{half(gzipped(t, inTar)), "its gzip data is truncated"},
		{altered(gzipped(t, inTar), -6), "its gzip data is corrupt"},
		{[]byte("BZh9"), "its bzip2 data is truncated"},
		{half(inTar), "its tar data is truncated"},
		{half(inZip), "its zip data is truncated"},
		{altered(inZip, 9000), "its zip data is corrupt"},
		{gzipped(t, inZip), "a zip archive that cannot be read in place"},
		{zipped(t), "the archive holds no files"},
		{tarred(t, file{"kv.db.gz", gzipped(t, db)}), `no etcd snapshot or database, only "kv.db.gz"`},
		{tarred(t, file{"snap/db", nil}, file{"old.db", db}), `"snap/db" in the archive: it is empty`},
		{zipped(t, file{"monday", saved}, file{"tuesday", half(saved)}), `2 databases: "monday", "tuesday"`},
		{tarred(t, file{"a/snap/db", db}, file{"b/snap/db", db}), `2 databases: "a/snap/db", "b/snap/db"`},
	} {
		_, err := unpack.Inspect(t.Context(), sourceOf(c.given))
		assert.ErrorContains(t, err, c.message)
	}
}

func TestDatabaseThatChangesGetsNoHash(t *testing.T) {
	db := database()
	found, err := unpack.Inspect(t.Context(), sourceOf(db))
	require.NoError(t, err)
	db[9000]++
	var copied bytes.Buffer
	assert.ErrorContains(t, found.Copy(t.Context(), &copied), "has changed since it was checked")
	assert.Equal(t, len(db), copied.Len())
}

func TestInterruptionIsNotTakenForDamage(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := unpack.Inspect(ctx, sourceOf(database()[:9000]))
	assert.ErrorIs(t, err, context.Canceled)
}

func TestMemoryDoesNotGrowWithTheFile(t *testing.T) {
	// Concatenated gzip streams are one, so this unpacks to 32 MiB.
	padding := bytes.Repeat(gzipped(t, make([]byte, 1<<20)), 32)
	source := sourceOf(slices.Concat(gzipped(t, database()), padding))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	found, err := unpack.Inspect(t.Context(), source)
	require.NoError(t, err)
	require.NoError(t, found.Copy(t.Context(), io.Discard))
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(4<<20))
}
