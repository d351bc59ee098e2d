package kindcmd_test

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/snapshot"
)

// boltDatabase returns 100 pages, of which the first is a meta page of bbolt, and the snapshot of them.
func boltDatabase() (bare, saved []byte) {
	bare = make([]byte, 100*4096)
	binary.LittleEndian.PutUint32(bare[16:], 0xED0CDAED)
	binary.LittleEndian.PutUint32(bare[24:], 4096)
	binary.LittleEndian.PutUint64(bare[56:], 100)
	checksum := fnv.New64a()
	checksum.Write(bare[16:72])
	binary.LittleEndian.PutUint64(bare[72:], checksum.Sum64())
	hash := sha256.Sum256(bare)
	return bare, slices.Concat(bare, hash[:])
}

func hoursAgo(hours time.Duration) time.Time { return time.Now().Add(-hours * time.Hour) }

// expectImported checks the content of the imported snapshot that is listed with that age.
func (c *caller) expectImported(age string, want []byte) {
	c.t.Helper()
	list := c.succeed("etcd snapshots list")
	listed := regexp.MustCompile(`\n(\w+) +kv +` + age + ` .* imported +0 *\n`).FindStringSubmatch(list)
	require.NotNil(c.t, listed, list)
	c.succeed("etcd snapshots export " + listed[1] + " --out copy.db")
	assert.True(c.t, bytes.Equal(want, c.Files["copy.db"].Data))
}

// addEncrypted puts old.age and old.json among the caller's files, as copies from a snapshot directory.
func (c *caller) addEncrypted(passphrase string, saved []byte) {
	snapshots := snapshot.Store{Dir: c.t.TempDir(), Passphrase: passphrase}
	about := snapshot.Info{ID: resource.NewID(), ClusterName: "lost", Time: hoursAgo(9)}
	_, err := snapshots.Save(about, bytes.NewReader(saved))
	require.NoError(c.t, err)
	for _, extension := range []string{".age", ".json"} {
		data, err := os.ReadFile(filepath.Join(snapshots.Dir, about.ID+extension))
		require.NoError(c.t, err)
		c.Files["old"+extension] = &fstest.MapFile{Data: data, ModTime: hoursAgo(3)}
	}
}

func TestRestoreFromADataDirectoryWarnsAndAddsTheHash(t *testing.T) {
	c := newCaller(t)
	c.bootstrap()
	bare, saved := boltDatabase()
	c.Files["data/member/snap/db"] = &fstest.MapFile{Data: bare, ModTime: hoursAgo(3)}
	const description = "the file data/member/snap/db, last modified 3h ago " +
		"(a bare database: it has no checksum, and may lack the last writes)"
	for _, path := range []string{"data", "data/member/", "data/member/snap", "data/member/snap/db"} {
		assert.Contains(t, c.fail("etcd restore kv --from "+path), description+"; confirm with --yes")
	}
	assert.Contains(t, c.fail("etcd restore kv --from site"), "site is a directory without member/snap/db")
	assert.Equal(t, "restoring "+description+"\n", c.run("etcd restore kv --from data --yes", 0).Stderr)
	c.expectImported("3h", saved)
}

func TestRestoreFromAZipTakesTheTimeOfItsEntry(t *testing.T) {
	c := newCaller(t)
	c.bootstrap()
	_, saved := boltDatabase()
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	entry, err := archive.CreateHeader(&zip.FileHeader{Name: "on-demand", Method: zip.Deflate, Modified: hoursAgo(5)})
	require.NoError(t, err)
	_, err = entry.Write(saved)
	require.NoError(t, err)
	require.NoError(t, archive.Close())
	c.Files["k3s.zip"] = &fstest.MapFile{Data: packed.Bytes(), ModTime: time.Now()}
	assert.Equal(t, "restoring \"on-demand\" in the file k3s.zip, last modified 5h ago\n",
		c.run("etcd restore kv --from k3s.zip --yes", 0).Stderr)
	c.expectImported("5h", saved)
}

func TestRestoreFromAnEncryptedFile(t *testing.T) {
	c := newCaller(t)
	c.bootstrap()
	_, saved := boltDatabase()
	c.addEncrypted("another", saved)
	delete(c.Files, "old.json")
	refusal := c.fail("etcd restore kv --from old.age --yes")
	assert.Contains(t, refusal, "restoring the file old.age, last modified 3h ago\n")
	assert.Contains(t, refusal, "old.age: the file is encrypted with another key than this daemon's")

	c.addEncrypted(c.daemon.Store().Passphrase(), saved)
	assert.Equal(t, "restoring the file old.age, a snapshot of \"lost\" from 9h ago\n",
		c.run("etcd restore kv --from old.age --yes", 0).Stderr)
	c.expectImported("9h", saved)
}

func TestRestoreFromAPipeLeavesTheCheckToTheDaemon(t *testing.T) {
	c := newCaller(t)
	c.bootstrap()
	bare, saved := boltDatabase()
	c.Files["pipe"] = &fstest.MapFile{Data: bare, Mode: fs.ModeNamedPipe, ModTime: hoursAgo(3)}
	assert.Contains(t, c.fail("etcd restore kv --from pipe --yes"), "does not end with its own hash")
	c.Files["pipe"].Data = saved
	c.succeed("etcd restore kv --from pipe --yes")
	c.expectImported("3h", saved)
}

func TestUnusableFileIsRefusedBeforeThePrompt(t *testing.T) {
	c := newCaller(t)
	c.bootstrap()
	c.Interactive = true
	c.Stdin = "y\n"
	_, saved := boltDatabase()
	c.Files["kv.db"] = &fstest.MapFile{Data: saved[:8192]}
	assert.Equal(t, "airlift: kv.db: the snapshot is damaged: it is truncated, with 8192 of the database's 409600 bytes; "+
		"copy it again, or use another\n", c.fail("etcd restore kv --from kv.db"))
}

func TestRestoreHelpShowsTheTypeOfFrom(t *testing.T) {
	assert.Regexp(t, `--from string +a snapshot's id`, newCaller(t).succeed("etcd restore --help"))
}
