package unpack_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/binary"
	"hash/fnv"
	"io"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/snapshot/unpack"
)

const pageSize = 4096

// metaPage is bbolt's, with the fields that matter here.
func metaPage(size int, pages, transaction uint64) []byte {
	page := make([]byte, size)
	binary.LittleEndian.PutUint32(page[16:], 0xED0CDAED)
	binary.LittleEndian.PutUint32(page[20:], 2)
	binary.LittleEndian.PutUint32(page[24:], uint32(size))
	binary.LittleEndian.PutUint64(page[56:], pages)
	binary.LittleEndian.PutUint64(page[64:], transaction)
	checksum := fnv.New64a()
	checksum.Write(page[16:72])
	binary.LittleEndian.PutUint64(page[72:], checksum.Sum64())
	return page
}

// database has 40 pages, and had 30 before its last transaction.
func database() []byte {
	data := bytes.Repeat([]byte("kv"), 38*pageSize/2)
	return slices.Concat(metaPage(pageSize, 30, 6), metaPage(pageSize, 40, 7), data)
}

func withHash(data []byte) []byte {
	hash := sha256.Sum256(data)
	return slices.Concat(data, hash[:])
}

// altered has one byte changed, which is counted from the end if at is negative.
func altered(data []byte, at int) []byte {
	data = bytes.Clone(data)
	data[(at+len(data))%len(data)]++
	return data
}

func gzipped(t *testing.T, data []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write(data)
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return packed.Bytes()
}

type file struct {
	name string
	data []byte
}

func tarred(t *testing.T, files ...file) []byte {
	var packed bytes.Buffer
	writer := tar.NewWriter(&packed)
	require.NoError(t, writer.WriteHeader(&tar.Header{Name: "./", Typeflag: tar.TypeDir}))
	for _, f := range files {
		require.NoError(t, writer.WriteHeader(&tar.Header{Name: f.name, Size: int64(len(f.data))}))
		_, err := writer.Write(f.data)
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	return packed.Bytes()
}

// zipped does not compress, so that a test can alter a byte of the data.
func zipped(t *testing.T, files ...file) []byte {
	var packed bytes.Buffer
	writer := zip.NewWriter(&packed)
	for _, f := range files {
		content, err := writer.CreateHeader(&zip.FileHeader{Name: f.name})
		require.NoError(t, err)
		_, err = content.Write(f.data)
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	return packed.Bytes()
}

func sourceOf(data []byte) unpack.Source {
	open := func() (io.ReadCloser, error) { return fstest.MapFS{"backup": {Data: data}}.Open("backup") }
	return unpack.Source{Path: "backup", Size: int64(len(data)), Open: open}
}
