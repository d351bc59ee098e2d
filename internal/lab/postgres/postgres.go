// Package postgres runs a throwaway PostgreSQL for tests. It listens on a unix socket alone.
package postgres

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// variable holds the server's directory while Main runs the tests on it.
	variable = "AIRLIFT_TEST_POSTGRES"
	// nobody runs the server for root, which it refuses.
	nobody = 65534
)

// Server is a running PostgreSQL.
type Server struct {
	dir     string
	process *exec.Cmd
}

// Start returns once the server answers.
func Start(ctx context.Context) (*Server, error) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // the pattern is valid
	if onPath, err := exec.LookPath("initdb"); err == nil {
		found = append(found, onPath)
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%w: install Debian's package postgresql, as `make test` does", exec.ErrNotFound)
	}
	// Not in TMPDIR, which nobody may be unable to enter, and where a socket's path may be too long.
	dir, err := os.MkdirTemp("/tmp", "airlift-postgres-")
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir}
	if err := s.start(ctx, filepath.Dir(found[len(found)-1])); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, programs string) error {
	attributes := unprivileged(syscall.SIGQUIT)
	if os.Geteuid() == 0 {
		if err := os.Chown(s.dir, nobody, nobody); err != nil {
			return err
		}
	}
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(context.WithoutCancel(ctx), filepath.Join(programs, program),
			append(args, "-D", "data")...)
		cmd.Dir, cmd.SysProcAttr = s.dir, attributes
		return cmd
	}
	initdb := command("initdb", "--no-sync", "--auth=trust", "--username=airlift", "--encoding=UTF8", "--locale=C")
	if out, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w: %s", err, out)
	}
	server := command("postgres", "-h", "", "-k", s.dir, "-F")
	if err := server.Start(); err != nil {
		return err
	}
	s.process = server
	deadline := time.Now().Add(time.Minute)
	for {
		err := s.exec(ctx, "SELECT 1")
		if err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// unprivileged is for a process that refuses root, and that must not outlive the test.
func unprivileged(stop syscall.Signal) *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Pdeathsig: stop}
	if os.Geteuid() == 0 {
		attributes.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return attributes
}

func (s *Server) url(database string) string {
	return "postgres://airlift@/" + database + "?host=" + s.dir
}

func (s *Server) exec(ctx context.Context, statement string) error {
	conn, err := pgx.Connect(ctx, s.url("postgres"))
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, statement)
	return errors.Join(err, conn.Close(ctx))
}

// Database returns the URL of one that is empty at the first call with a name.
func (s *Server) Database(t testing.TB, name string) string {
	t.Helper()
	name = fmt.Sprintf("test%.8x", sha256.Sum256([]byte(name)))
	err := s.exec(t.Context(), "CREATE DATABASE "+name)
	if err != nil && !strings.Contains(err.Error(), "already exists") {
		t.Fatal(err)
	}
	return s.url(name)
}

// Disconnect ends every client's connection, as a restart of the server would.
func (s *Server) Disconnect(ctx context.Context) error {
	return s.exec(ctx, `SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
		WHERE application_name = 'airlift'`)
}

// Stop ends the server and deletes its data.
func (s *Server) Stop() error {
	if s.process != nil {
		_ = s.process.Process.Signal(syscall.SIGQUIT)
		_ = s.process.Wait() // it may have failed already
	}
	return os.RemoveAll(s.dir)
}

// For returns a server that lasts as long as the test.
func For(t testing.TB) *Server {
	t.Helper()
	s, err := Start(t.Context())
	if mayBeSkipped(err) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Stop(); err != nil {
			t.Error(err)
		}
	})
	return s
}

func mayBeSkipped(err error) bool { return errors.Is(err, exec.ErrNotFound) && os.Getenv("CI") == "" }

// Main runs a package's tests twice, and returns their exit status. The second time, URL gives a database.
func Main(m *testing.M) int {
	if status := m.Run(); status != 0 {
		return status
	}
	s, err := Start(context.Background())
	if mayBeSkipped(err) {
		fmt.Println("SKIPPING the tests on PostgreSQL:", err)
		return 0
	}
	if err == nil {
		defer func() { _ = s.Stop() }()
		err = os.Setenv(variable, s.dir)
	}
	if err != nil {
		fmt.Println(err)
		return 1
	}
	fmt.Println("Again, on PostgreSQL:")
	return m.Run()
}

// URL is Database in the second run of Main, and empty in the first.
func URL(t testing.TB, name string) string {
	t.Helper()
	if dir := os.Getenv(variable); dir != "" {
		return (&Server{dir: dir}).Database(t, name)
	}
	return ""
}
