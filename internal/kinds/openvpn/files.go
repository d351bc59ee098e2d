package openvpn

import (
	"crypto/sha256"
	"fmt"
	"slices"
)

// file is something that is published without a playbook run, since it changes with the users or comes from the CA.
type file struct {
	path, content string
	// mode is in octal.
	mode  string
	group string
}

func digest(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func (d *deployment) crl() file {
	return file{role().Text("openvpn_state_dir") + "/crl.pem", d.record.Get().CRL, "644", "root"}
}

func (d *deployment) files() []file {
	r := d.record.Get()
	keys := role().Text("openvpn_keys_dir")
	files := []file{
		d.crl(),
		{role().Text("openvpn_state_dir") + "/access.json", d.access, "644", "root"},
		{keys + "/ca.pem", r.Authority.Certificate, "644", "root"},
		{keys + "/tls-crypt.key", r.TLSCrypt, "600", "root"},
	}
	if d.publicAddress != "" {
		files = append(files, file{keys + "/links.pem", r.servedLinks().PEM(), "640", role().Text("openvpn_links_account")})
	}
	if !d.hasOldKeeper() {
		keeper := role().Text("openvpn_keeper_account")
		files = append(files, file{role().Text("openvpn_state_dir") + "/totp.json", d.secretsDocument(), "640", keeper})
	}
	return files
}

func (d *deployment) isPublished(f file) bool {
	return d.hasFile(f.path, f.mode, f.group, digest(f.content))
}

func (d *deployment) hasFile(path, mode, group, sum string) bool {
	return d.host.Facts.Says("file", fmt.Sprintf("%s %s,%s %s  -", path, mode, group, sum))
}

func (d *deployment) unpublishedFiles() []file { return slices.DeleteFunc(d.files(), d.isPublished) }

// fileArguments are those of scripts/write_files.sh.
func fileArguments(files ...file) []string {
	var arguments []string
	for _, f := range files {
		arguments = append(arguments, f.path, f.mode, f.group, f.content)
	}
	return arguments
}
