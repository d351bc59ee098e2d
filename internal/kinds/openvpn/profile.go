package openvpn

import (
	"cmp"
	"fmt"
)

// A profile holds no text of a user's own: a name could smuggle in a directive.
const profileText = `client
dev tun
remote %s %d %s
nobind
persist-key
%sremote-cert-tls server
verify-x509-name ` + serverName + ` name
tls-version-min 1.2
verb 3
<ca>
%s</ca>
<cert>
%s</cert>
<key>
%s</key>
<tls-crypt>
%s</tls-crypt>
`

// profileMark tells the keeper that a client is the openvpn program with this very file. See
// routes_ipv6_without_address in roles/openvpn/files/keeper/logins.py.
const profileMark = "setenv IV_GUI_VER airlift-profile\n"

func (d *deployment) profile(user *userRecord) string {
	r := d.record.Get()
	var options string
	if d.spec.Protocol == UDP {
		options += "explicit-exit-notify\n"
	}
	if r.MarksProfiles {
		options += profileMark
	}
	if d.spec.requiresTOTP() {
		// The code goes in the password, which every client can ask for. It is good only once.
		options += "auth-user-pass\nauth-nocache\n"
	}
	remote := cmp.Or(d.spec.hostname(), d.publicAddress, d.privateAddress())
	return fmt.Sprintf(profileText, remote, d.spec.Port, d.spec.Protocol, options,
		r.Authority.Certificate, user.Certificate, user.Key, r.TLSCrypt)
}

// recordProfileMark keeps the profiles of a server as they are for as long as its host is.
func (d *deployment) recordProfileMark() error {
	if d.record.Get().MarksProfiles || !d.host.Facts.Has("keeper-admits") {
		return nil
	}
	return d.record.Set(func(r *record) { r.MarksProfiles = true })
}
