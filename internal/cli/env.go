package cli

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/netip"
	"time"

	"airlift.example/airlift/internal/api"
)

// Env is all that a command may know or touch of its caller's world. Streams, Getenv, Files and Transport
// are required.
type Env struct {
	Stdin  io.Reader
	Stdout io.Writer
	Stderr io.Writer
	// Interactive says that Stdin is a terminal, at which a person can answer a question.
	Interactive bool
	// ReadSecret reads a line from that terminal and does not show it. It is called only if Interactive is set.
	ReadSecret func() (string, error)
	// ScreenSize is set if Stderr is a terminal. It returns zeros if the size is unknown.
	ScreenSize func() (width, height int)
	// StdoutIsTerminal allows colours there.
	StdoutIsTerminal bool
	// Edit lets the person change a text in their editor.
	Edit func(ctx context.Context, text string) (string, error)
	// Remote is set if the command runs in the daemon.
	Remote *Remote
	Getenv func(name string) string
	Files  Files
	// LookupIPv4 resolves a name. It is nil for a remote caller, to whom the daemon does not lend its resolver.
	LookupIPv4 func(ctx context.Context, name string) ([]netip.Addr, error)
	// Transport returns the way to the daemon that --server names. One that leads to a fixed daemon ignores the name.
	Transport func(server string) (http.RoundTripper, error)
}

// Remote is a caller at the far end of one request. It sees the output only when the command has ended, and can send
// only text.
type Remote struct {
	// Patience is the longest that a command may wait.
	Patience time.Duration
	// Poll, if set, takes over the waiting of a command that has nothing more to do.
	Poll func(requests []api.Result, timeout time.Duration)
	// Result words what a request has done.
	Result func(api.Result) string
}

// refuseEndless is for a flag with which a command does not end by itself.
func (e Env) refuseEndless(flag string, set bool) error {
	if set && e.Remote != nil {
		return fmt.Errorf("%s needs the program airlift, since this client shows nothing before a command has ended", flag)
	}
	return nil
}

// Files is the caller's file system. Paths are as the caller typed them, and errors are as those of package os.
type Files interface {
	Open(path string) (io.ReadCloser, error)
	Stat(path string) (fs.FileInfo, error)
	// ReadDir returns the entries in the order of their names.
	ReadDir(path string) ([]fs.DirEntry, error)
	// MkdirAll makes a directory that all can read, and its parents.
	MkdirAll(path string) error
	// Replace puts what write produces at path, whole or not at all.
	Replace(path string, mode fs.FileMode, write func(io.Writer) error) error
	// Abs resolves a path against the caller's working directory.
	Abs(path string) (string, error)
	// CacheDir is where the caller's programs keep files that they can make again.
	CacheDir() (string, error)
}

// ReadFile returns a file's content.
func (e Env) ReadFile(path string) ([]byte, error) {
	file, err := e.Files.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// WriteFile replaces a file with the content, whole or not at all.
func (e Env) WriteFile(path string, mode fs.FileMode, content string) error {
	return e.Files.Replace(path, mode, func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	})
}

// ReadInput reads a file, or stdin for "-". It refuses an empty one: submitted, an empty secret would mean "keep the
// stored one".
func (e Env) ReadInput(path string) (string, error) {
	read := e.ReadFile
	if path == "-" {
		read = func(string) ([]byte, error) { return io.ReadAll(e.Stdin) }
	}
	text, err := read(path)
	if err != nil {
		return "", err
	}
	if len(text) == 0 {
		return "", fmt.Errorf("%s is empty", path)
	}
	return string(text), nil
}
