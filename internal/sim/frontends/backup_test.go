package frontends

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/backup"
	"airlift.example/airlift/internal/kinds/backuptarget"
	"airlift.example/airlift/internal/sim"
	"airlift.example/airlift/internal/snapshot"
	"airlift.example/airlift/internal/store"
)

func offsite() sim.Ref { return sim.Ref{Segment: "backup-target", Name: "offsite"} }

// copyTo gives kv a target in the directory.
func (s *site) copyTo(dir, target, schedule string) {
	s.Apply(`
- {kind: BackupTarget, metadata: {name: offsite}, spec: {directory: {path: %q}, %s}}
- kind: Etcd
  metadata: {name: kv}
  spec: {instances: [{id: a, vpcSubnetId: app}], backup: {targetId: offsite, %s}}`, dir, target, schedule)
}

// idsIn returns those of the encrypted files that match the pattern of a directory.
func (s *site) idsIn(pattern string) (ids []string) {
	files, err := filepath.Glob(pattern + "/*.age")
	require.NoError(s, err)
	for _, file := range files {
		ids = append(ids, strings.TrimSuffix(filepath.Base(file), ".age"))
	}
	return ids
}

func (s *site) snapshotDir() string { return filepath.Join(s.Config.StateDir, "snapshots") }

func (s *site) saveSnapshot() string { return strings.TrimSpace(s.airlift("etcd", "snapshot", "kv")) }

func (s *site) awaitCopies(count int) {
	s.Await("the copies", func() bool {
		var status backuptarget.Status
		s.Status(offsite(), &status)
		return status.Up && status.Pending == 0 && status.Snapshots == count
	})
}

func (s *site) metrics() string {
	recorder := httptest.NewRecorder()
	s.ServeHTTP(recorder, httptest.NewRequestWithContext(s.Context(), http.MethodGet, "/metrics", nil))
	return recorder.Body.String()
}

func TestTargetKeepsCopiesByTheSameRule(t *testing.T) {
	run(t, 1, func(s *site) {
		dir := s.TempDir()
		copies := func() []string { return s.idsIn(dir + "/snapshots/*") }
		s.copyTo(dir, "state: {keep: 2}", "interval: 10m, keep: 2")
		s.AwaitReconciled(kv(), offsite())
		manual := s.saveSnapshot()
		time.Sleep(45 * time.Minute)
		assert.Len(s, copies(), 3)
		assert.Equal(s, s.idsIn(s.snapshotDir()), copies())
		states := s.idsIn(dir + "/state/*")
		require.Len(s, states, 2)
		assert.Greater(s, states[1], copies()[2], "the state is no older than the newest snapshot")
		assert.Regexp(s, manual+` .* manual +1 `, s.airlift("etcd", "snapshots", "list"))
		assert.Equal(s, 0, s.try("status").Status)

		// The loss of the local ones deletes no copy, and a copy that is lost or cut short is made again.
		before := copies()
		require.NoError(s, os.RemoveAll(s.snapshotDir()))
		time.Sleep(10 * time.Minute)
		require.Len(s, copies(), 3)
		assert.Equal(s, []string{manual, before[2]}, copies()[:2])
		again := s.saveSnapshot()
		s.awaitCopies(4)
		file, err := filepath.Glob(dir + "/snapshots/*/" + again + ".age")
		require.NoError(s, err)
		require.NoError(s, os.Truncate(file[0], 10))
		time.Sleep(6 * time.Minute)
		original, err := os.ReadFile(filepath.Join(s.snapshotDir(), again+".age"))
		require.NoError(s, err)
		copied, err := os.ReadFile(file[0])
		require.NoError(s, err)
		assert.Equal(s, original, copied)

		s.airlift("etcd", "snapshots", "delete", again, "--yes")
		s.awaitCopies(3)
		assert.NotContains(s, copies(), again)
	})
}

func TestTargetThatIsDownDelaysNothing(t *testing.T) {
	run(t, 1, func(s *site) {
		dir := filepath.Join(s.TempDir(), "unmounted")
		s.copyTo(dir, "", "")
		s.AwaitReconciled(kv())
		id := s.saveSnapshot()
		assert.Contains(s, s.AwaitCondition(offsite(), backuptarget.TargetFailed).Message, "no such file or directory")
		assert.NotContains(s, s.AwaitCondition(kv(), backuptarget.TargetFailed).Message, dir)
		time.Sleep(time.Minute)
		assert.True(s, s.Get(kv()).Reconciled())
		assert.Regexp(s, `airlift_backup_target_up\{.*name="offsite"\} 0`, s.metrics())
		assert.Regexp(s, `airlift_backup_target_pending_snapshots\{.*\} 1`, s.metrics())
		assert.NoDirExists(s, dir)

		require.NoError(s, os.Mkdir(dir, 0o700))
		s.awaitCopies(1)
		assert.Equal(s, []string{id}, s.idsIn(dir+"/snapshots/*"))
		assert.Empty(s, s.idsIn(dir+"/state/*"))
		s.Await("the cluster's warning to go", func() bool { return len(s.Get(kv()).Status.Conditions) == 0 })
		assert.Regexp(s, `airlift_backup_target_up\{.*\} 1`, s.metrics())
	})
}

