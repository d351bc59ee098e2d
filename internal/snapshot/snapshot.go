// Package snapshot keeps etcd snapshots in a directory. Each is an encrypted file beside a
// description, and needs no database, so that it outlives its cluster and even the store.
package snapshot

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"filippo.io/age"

	"airlift.example/airlift/internal/atomicfile"
	"airlift.example/airlift/internal/resource"
)

const (
	format = 1
	// workFactor is low, since the passphrase is 256 random bits.
	workFactor = 10
)

// ErrNotFound is the cause when there is no snapshot with an id.
var ErrNotFound = errors.New("no such snapshot")

// Store is one directory of snapshots.
type Store struct {
	Dir string
	// Passphrase encrypts them, in the format of age.
	Passphrase string
}

type description struct {
	Format int `json:"format"`
	Info
}

func (s Store) path(id, extension string) string {
	return filepath.Join(s.Dir, resource.Key(id)+extension)
}

// Save streams a snapshot to the disk and reads it back. Only then is it listed, with its size.
func (s Store) Save(about Info, from io.Reader) (Info, error) {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return about, err
	}
	// The description is begun first, so that whatever a kill leaves has a partial one beside it for Sweep to find.
	err := atomicfile.Replace(s.path(about.ID, ".json"), 0o600, func(file io.Writer) (err error) {
		about.Size, err = s.saveData(about.ID, from)
		if err != nil {
			return err
		}
		if err := s.Copy(io.Discard, about.ID); err != nil {
			return errors.Join(err, s.Remove(about.ID))
		}
		text, err := Describe(about)
		if err != nil {
			return err
		}
		_, err = file.Write(text)
		return err
	})
	if err != nil && !s.isDescribed(about.ID) {
		err = errors.Join(err, s.Remove(about.ID))
	}
	return about, err
}

func (s Store) saveData(id string, from io.Reader) (size int64, err error) {
	err = atomicfile.Replace(s.path(id, ".age"), 0o600, func(file io.Writer) error {
		sealed, err := s.Encrypt(file)
		if err != nil {
			return err
		}
		size, err = copyChecked(sealed, from)
		return errors.Join(err, sealed.Close())
	})
	return size, err
}

// Copy writes a snapshot as etcdutl reads it. It fails with ErrDamaged, perhaps only at the very end.
func (s Store) Copy(to io.Writer, id string) error {
	identity, err := age.NewScryptIdentity(s.Passphrase)
	if err != nil {
		return err
	}
	file, err := os.Open(s.path(id, ".age"))
	if err != nil {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	defer file.Close()
	plain, err := age.Decrypt(file, identity)
	if err != nil {
		return fmt.Errorf("%w, or is from a daemon with another key: %w", ErrDamaged, err)
	}
	_, err = copyChecked(to, damageReader{plain})
	return err
}

// damageReader tells a failure to decrypt from a failure of whoever is written to.
type damageReader struct{ io.Reader }

func (d damageReader) Read(p []byte) (int, error) {
	n, err := d.Reader.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // the end is io.EOF itself, and a wrapped one is a truncation
		err = fmt.Errorf("%w: %s", ErrDamaged, err.Error())
	}
	return n, err
}

// Get describes one snapshot.
func (s Store) Get(id string) (Info, error) {
	if !resource.IsID(id) {
		return Info{}, ErrNotFound
	}
	text, err := os.ReadFile(s.path(id, ".json"))
	if errors.Is(err, fs.ErrNotExist) {
		return Info{}, ErrNotFound
	}
	if err != nil {
		return Info{}, err
	}
	about, ok := ParseDescription(text)
	if !ok {
		return about, fmt.Errorf("%w, or is from a later Airlift: %s cannot be read", ErrDamaged, s.path(id, ".json"))
	}
	return about, nil
}

// Describe returns the content of an ID.json.
func Describe(about Info) ([]byte, error) {
	about.Verification = nil
	about.Copies = nil
	text, err := json.Marshal(description{format, about})
	return append(text, '\n'), err
}

// ParseDescription reads the content of an ID.json. It fails for one that is damaged or is from a later Airlift.
func ParseDescription(text []byte) (about Info, ok bool) {
	var found description
	err := json.Unmarshal(text, &found)
	return found.Info, err == nil && found.Format == format
}

// List describes a cluster's snapshots, or with an empty id all, oldest first. One that is damaged hides no other.
func (s Store) List(clusterID string) ([]Info, error) {
	names, err := s.names()
	if err != nil {
		return nil, err
	}
	extensions := map[string][]string{}
	for _, name := range names {
		id, extension, _ := strings.Cut(name, ".")
		extensions[id] = append(extensions[id], "."+extension)
	}
	all := []Info{}
	for _, name := range names {
		if id, described := strings.CutSuffix(name, ".json"); described {
			if found, err := s.Get(id); err == nil && (clusterID == "" || found.ClusterID == resource.Key(clusterID)) {
				s.addNotes(&found, extensions[id])
				all = append(all, found)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Info) int { return a.Time.Compare(b.Time) })
	return all, nil
}

// Remove deletes a snapshot, if it is there. Its copies on targets stay.
func (s Store) Remove(id string) error {
	err := errors.Join(os.RemoveAll(s.path(id, ".json")), os.RemoveAll(s.path(id, ".age")))
	return errors.Join(err, s.removeNotes(func(name string) bool {
		return name == resource.Key(id)+verifiedExtension || strings.HasPrefix(name, resource.Key(id)+copyExtension)
	}))
}

// Prune keeps the newest of those that were taken under a cluster id for one reason.
func (s Store) Prune(clusterID, reason string, keep int) error {
	return s.PruneOwn(&resource.Resource{Metadata: resource.Metadata{ID: clusterID}}, reason, keep)
}

// PruneOwn keeps the newest of those that a cluster took for one reason.
func (s Store) PruneOwn(cluster *resource.Resource, reason string, keep int) error {
	all, err := s.List(cluster.Key())
	for _, old := range Surplus(all, cluster, reason, keep) {
		err = errors.Join(err, s.Remove(old.ID))
	}
	return err
}

// Surplus returns all but the newest of those that a cluster took for one reason.
func Surplus(all []Info, cluster *resource.Resource, reason string, keep int) []Info {
	all = slices.DeleteFunc(
		slices.Clone(all),
		func(found Info) bool { return found.Reason != reason || !found.IsOf(cluster) },
	)
	slices.SortStableFunc(all, func(a, b Info) int { return a.Time.Compare(b.Time) })
	return all[:max(0, len(all)-keep)]
}
