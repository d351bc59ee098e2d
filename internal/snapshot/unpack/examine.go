package unpack

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"airlift.example/airlift/internal/snapshot"
)

// sector is the unit by which etcdutl tells a file with a hash from one without.
const sector = 512

// examine reads an entry to its end. What is wrong with the data is part of the finding, since an archive's other
// entries decide whether it matters.
func examine(e entry) (finding, error) {
	digest := sha256.New()
	checker := snapshot.NewChecker()
	size, err := io.Copy(io.MultiWriter(digest, checker), e.content)
	if err != nil {
		return finding{}, err
	}
	found := finding{File: File{Entry: e.name, Modified: e.modified, index: e.index, digest: digest.Sum(nil)}}
	found.Form, found.fault = formOf(e.start, size, checker.EndsWithHash())
	return found, nil
}

func formOf(start []byte, size int64, endsWithHash bool) (Form, error) {
	const wanted = "give a file from `etcdctl snapshot save`, or a member's snap/db"
	switch {
	case size == 0:
		return 0, errors.New("it is empty; " + wanted)
	case snapshot.IsEncrypted(start):
		return Encrypted, nil
	case isDatabase(start):
		return formOfDatabase(start, size, endsWithHash)
	case endsWithHash:
		// It is as it was saved, and etcdutl has the last word on a format that is unknown here.
		return Snapshot, nil
	case strings.HasPrefix(http.DetectContentType(start), "text/"):
		return 0, errors.New("it is text, not an etcd snapshot or database; " + wanted)
	}
	return 0, errors.New("it does not begin as an etcd snapshot or database does; " + wanted)
}

func formOfDatabase(start []byte, size int64, endsWithHash bool) (Form, error) {
	damaged := func(format string, args ...any) (Form, error) {
		return 0, fmt.Errorf("%w: %s; copy it again, or use another", snapshot.ErrDamaged, fmt.Sprintf(format, args...))
	}
	meta, valid := currentMeta(start)
	switch {
	case !valid && size < metaEnd:
		return damaged("it is truncated, with only %d bytes", size)
	case !valid:
		return damaged("neither of the database's meta pages is valid")
	case size < meta.size:
		return damaged("it is truncated, with %d of the database's %d bytes", size, meta.size)
	case endsWithHash:
		return Snapshot, nil
	case size%meta.pageSize == 0:
		return Database, nil
	case size%sector == sha256.Size:
		return damaged("its content does not match the SHA-256 hash at its end")
	case size < meta.size+sha256.Size:
		return damaged("it is truncated within the hash at its end")
	}
	return damaged("it ends with neither a whole page nor its hash, so it is truncated or has bytes added")
}
