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

func (d *deployment) profile(user *userRecord) string {
	exitNotify := ""
	if d.spec.Protocol == UDP {
		exitNotify = "explicit-exit-notify\n"
	}
	remote := cmp.Or(d.publicAddress, d.privateAddress())
	r := d.record.Get()
	return fmt.Sprintf(profileText, remote, d.spec.Port, d.spec.Protocol, exitNotify,
		r.Authority.Certificate, user.Certificate, user.Key, r.TLSCrypt)
}