func TestDamagedSnapshotIsNotCopied(t *testing.T) {
	run(t, 1, func(s *site) {
		dir := filepath.Join(s.TempDir(), "late")
		s.copyTo(dir, "", "")
		s.AwaitReconciled(kv())
		good := s.saveSnapshot()
		damaged := s.saveSnapshot()
		require.NoError(s, os.Truncate(filepath.Join(s.snapshotDir(), damaged+".age"), 200))
		require.NoError(s, os.Mkdir(dir, 0o700))
		assert.Contains(s, s.AwaitCondition(offsite(), backuptarget.SnapshotDamaged).Message, damaged)
		assert.Equal(s, []string{good}, s.idsIn(dir+"/snapshots/*"))

		out := s.try("etcd", "snapshots", "verify", "latest", "--on", "kv")
		require.Zero(s, out.Status, out.Stderr)
		assert.Contains(s, out.Stderr, damaged+" is damaged")
		assert.Contains(s, out.Stdout, "snapshot "+good+" is good")
		out = s.try("etcd", "snapshots", "verify", damaged)
		assert.Equal(s, 1, out.Status)
		assert.Contains(s, out.Stderr, "has failed its restore drill")
		assert.Regexp(s, `(?s) 1 +passed\n.* 0 +failed\n`, s.airlift("etcd", "snapshots", "list"))
	})
}

func TestOnlyAReaderOfAllSecretsGetsTheState(t *testing.T) {
	run(t, 0, func(s *site) {
		tenant := s.as(s.token("tenant", `{"action": ["read", "write"], "resources": "*"}`))
		out := tenant.Run(s.Context(), "backup", "--out", "state.age")
		assert.Contains(s, out.Stderr, "needs the action readSecrets on all resources")
		const bucket = "s3: {endpoint: 'http://127.0.0.1:1', bucket: backups, accessKeyId: a, secretAccessKey: b}"
		for field, spec := range map[string]string{"directory": "directory: {path: /mnt}", "state": bucket + ", state: {}"} {
			tenant.Stdin = "{kind: BackupTarget, metadata: {name: own}, spec: {" + spec + "}}"
			assert.Contains(s, tenant.Run(s.Context(), "apply", "-f", "-").Stderr, "spec."+field+": needs the action")
		}

		s.airlift("backup", "--out", "state.age")
		passphrase, err := store.ReadPassphrase(filepath.Join(s.Config.StateDir, "secret.key"))
		require.NoError(s, err)
		saved := s.shell.Files["state.age"].Data
		database, err := backup.OpenState(snapshot.Store{Passphrase: passphrase}, bytes.NewReader(saved))
		require.NoError(s, err)
		content, err := io.ReadAll(database)
		require.NoError(s, err)
		assert.True(s, bytes.Contains(content, []byte("tenant")))
		assert.False(s, bytes.Contains(content, []byte(passphrase)))
		assert.False(s, bytes.Contains(saved, []byte("tenant")))
		assert.Contains(s, s.airlift("audit"), `"action":"backup"`)
	})
}

func TestTargetsThatAreRefused(t *testing.T) {
	run(t, 0, func(s *site) {
		for refusal, spec := range map[string]string{
			"needs exactly one of":          "",
			"must be an absolute path":      "directory: {path: backups}",
			"without the bucket or a login": "s3: {endpoint: 'https://me:hunter2@s3.test', bucket: backups}",
			"is not a bucket's name":        "s3: {endpoint: 'https://s3.test', bucket: backups/etcd}",
			"secretAccessKey: is required":  "s3: {endpoint: 'https://s3.test', bucket: backups, accessKeyId: a}",
			"hostKey: must be the server's": "sftp: {address: sftp.test, user: u, path: /b, privateKeyId: ops}",
			"of at least 1m":                "directory: {path: /mnt}, state: {interval: daily}",
		} {
			out := s.withInput("{kind: BackupTarget, metadata: {name: offsite}, spec: {"+spec+"}}", "apply", "-f", "-")
			assert.Contains(s, out.Stderr, refusal)
			assert.NotContains(s, out.Stderr, "hunter2")
		}
	})
}
