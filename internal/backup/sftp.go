package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"path"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
)

const connectTimeout = 20 * time.Second

// SFTPConfig is a directory on an SFTP server.
type SFTPConfig struct {
	// Address is HOST:PORT.
	Address, User, Path string
	// Signers are offered in their order.
	Signers []ssh.Signer
	HostKey ssh.PublicKey
}

type sftpServer struct {
	conn   net.Conn
	client *sftp.Client
	root   string
}

// OpenSFTP returns a Location that works until ctx ends. It runs no command, so the account needs no shell.
func OpenSFTP(ctx context.Context, config SFTPConfig) (Location, error) {
	conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", config.Address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	client, err := logIn(conn, config)
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	server := sftpServer{conn: conn, client: client, root: config.Path}
	if _, err := client.Stat(config.Path); err != nil {
		_ = server.Close()
		return nil, fmt.Errorf("%s on the server: %w", config.Path, err)
	}
	return server, nil
}

func logIn(conn net.Conn, config SFTPConfig) (*sftp.Client, error) {
	if err := conn.SetDeadline(time.Now().Add(connectTimeout)); err != nil {
		return nil, err
	}
	algorithms := []string{config.HostKey.Type()}
	if config.HostKey.Type() == ssh.KeyAlgoRSA {
		algorithms = []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256}
	}
	session, channels, requests, err := ssh.NewClientConn(conn, config.Address, &ssh.ClientConfig{
		User: config.User, Auth: []ssh.AuthMethod{ssh.PublicKeys(config.Signers...)}, HostKeyAlgorithms: algorithms,
		HostKeyCallback: func(_ string, _ net.Addr, shown ssh.PublicKey) error {
			if bytes.Equal(shown.Marshal(), config.HostKey.Marshal()) {
				return nil
			}
			return fmt.Errorf("the server's host key is %s, and hostKey is %s",
				ssh.FingerprintSHA256(shown), ssh.FingerprintSHA256(config.HostKey))
		},
	})
	if err != nil {
		return nil, err
	}
	client, err := sftp.NewClient(ssh.NewClient(session, channels, requests), sftp.UseConcurrentWrites(true))
	if err != nil {
		return nil, fmt.Errorf("start SFTP: %w", err)
	}
	return client, conn.SetDeadline(time.Time{})
}

func (s sftpServer) Put(ctx context.Context, name string, size int64, content io.Reader) error {
	whole := path.Join(s.root, name)
	if err := s.client.MkdirAll(path.Dir(whole)); err != nil {
		return err
	}
	partial := whole + partialSuffix
	// With the size, the client keeps many requests in flight.
	if err := s.write(partial, io.LimitReader(content, size)); err != nil {
		_ = s.client.Remove(partial)
		return err
	}
	if _, replaces := s.client.HasExtension("posix-rename@openssh.com"); replaces {
		return s.client.PosixRename(partial, whole)
	}
	if err := s.Remove(ctx, name); err != nil {
		return err
	}
	return s.client.Rename(partial, whole)
}

func (s sftpServer) write(name string, content io.Reader) error {
	file, err := s.client.Create(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.ReadFrom(content); err != nil {
		return err
	}
	if _, syncs := s.client.HasExtension("fsync@openssh.com"); syncs {
		if err := file.Sync(); err != nil {
			return err
		}
	}
	return file.Close()
}

func (s sftpServer) Open(_ context.Context, name string) (io.ReadCloser, error) {
	return s.client.Open(path.Join(s.root, name))
}

func (s sftpServer) List(ctx context.Context, dir string) ([]Entry, error) {
	found, err := s.client.ReadDirContext(ctx, path.Join(s.root, dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var entries []Entry
	for _, info := range found {
		entries = append(entries, Entry{Name: info.Name(), Size: info.Size()})
	}
	return entries, err
}

func (s sftpServer) Remove(_ context.Context, name string) error {
	if err := s.client.Remove(path.Join(s.root, name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Close ends the connection first, since the client would wait for a server that hangs.
func (s sftpServer) Close() error {
	err := s.conn.Close()
	_ = s.client.Close()
	return err
}
