package backup

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/pem"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/pkg/sftp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/snapshot"
	"airlift.example/airlift/internal/store"
)

func serveS3(t *testing.T) S3Config {
	backend := s3mem.New()
	require.NoError(t, backend.CreateBucket("backups"))
	server := httptest.NewTLSServer(gofakes3.New(backend).Server())
	t.Cleanup(server.Close)
	return S3Config{
		Endpoint: server.URL, Bucket: "backups", Prefix: "/site 1/", AccessKeyID: "id", SecretAccessKey: "secret",
		CACert: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
	}
}

func newSigner(t *testing.T) ssh.Signer {
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	require.NoError(t, err)
	return signer
}

func serveSFTP(t *testing.T) SFTPConfig {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	hostKey := newSigner(t)
	config := &ssh.ServerConfig{NoClientAuth: true}
	config.AddHostKey(hostKey)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go answerSFTP(conn, config)
		}
	}()
	return SFTPConfig{
		Address: listener.Addr().
			String(),
		User:    "backup",
		Path:    t.TempDir(),
		Signers: []ssh.Signer{newSigner(t)},
		HostKey: hostKey.PublicKey(),
	}
}

func answerSFTP(conn net.Conn, config *ssh.ServerConfig) {
	defer conn.Close()
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	opening, opened := <-channels
	if !opened {
		return
	}
	channel, asked, err := opening.Accept()
	if err != nil {
		return
	}
	_ = (<-asked).Reply(true, nil)
	if server, err := sftp.NewServer(channel); err == nil {
		_ = server.Serve()
	}
}

func onEachLocation(t *testing.T, test func(*testing.T, Archive)) {
	for name, open := range map[string]func(*testing.T) (Location, error){
		"directory": func(t *testing.T) (Location, error) { return OpenDirectory(t.TempDir()) },
		"sftp":      func(t *testing.T) (Location, error) { return OpenSFTP(t.Context(), serveSFTP(t)) },
		"s3":        func(t *testing.T) (Location, error) { return OpenS3(serveS3(t)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			location, err := open(t)
			require.NoError(t, err)
			defer location.Close()
			test(t, Archive{Location: location, Local: snapshot.Store{Dir: t.TempDir(), Passphrase: "the key"}})
		})
	}
}

func save(t *testing.T, local snapshot.Store, size int) (snapshot.Info, []byte) {
	data := bytes.Repeat([]byte("plain text"), size/10)
	hash := sha256.Sum256(data)
	data = append(data, hash[:]...)
	about := snapshot.Info{ID: resource.NewID(), ClusterID: resource.NewID(), Time: store.Now()}
	about, err := local.Save(about, bytes.NewReader(data))
	require.NoError(t, err)
	return about, data
}

func TestSnapshotGoesThereAndBack(t *testing.T) {
	onEachLocation(t, func(t *testing.T, a Archive) {
		ctx := t.Context()
		require.NoError(t, a.Probe(ctx, resource.NewID()))
		// That is more than one part of an S3 upload.
		about, data := save(t, a.Local, 17<<20)
		require.NoError(t, a.PutSnapshot(ctx, about))
		about.Verification = &snapshot.Verification{Time: store.Now(), Error: "etcd exits"}
		require.NoError(t, a.PutVerification(ctx, about))
		start, err := a.readSmall(ctx, fileOf(about, ".age"))
		require.NoError(t, err)
		assert.False(t, bytes.Contains(start, []byte("plain text")))

		a.Local.Dir = t.TempDir()
		fetched := 0
		for range 2 {
			require.NoError(t, a.FetchSnapshots(ctx, func(_ snapshot.Info, err error) {
				assert.NoError(t, err)
				fetched++
			}))
		}
		assert.Equal(t, 1, fetched)
		listed, err := a.Local.List("")
		require.NoError(t, err)
		assert.Equal(t, []snapshot.Info{about}, listed)
		var back bytes.Buffer
		require.NoError(t, a.Local.Copy(&back, about.ID))
		assert.Equal(t, sha256.Sum256(data), sha256.Sum256(back.Bytes()))

		for range 2 {
			require.NoError(t, a.RemoveSnapshot(ctx, about))
		}
		left, err := a.list(ctx, "snapshots/"+about.ClusterID)
		require.NoError(t, err)
		assert.Empty(t, left)
	})
}

