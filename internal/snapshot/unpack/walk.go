package unpack

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"airlift.example/airlift/internal/snapshot"
)

const (
	// startSize covers both meta pages of a database.
	startSize = maxPageSize + metaEnd
	// maxCompressions allows for a backup job that compresses what is compressed already.
	maxCompressions = 3

	tarMagicAt       = 257
	zipEncryptedFlag = 1
)

// entry is a file in an archive. A source that is no archive has one entry, without a name.
type entry struct {
	name     string
	index    int
	modified time.Time
	// start is a copy of the first bytes of content.
	start   []byte
	content io.Reader
}

// peek fills in start and content.
func (e entry) peek(content io.Reader) (entry, error) {
	buffered := bufio.NewReaderSize(content, startSize)
	start, err := buffered.Peek(startSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return entry{}, err
	}
	e.start = bytes.Clone(start)
	e.content = buffered
	return e, nil
}

func (e entry) startsWith(magic string) bool { return bytes.HasPrefix(e.start, []byte(magic)) }

func (e entry) isZip() bool { return e.startsWith("PK\x03\x04") || e.startsWith("PK\x05\x06") }

func (e entry) isTar() bool {
	return len(e.start) > tarMagicAt && bytes.HasPrefix(e.start[tarMagicAt:], []byte("ustar"))
}

// walk visits each entry of the source, until visit fails.
func (s Source) walk(ctx context.Context, visit func(entry) error) error {
	file, err := s.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	// Gigabytes take a while, and this ends the reading at whichever layer it is.
	stop := context.AfterFunc(ctx, func() { file.Close() })
	defer stop()
	err = s.walkFile(file, visit)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

func (s Source) walkFile(file io.Reader, visit func(entry) error) error {
	whole, err := entry{}.peek(file)
	if err != nil {
		return err
	}
	if random, ok := file.(io.ReaderAt); ok && whole.isZip() {
		return walkZip(random, s.Size, visit)
	}
	for range maxCompressions {
		whole, err = decompress(whole)
		if err != nil {
			return err
		}
	}
	const unsupported = "it is compressed with %[1]s, which Airlift does not read; " +
		"unpack it with `%[1]s -dc %[2]s > unpacked`, and give that file"
	switch {
	case whole.startsWith("\xfd7zXZ\x00"):
		return fmt.Errorf(unsupported, "xz", s.Path)
	case whole.startsWith("\x28\xb5\x2f\xfd"), whole.startsWith("\x50\x2a\x4d\x18"): // the second is from pzstd
		return fmt.Errorf(unsupported, "zstd", s.Path)
	case whole.isZip():
		return errors.New("it holds a zip archive that cannot be read in place; unpack it, and give the file in it")
	case whole.isTar():
		return walkTar(whole.content, visit)
	}
	return visit(whole)
}

// decompress returns an entry that is not compressed as it is.
func decompress(e entry) (entry, error) {
	switch {
	case e.isTar():
		// Its first bytes are a name, which may look like anything.
		return e, nil
	case e.startsWith("\x1f\x8b"):
		content, err := gzip.NewReader(e.content)
		if err != nil {
			return entry{}, blame("gzip", err)
		}
		e.modified = content.ModTime
		return e.peek(layer{"gzip", content})
	case e.startsWith("BZh"):
		return e.peek(layer{"bzip2", bzip2.NewReader(e.content)})
	}
	return e, nil
}

func walkTar(from io.Reader, visit func(entry) error) error {
	archive := tar.NewReader(from)
	for index := 0; ; index++ {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			// The checksum of a compressed archive comes last, and is the only one that a bare database has.
			_, err := io.Copy(io.Discard, from)
			return err
		}
		if err != nil {
			return blame("tar", err)
		}
		if header.Typeflag != tar.TypeReg && header.Typeflag != tar.TypeGNUSparse {
			continue
		}
		e, err := entry{name: header.Name, index: index, modified: header.ModTime}.peek(layer{"tar", archive})
		if err != nil {
			return err
		}
		if err := visit(e); err != nil {
			return err
		}
	}
}

func walkZip(from io.ReaderAt, size int64, visit func(entry) error) error {
	archive, err := zip.NewReader(from, size)
	if errors.Is(err, zip.ErrFormat) {
		// The list of entries comes last, so it is the first thing that is lost.
		return blame("zip", io.ErrUnexpectedEOF)
	}
	if err != nil {
		return blame("zip", err)
	}
	for index, file := range archive.File {
		if !file.Mode().IsRegular() {
			continue
		}
		if err := visitZipped(file, index, visit); err != nil {
			return err
		}
	}
	return nil
}

func visitZipped(file *zip.File, index int, visit func(entry) error) error {
	if file.Flags&zipEncryptedFlag != 0 {
		return errors.New("the zip archive has a password; unpack it with `unzip`, and give the file in it")
	}
	content, err := file.Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		return fmt.Errorf("the zip archive uses compression method %d, which Airlift does not read; "+
			"unpack it with `unzip`, and give the file in it", file.Method)
	}
	if err != nil {
		return blame("zip", err)
	}
	defer content.Close()
	// Some Windows programs write their own separator.
	name := strings.ReplaceAll(file.Name, `\`, "/")
	e, err := entry{name: name, index: index, modified: file.Modified}.peek(layer{"zip", content})
	if err != nil {
		return err
	}
	return visit(e)
}

// layer is a reader whose errors name its format.
type layer struct {
	format string
	from   io.Reader
}

func (l layer) Read(p []byte) (int, error) {
	n, err := l.from.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = blame(l.format, err)
	}
	return n, err
}

// blame leaves alone an error of the disk, and one for which an outer format has been blamed.
func blame(format string, err error) error {
	_, ofDisk := errors.AsType[*fs.PathError](err)
	switch {
	case ofDisk, errors.Is(err, snapshot.ErrDamaged):
		return err
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return fmt.Errorf("%w: its %s data is truncated; copy it again, or use another", snapshot.ErrDamaged, format)
	}
	return fmt.Errorf("%w: its %s data is corrupt (%w); copy it again, or use another", snapshot.ErrDamaged, format, err)
}
