package inventory

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"airlift.example/airlift/internal/inventory/sshconfig"
)

// Key is a file that Machines refer to by name, and that must be stored before they are applied.
type Key struct {
	Name string
	File string
}

// keyring names key files.
type keyring struct {
	// chosen is the stored key that takes the place of the hosts' own files.
	chosen string
	keys   []Key
	names  map[string]string
	taken  map[string]bool
}

// namesFor returns the key of each hop. A jump host keeps a file that is not the host's.
func (k *keyring) namesFor(hops []sshconfig.Hop) ([]string, error) {
	files := make([]string, len(hops))
	for i, hop := range hops {
		if len(hop.IdentityFiles) > 0 {
			files[i] = filepath.Clean(hop.IdentityFiles[0])
		}
	}
	if k.chosen == "" && slices.Contains(files, "") {
		return nil, errors.New("no key file is set for it, or for a jump host; name a stored key with --key")
	}
	names := make([]string, len(hops))
	for i, file := range files {
		names[i] = k.chosen
		if k.chosen == "" || (file != "" && file != files[len(files)-1]) {
			names[i] = k.name(file)
		}
	}
	return names, nil
}

func (k *keyring) name(file string) string {
	if name, found := k.names[file]; found {
		return name
	}
	base := filepath.Base(file)
	for _, extension := range []string{".pem", ".key", ".pub"} {
		base = strings.TrimSuffix(base, extension)
	}
	name := base
	for n := 2; name == "" || name == k.chosen || k.taken[name]; n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	k.names[file] = name
	k.taken[name] = true
	k.keys = append(k.keys, Key{Name: name, File: file})
	return name
}
