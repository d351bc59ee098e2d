package bundlebuild

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"airlift.example/airlift/internal/atomicfile"
)

const downloadTimeout = 30 * time.Minute

// remoteFile is a file of a known digest, at a path or a URL.
type remoteFile struct {
	Path   string `yaml:"path"`
	URL    string `yaml:"url"`
	SHA256 string `yaml:"sha256"`
}

func (f remoteFile) digest() string { return sha256Prefix + strings.ToLower(f.SHA256) }

func (f remoteFile) validate() error {
	if (f.Path == "") == (f.URL == "") {
		return errors.New("it needs either a path or a url")
	}
	if f.URL != "" && !isHTTP(f.URL) {
		return errors.New("its url must begin with https:// or http://")
	}
	if !digestPattern.MatchString(f.digest()) {
		return errors.New("it needs a sha256 of 64 hexadecimal digits")
	}
	return nil
}

func isHTTP(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http")
}

// String leaves out the parts of a URL that may hold a secret.
func (f remoteFile) String() string {
	if u, err := url.Parse(f.URL); err == nil && f.URL != "" {
		return u.Scheme + "://" + u.Host + u.Path
	}
	return f.Path
}

// fetch puts the file among the downloads, unless it is there.
func (f remoteFile) fetch(ctx context.Context, j job) error {
	if j.hasDownload(f.digest()) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	from, err := f.open(ctx, j.recipe)
	if err != nil {
		return err
	}
	defer from.Close()
	path := filepath.Join(j.work, "download")
	err = atomicfile.Replace(path, 0o644, func(w io.Writer) error {
		_, err := io.Copy(w, from)
		return err
	})
	if err != nil {
		return fmt.Errorf("fetch %s: %w", f, err)
	}
	digest, err := digestOfFile(path)
	if err != nil {
		return err
	}
	if digest != f.digest() {
		return fmt.Errorf("%s has the digest %s, and the recipe says %s", f, digest, f.digest())
	}
	return j.keepDownload(path)
}

func (f remoteFile) open(ctx context.Context, recipe Recipe) (io.ReadCloser, error) {
	if f.Path != "" {
		return os.Open(recipe.locate(f.Path))
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, f.URL, nil)
	if err != nil {
		return nil, err
	}
	// Some servers label a .tar.gz as an encoding, which Go would otherwise undo.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("fetch %s: %w", f, errors.Unwrap(err))
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, fmt.Errorf("fetch %s: %s", f, response.Status)
	}
	return response.Body, nil
}
