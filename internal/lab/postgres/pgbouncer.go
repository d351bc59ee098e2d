package postgres

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// pgbouncerConfig changes no default but where PgBouncer listens and whom it lets in.
const pgbouncerConfig = `[databases]
* = host=%[1]s user=airlift
[pgbouncer]
unix_socket_dir = %[1]s
listen_port = 6432
auth_type = any
`

// Pooled is Database through a PgBouncer in session mode, which lasts as long as the test.
func (s *Server) Pooled(t testing.TB, name string) string {
	t.Helper()
	program, err := exec.LookPath("/usr/sbin/pgbouncer")
	if err != nil {
		program, err = exec.LookPath("pgbouncer")
	}
	if mayBeSkipped(err) {
		t.Skip(err)
	}
	require.NoError(t, err, "install Debian's package pgbouncer, as `make test` does")

	config := filepath.Join(s.dir, "pgbouncer.ini")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, pgbouncerConfig, s.dir), 0o644))
	pooler := exec.CommandContext(t.Context(), program, config)
	pooler.SysProcAttr = unprivileged(syscall.SIGKILL)
	require.NoError(t, pooler.Start())
	t.Cleanup(func() { _ = pooler.Wait() }) // the end of the test's context has killed it

	url := s.Database(t, name) + "&port=6432"
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		conn, err := pgx.Connect(t.Context(), url)
		require.NoError(c, err)
		assert.NoError(c, conn.Close(t.Context()))
	}, time.Minute, 20*time.Millisecond)
	return url
}
