package bundle

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"strings"
)

// sumsName is the file in every layer that lets a host check the unpacked
// tree with sha256sum alone.
const sumsName = ".sha256sums"

// Layer is a component with its bytes: a gzipped tar, as Pack writes it.
type Layer struct {
	Component
	Data io.ReaderAt
}

// Reader returns a new reader of the layer's bytes.
func (l Layer) Reader() *io.SectionReader {
	return io.NewSectionReader(l.Data, 0, l.Size)
}

// Pack writes tree to w as a layer, and returns c with its digest and sizes
// set. The tree may hold only directories and regular files. Times and owners
// are dropped and modes become 0644 or 0755, so equal trees give equal layers.
func Pack(w io.Writer, c Component, tree fs.FS) (Component, error) {
	hash := sha256.New()
	var packed, unpacked byteCounter
	zipped := gzip.NewWriter(io.MultiWriter(w, hash, &packed))
	archive := tar.NewWriter(io.MultiWriter(zipped, &unpacked))

	if err := packTree(archive, tree); err != nil {
		return Component{}, fmt.Errorf("pack %s: %w", c.Name, err)
	}
	if err := zipped.Close(); err != nil {
		return Component{}, fmt.Errorf("pack %s: %w", c.Name, err)
	}
	c.Digest = fmt.Sprintf("%s%x", digestPrefix, hash.Sum(nil))
	c.Size = int64(packed)
	c.UnpackedSize = int64(unpacked)
	return c, nil
}

// packTree writes the tree and then its checksums, and closes the archive.
func packTree(archive *tar.Writer, tree fs.FS) error {
	var sums bytes.Buffer
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case name == sumsName || strings.ContainsAny(name, "\\\r\n"):
			return fmt.Errorf("%q cannot be a name in a layer", name)
		case entry.IsDir():
			return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755})
		case !entry.Type().IsRegular():
			return fmt.Errorf("%s is not a regular file", name)
		}
		sum, err := packFile(archive, tree, name)
		fmt.Fprintf(&sums, "%x  %s\n", sum, name)
		return err
	})
	if err != nil {
		return err
	}
	if err := writeEntry(archive, sumsName, 0o644, int64(sums.Len()), &sums); err != nil {
		return err
	}
	return archive.Close()
}

func packFile(archive *tar.Writer, tree fs.FS, name string) (sum []byte, err error) {
	file, err := tree.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	mode := int64(0o644)
	if info.Mode()&0o100 != 0 {
		mode = 0o755
	}
	hash := sha256.New()
	err = writeEntry(archive, name, mode, info.Size(), io.TeeReader(file, hash))
	return hash.Sum(nil), err
}

func writeEntry(archive *tar.Writer, name string, mode, size int64, content io.Reader) error {
	header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: size}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(archive, content)
	return err
}

// Verify reports ErrAltered unless the layer's bytes have its digest.
func (l Layer) Verify() error {
	hash := sha256.New()
	if _, err := io.Copy(hash, l.Reader()); err != nil {
		return fmt.Errorf("read layer %s %s: %w", l.Name, l.Version, err)
	}
	if fmt.Sprintf("%s%x", digestPrefix, hash.Sum(nil)) != l.Digest {
		return fmt.Errorf("%w: layer %s %s does not match its digest", ErrAltered, l.Name, l.Version)
	}
	return nil
}

type byteCounter int64

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}