// corrupting changes the last byte of each large file that it is given.
type corrupting struct{ Location }

func (c corrupting) Put(ctx context.Context, name string, size int64, content io.Reader) error {
	data, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	if strings.HasSuffix(name, ".age") {
		data[len(data)-1]++
	}
	return c.Location.Put(ctx, name, size, bytes.NewReader(data))
}

func openStore(t *testing.T, keyFile string) *store.Store {
	state, err := store.Open(t.Context(), store.Config{Dir: t.TempDir(), KeyFile: keyFile})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, state.Close()) })
	return state
}

func TestCopyThatReadsBackWrongIsNotKept(t *testing.T) {
	onEachLocation(t, func(t *testing.T, a Archive) {
		a.Location = corrupting{a.Location}
		about, _ := save(t, a.Local, 1000)
		require.ErrorIs(t, a.PutSnapshot(t.Context(), about), snapshot.ErrDamaged)
		left, err := a.list(t.Context(), "snapshots/"+about.ClusterID)
		require.NoError(t, err)
		assert.Empty(t, left)

		_, err = a.PutState(t.Context(), openStore(t, filepath.Join(t.TempDir(), "key")))
		require.ErrorIs(t, err, errDamagedState)
		states, err := a.States(t.Context(), "")
		require.NoError(t, err)
		assert.Empty(t, states)
	})
}

func TestRecoveryTakesOnlyAStateThatItIsSureOf(t *testing.T) {
	onEachLocation(t, func(t *testing.T, a Archive) {
		ctx := t.Context()
		_, err := a.FindState(ctx, "")
		require.ErrorContains(t, err, "has no backup")
		keyFile := filepath.Join(t.TempDir(), "key")
		lost := openStore(t, keyFile)
		put := func(a Archive, state *store.Store) State {
			saved, err := a.PutState(ctx, state)
			require.NoError(t, err)
			return saved
		}
		put(a, lost)
		newest := put(a, lost)
		stranger := a
		stranger.Local.Passphrase = "another key"
		_, err = stranger.FindState(ctx, "")
		require.ErrorContains(t, err, "opens no backup")
		put(stranger, openStore(t, filepath.Join(t.TempDir(), "key")))
		found, err := a.FindState(ctx, "")
		require.NoError(t, err)
		assert.Equal(t, newest, found)

		put(a, openStore(t, keyFile))
		_, err = a.FindState(ctx, "")
		require.ErrorContains(t, err, "2 installations have backups there")
		found, err = a.FindState(ctx, newest.ID)
		require.NoError(t, err)

		dir := t.TempDir()
		recoverInto := func(database io.Reader) error { return store.Import(dir, database) }
		require.NoError(t, a.ReadState(ctx, found, recoverInto))
		require.ErrorContains(t, a.ReadState(ctx, found, recoverInto), "already holds a store")
		recovered, err := store.Open(ctx, store.Config{Dir: dir, KeyFile: keyFile})
		require.NoError(t, err)
		assert.Equal(t, lost.ID, recovered.ID)
		assert.NoError(t, recovered.Close())
	})
}

func TestServersAreChecked(t *testing.T) {
	server := serveSFTP(t)
	wrongKey := server
	wrongKey.HostKey = newSigner(t).PublicKey()
	_, err := OpenSFTP(t.Context(), wrongKey)
	assert.ErrorContains(t, err, "the server's host key is "+ssh.FingerprintSHA256(server.HostKey))
	server.Path += "/missing"
	_, err = OpenSFTP(t.Context(), server)
	assert.ErrorIs(t, err, os.ErrNotExist)

	probe := func(config S3Config) error {
		location, err := OpenS3(config)
		require.NoError(t, err)
		defer location.Close()
		return Archive{Location: location}.Probe(t.Context(), resource.NewID())
	}
	bucket := serveS3(t)
	untrusted := bucket
	untrusted.CACert = ""
	assert.ErrorContains(t, probe(untrusted), "certificate signed by unknown authority")
	bucket.Bucket = "missing"
	assert.ErrorContains(t, probe(bucket), "bucket does not exist")
}
