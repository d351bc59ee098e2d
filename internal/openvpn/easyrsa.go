package openvpn

import (
	"archive/tar"
	"bytes"
	"context"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"testing/fstest"
	"time"

	"airlift.example/airlift/internal/pki"
)

// The lives of what easy-rsa signs, in days. A profile cannot be renewed without its holder, and an expired CRL turns everyone away.
const serverDays, userDays, crlDays = 825, 3650, 3650

// The common names of the two server certificates. A profile accepts only the first.
const serverName, linksName = "server", "links"

// batchSize keeps one run well within the time that a script has.
const batchSize = 250

//go:embed easyrsa.sh
var easyRSAScript string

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
	s.commands = append(s.commands, fmt.Sprintf("--days=%d %s sign-req %s %s", days, strings.Join(options, " "), use, name))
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

func (s *signing) script() (string, error) {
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
	err = errors.Join(err, archive.Close())
	// echo is the shell's own, so the key is on no command line.
	return fmt.Sprintf("echo %s | base64 -d | timeout -s KILL 170 unshare --mount sh -c \"$(echo %s | base64 -d)\"\n",
		base64.StdEncoding.EncodeToString(packed.Bytes()), base64.StdEncoding.EncodeToString([]byte(easyRSAScript))), err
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

// sign has easy-rsa do the work, and stores all of its results before any of them is used.
func (s *server) sign(ctx context.Context, work pkiWork) error {
	run := newSigning(&s.record, s.now)
	var errs []error
	if work.server {
		errs = append(errs, run.issue(serverName, "server", serverDays))
	}
	if work.links {
		errs = append(errs, run.issue(linksName, "server", serverDays, "--subject-alt-name=IP:"+s.publicAddress))
	}
	for _, id := range work.issue[:min(len(work.issue), batchSize)] {
		errs = append(errs, run.issue(id, "client", userDays))
	}
	work.revoke = work.revoke[:min(len(work.revoke), batchSize)]
	for _, id := range work.revoke {
		for _, certificate := range s.record.Users[id].certificates() {
			run.revoke(certificate)
		}
	}
	if work.crl = work.crl || len(work.revoke) > 0; work.crl {
		run.renewCRL()
	}
	script, err := run.script()
	if err := errors.Join(append(errs, err)...); err != nil {
		return err
	}
	output, err := s.host.Exec(ctx, s.owner, script)
	if err != nil {
		return err
	}
	results, err := unpack(output)
	if err != nil {
		return err
	}
	if err := s.keep(work, run.keys, results); err != nil {
		return err
	}
	s.pass.Advanced()
	return s.save()
}

// keep checks all results before it changes the record.
func (s *server) keep(work pkiWork, keys, results map[string]string) error {
	pairs := map[string]pki.Pair{}
	for name, key := range keys {
		text := results["issued/"+name+".crt"]
		// The PEM comes after a description for people.
		if text = text[max(0, strings.Index(text, "-----BEGIN")):]; pki.Due(text, s.now) {
			return fmt.Errorf("easy-rsa gave no usable certificate for %s; check the host's clock", name)
		}
		pairs[name] = pki.Pair{Certificate: text, Key: key}
	}
	if work.crl {
		if pki.Due(results["crl.pem"], s.now) {
			return errors.New("easy-rsa gave no usable CRL; check the host's clock")
		}
		s.record.CRL = results["crl.pem"]
	}
	s.record.Index = results["index.txt"]
	for name, pair := range pairs {
		switch user := s.record.Users[name]; name {
		case serverName:
			s.record.Server = pair
		case linksName:
			s.record.Links, s.record.LinksAddress = pair, s.publicAddress
		default:
			user.Former, user.Pair, user.Revoked = user.certificates(), pair, false
		}
	}
	for _, id := range work.revoke {
		*s.record.Users[id] = userRecord{Revoked: true}
	}
	return nil
}
