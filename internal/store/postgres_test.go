package store

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/lab/postgres"
)

// ownServer is for a test that needs no second run.
func ownServer(t *testing.T) *postgres.Server {
	if postgres.URL(t, t.Name()) != "" {
		t.Skip("it has run on a server of its own")
	}
	return postgres.For(t)
}

func openAt(t *testing.T, url string) *Store {
	dir := t.TempDir()
	s, err := Open(t.Context(), Config{Dir: dir, KeyFile: filepath.Join(dir, "key"), DatabaseURL: url, Kinds: testKinds()})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func writerSetting(t *testing.T, s *Store, name string) (value string, err error) {
	err = s.Write(t.Context(), func(tx *Tx) error { return tx.row("SELECT current_setting($1)", name).Scan(&value) })
	return value, err
}

func TestThroughPgBouncer(t *testing.T) {
	s := openAt(t, ownServer(t).Pooled(t, "pooled"))
	timeout, err := writerSetting(t, s, "idle_in_transaction_session_timeout")
	require.NoError(t, err)
	assert.Equal(t, "10s", timeout)

	// The first call says that it listens, and the second that it has heard its own notification.
	missed := make(chan struct{}, 2)
	go s.Exchange(t.Context(), func(string) {}, func() { missed <- struct{}{} })
	for _, then := range []func(){func() { s.Announce(doubtSignal) }, func() {}} {
		select {
		case <-missed:
			then()
		case <-time.After(time.Minute):
			require.Fail(t, "no notification came through")
		}
	}
}

func TestOfTwoHostsOnlyTheOneThatTakesWritesIsUsed(t *testing.T) {
	primary := ownServer(t)
	standby := ownServer(t)
	primaryURL := primary.Database(t, "db")
	standbyURL := standby.Database(t, "db")
	_, primaryHost, _ := strings.Cut(primaryURL, "host=")
	_, standbyHost, _ := strings.Cut(standbyURL, "host=")
	admin := func(url string, statements ...string) *pgx.Conn {
		conn, err := pgx.Connect(t.Context(), url)
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close(t.Context()) })
		for _, statement := range statements {
			_, err := conn.Exec(t.Context(), statement)
			require.NoError(t, err)
		}
		return conn
	}
	admin(standbyURL, "ALTER ROLE airlift SET default_transaction_read_only = on")
	s := openAt(t, primaryURL+","+standbyHost)
	awaitHost := func(want string) {
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			host, err := writerSetting(t, s, "unix_socket_directories")
			require.NoError(c, err)
			assert.Equal(c, want, host)
		}, time.Minute, 20*time.Millisecond)
	}

	// The primary is away for a while.
	socket := filepath.Join(primaryHost, ".s.PGSQL.5432")
	outage := admin(primaryURL)
	require.NoError(t, os.Rename(socket, socket+".away"))
	_, err := outage.Exec(t.Context(), `SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
		WHERE application_name = 'airlift'`)
	require.NoError(t, err)
	for range 3 {
		_, err := writerSetting(t, s, "unix_socket_directories")
		require.Error(t, err)
	}
	require.NoError(t, os.Rename(socket+".away", socket))
	awaitHost(primaryHost)

	// A switchover ends no connection.
	admin(standbyURL, "SET default_transaction_read_only = off", "ALTER ROLE airlift RESET ALL")
	admin(primaryURL, "ALTER SYSTEM SET default_transaction_read_only = on", "SELECT pg_reload_conf()")
	awaitHost(standbyHost)
}
