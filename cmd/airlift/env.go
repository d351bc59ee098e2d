package main

import (
	"context"
	"io"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"

	"golang.org/x/term"

	"airlift.example/airlift/internal/atomicfile"
	"airlift.example/airlift/internal/cli"
)

func processEnv() cli.Env {
	stdin := int(os.Stdin.Fd())
	stderr := int(os.Stderr.Fd())
	env := cli.Env{
		Stdin:       os.Stdin,
		Stdout:      os.Stdout,
		Stderr:      os.Stderr,
		Interactive: term.IsTerminal(stdin),
		ReadSecret: func() (string, error) {
			typed, err := term.ReadPassword(stdin)
			return string(typed), err
		},
		StdoutIsTerminal: term.IsTerminal(int(os.Stdout.Fd())),
		Edit:             runEditor,
		Getenv:           os.Getenv,
		Files:            localFiles{},
		Transport:        newTransport,
		LookupIPv4: func(ctx context.Context, name string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip4", name)
		},
	}
	if term.IsTerminal(stderr) {
		env.ScreenSize = func() (int, int) {
			width, height, err := term.GetSize(stderr)
			if err != nil {
				return 0, 0
			}
			return width, height
		}
	}
	return env
}

// localFiles is the cli.Files of this machine.
type localFiles struct{}

func (localFiles) Open(path string) (io.ReadCloser, error)    { return os.Open(path) }
func (localFiles) Stat(path string) (fs.FileInfo, error)      { return os.Stat(path) }
func (localFiles) ReadDir(path string) ([]fs.DirEntry, error) { return os.ReadDir(path) }
func (localFiles) MkdirAll(path string) error                 { return os.MkdirAll(path, 0o755) }
func (localFiles) Abs(path string) (string, error)            { return filepath.Abs(path) }
func (localFiles) CacheDir() (string, error)                  { return os.UserCacheDir() }

func (localFiles) Replace(path string, mode fs.FileMode, write func(io.Writer) error) error {
	return atomicfile.Replace(path, mode, write)
}
