package kc

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"io/fs"
	"strings"
	"sync"
	"testing/fstest"
	"time"
)

const (
	maxOutput     = 16 << 20
	maxOutputText = "16 MiB"
)

var (
	errNotSent    = errors.New("kc has not sent the file yet")
	errOneFile    = unsupportedError("kc can send only one file, and receive only one; use the program airlift")
	errTooLarge   = errors.New("kc can receive " + maxOutputText + " at most; use the program airlift")
	errNotOffered = errors.New("kc tells nothing of its directories")
)

// unsupportedError lets a command go on without a file that is optional.
type unsupportedError string

func (e unsupportedError) Error() string      { return string(e) }
func (unsupportedError) Is(target error) bool { return target == errors.ErrUnsupported }

// output is a stream or a file that the daemon holds until the command has ended.
type output struct {
	text       bytes.Buffer
	overflowed bool
}

func (o *output) Write(data []byte) (int, error) {
	if o.text.Len()+len(data) > maxOutput {
		o.overflowed = true
		return 0, errTooLarge
	}
	return o.text.Write(data)
}

func (o *output) String() string { return o.text.String() }

// remoteFiles is the cli.Files of a caller that can send one file and receive one. A command that opens a file which
// was not sent fails, and is run again with it.
type remoteFiles struct {
	// content is what kc has sent, of the file that the command opens first.
	content string
	opened  string
	// wanted is the path to ask kc for.
	wanted  string
	written *File
}

func (f *remoteFiles) Open(path string) (io.ReadCloser, error) {
	if f.opened != "" && f.opened != path {
		return nil, errOneFile
	}
	f.opened = path
	if f.content == "" {
		f.wanted = path
		return nil, errNotSent
	}
	return io.NopCloser(strings.NewReader(f.content)), nil
}

// Stat takes every path for a file. kc itself tells its user of one that is not.
func (f *remoteFiles) Stat(string) (fs.FileInfo, error) {
	return fstest.MapFS{"file": {Data: []byte(f.content)}}.Stat("file")
}

func (*remoteFiles) ReadDir(string) ([]fs.DirEntry, error) { return nil, errNotOffered }
func (*remoteFiles) CacheDir() (string, error)             { return "", errNotOffered }
func (*remoteFiles) Abs(path string) (string, error)       { return path, nil }

// MkdirAll has nothing to do, since kc makes the directory of the file that it receives.
func (*remoteFiles) MkdirAll(string) error { return nil }

func (f *remoteFiles) Replace(path string, _ fs.FileMode, write func(io.Writer) error) error {
	if f.written != nil {
		f.written = nil
		return errOneFile
	}
	var content output
	if err := write(&content); err != nil {
		return err
	}
	f.written = &File{Destination: path, Content: base64.StdEncoding.EncodeToString(content.text.Bytes())}
	return nil
}

// stdin opens the file "-" when it is first read.
type stdin struct {
	files *remoteFiles
	file  io.Reader
}

func (s *stdin) Read(into []byte) (n int, err error) {
	if s.file == nil {
		s.file, err = s.files.Open("-")
	}
	if err != nil {
		return 0, err
	}
	return s.file.Read(into)
}

const (
	// kc repeats its request at once, and a person or a script does not reach this rate.
	mostAsks  = 20
	askWindow = 30 * time.Second
)

// fileAsks ends a loop: kc answers for an empty file with the very request that made the daemon ask for it.
type fileAsks struct {
	mu sync.Mutex
	// byToken holds each token's last unanswered row of like requests.
	byToken map[string]fileAsk
}

type fileAsk struct {
	command string
	began   time.Time
	count   int
}

// inVain counts one more ask, and tells whether there have been too many.
func (a *fileAsks) inVain(tokenID, command string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byToken == nil {
		a.byToken = map[string]fileAsk{}
	}
	ask := a.byToken[tokenID]
	if ask.command != command || time.Since(ask.began) > askWindow {
		ask = fileAsk{command: command, began: time.Now()}
	}
	ask.count++
	if ask.count > mostAsks {
		delete(a.byToken, tokenID)
		return true
	}
	a.byToken[tokenID] = ask
	return false
}

func (a *fileAsks) answered(tokenID string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.byToken, tokenID)
}
