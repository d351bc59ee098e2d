package openvpn

import (
	"archive/tar"
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"testing/fstest"
	"time"

	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/pki"
)

// The lifetimes of what easy-rsa signs. A profile cannot be renewed without its holder, and an expired CRL turns
// everyone away.
const (
	serverDays = 825
	userDays   = 3650
	crlDays    = 3650
)

// The common names of the two server certificates. A profile accepts only the first.
const (
	serverName = "server"
	linksName  = "links"
)

// batchSize keeps one run well within the time that a script has.
const batchSize = 250

// signing is one run of easy-rsa. Keys are made here, so a user's reaches the host only in a link.
type signing struct {
	files    fstest.MapFS
	commands []string
	keys     map[string]string
}

func newSigning(rec *record, now time.Time) *signing {
	s := &signing{files: fstest.MapFS{}, keys: map[string]string{}}
	for name, content := range map[string]string{
		"valid-from":         now.Add(-pki.Backdate).UTC().Format("20060102150405Z"),
		"pki/ca.crt":         rec.Authority.Certificate,
		"pki/private/ca.key": rec.Authority.Key,
		"pki/index.txt":      rec.Index,
		"pki/index.txt.attr": "unique_subject = no\n",
		"pki/serial":         "01\n", // easy-rsa replaces it with a random one each time
	} {
		s.put(name, content)
	}
	return s
}

func (s *signing) put(name, content string) {
	s.files[name] = &fstest.MapFile{Data: []byte(content), Mode: 0o600}
}

func (s *signing) issue(name, use string, days int, options ...string) error {
	request, key, err := pki.NewRequest(name)
	s.put("pki/reqs/"+name+".req", request)
	s.keys[name] = key
	command := fmt.Sprintf("--days=%d %s sign-req %s %s", days, strings.Join(options, " "), use, name)
	s.commands = append(s.commands, command)
	return err
}

func (s *signing) revoke(certificate string) {
	name := fmt.Sprint("revoked-", len(s.commands))
	s.put("pki/issued/"+name+".crt", certificate)
	s.commands = append(s.commands, "revoke "+name)
}

func (s *signing) renewCRL() {
	s.commands = append(s.commands, fmt.Sprintf("--days=%d gen-crl", crlDays))
}

func (s *signing) script() (hosts.Script, error) {
	s.put("commands", strings.Join(s.commands, "\n")+"\n")
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	err := fs.WalkDir(s.files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content := s.files[name].Data
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(content))}); err != nil {
			return err
		}
		_, err = archive.Write(content)
		return err
	})
	if err != nil {
		return hosts.Script{}, err
	}
	if err := archive.Close(); err != nil {
		return hosts.Script{}, err
	}
	return scripts().Script("sign", hosts.Vars{
		"archive": base64.StdEncoding.EncodeToString(packed.Bytes()),
		"program": scripts().Source("easyrsa.sh"),
	}), nil
}

func unpack(output string) (map[string]string, error) {
	files := map[string]string{}
	for archive := tar.NewReader(strings.NewReader(output)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err != nil {
			return nil, fmt.Errorf("read easy-rsa's results: %w", err)
		}
		content, err := io.ReadAll(archive)
		if err != nil {
			return nil, fmt.Errorf("read easy-rsa's results: %w", err)
		}
		files[header.Name] = string(content)
	}
}
