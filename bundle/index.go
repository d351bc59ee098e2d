package bundle

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
)

const (
	tarBlock = 512
	// maxSmallEntry bounds what is read into memory before anything is verified.
	maxSmallEntry = 4 << 20
)

// entries locates the files of a tar archive, by name.
type entries map[string]*io.SectionReader

// readIndex finds the bundle's files and reads its manifest.
func readIndex(file *os.File) (entries, []byte, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, nil, err
	}
	index, err := scan(io.NewSectionReader(file, 0, info.Size()))
	if err != nil {
		return nil, nil, err
	}
	if index[manifestName] == nil {
		return nil, nil, fmt.Errorf("not a bundle: it has no %s", manifestName)
	}
	manifest, err := index.readSmall(manifestName)
	return index, manifest, err
}

func scan(file *io.SectionReader) (entries, error) {
	truncated := fmt.Errorf("%w: it ends after %d bytes; copy it again", ErrTruncated, file.Size())
	index := entries{}
	archive := tar.NewReader(file)
	var end int64 // of the last entry's content
	for {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			// archive/tar also reports EOF for a file that is cut between two entries.
			if file.Size() < roundUp(end)+2*tarBlock {
				return nil, truncated
			}
			return index, checkZeros(file, end, file.Size())
		case errors.Is(err, io.ErrUnexpectedEOF):
			return nil, truncated
		case errors.Is(err, tar.ErrHeader):
			return nil, fmt.Errorf("%w, or is no bundle: the tar header at byte %d is damaged", ErrAltered, roundUp(end))
		case err != nil:
			return nil, err
		}
		if err := checkZeros(file, end, roundUp(end)); err != nil {
			return nil, err
		}
		start, err := file.Seek(0, io.SeekCurrent)
		if err != nil {
			return nil, err
		}
		end = start + header.Size
		name := path.Clean(header.Name)
		switch {
		case header.Typeflag == tar.TypeDir:
		case header.Typeflag != tar.TypeReg || index[name] != nil:
			return nil, fmt.Errorf("%w: %q is repeated or is not a regular file", ErrAltered, name)
		default:
			index[name] = io.NewSectionReader(file, start, header.Size)
		}
	}
}

func roundUp(offset int64) int64 { return (offset + tarBlock - 1) / tarBlock * tarBlock }

// checkZeros covers the padding, which no digest does.
func checkZeros(file io.ReaderAt, from, to int64) error {
	padding, err := io.ReadAll(io.NewSectionReader(file, from, min(to-from, maxSmallEntry)))
	if err != nil {
		return err
	}
	if to-from > maxSmallEntry || len(bytes.Trim(padding, "\x00")) > 0 {
		return fmt.Errorf("%w: it holds stray data after byte %d", ErrAltered, from)
	}
	return nil
}

// readSmall returns an entry's content, or nil if there is no such entry.
func (e entries) readSmall(name string) ([]byte, error) {
	entry := e[name]
	if entry == nil {
		return nil, nil
	}
	if entry.Size() > maxSmallEntry {
		return nil, fmt.Errorf("%w: its %s has %d bytes", ErrAltered, name, entry.Size())
	}
	return io.ReadAll(io.NewSectionReader(entry, 0, entry.Size()))
}
