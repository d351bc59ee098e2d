package openvpn

import (
	"cmp"
	"fmt"

	"airlift.example/airlift/internal/resource"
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

func (s *server) profile(user *userRecord) string {
	leaveTaking := ""
	if s.spec.Protocol == resource.UDP {
		leaveTaking = "explicit-exit-notify\n"
	}
	return fmt.Sprintf(profileText, cmp.Or(s.publicAddress, s.privateAddress), s.spec.Port, s.spec.Protocol, leaveTaking,
		s.record.Authority.Certificate, user.Certificate, user.Key, s.record.TLSCrypt)
}
