package bundlebuild

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

const sha256Prefix = "sha256:"

// Downloads are named by digest, so that they outlive their mirror and can be archived.
func (w *workspace) downloadsDir() string { return filepath.Join(w.CacheDir, "downloads") }

func (w *workspace) downloadPath(digest string) string {
	return filepath.Join(w.downloadsDir(), strings.TrimPrefix(digest, sha256Prefix))
}

func (w *workspace) hasDownload(digest string) bool {
	found, err := digestOfFile(w.downloadPath(digest))
	return err == nil && found == digest
}

// keepDownload moves a file from the scratch directory into the cache.
func (w *workspace) keepDownload(path string) error {
	digest, err := digestOfFile(path)
	if err != nil {
		return err
	}
	return os.Rename(path, w.downloadPath(digest))
}

func digestOfFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return fmt.Sprintf("%s%x", sha256Prefix, hash.Sum(nil)), err
}
