package openvpn

import (
	"cmp"

	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// A CertificateAuthority signs only the certificate of the download links. OpenVPN itself, and so each profile, knows
// nothing but the server's own CA.

// ServedNames implements authority.Server.
func (v *ServerSpec) ServedNames(tx *store.Tx, _ *resource.Resource) ([]string, error) {
	_, address, err := readFloatingIP(tx, v)
	return linkNames(address, v), err
}

func (s *server) renewSiteLinks(r *record) (err error) {
	if s.publicAddress == "" {
		r.SiteLinks = pki.Pair{}
		return nil
	}
	r.SiteLinks, err = s.site.Issuer.Renew(r.SiteLinks, "airlift-vpn-links", s.linkNames(), s.now)
	return err
}

// servedLinks is the certificate that nginx is to show.
func (r *record) servedLinks() pki.Pair { return cmp.Or(r.SiteLinks, r.Links) }

// siteAnchors is zero unless the links' certificate is the site's.
func (s *server) siteAnchors() pki.Anchors {
	if s.site.Issuer == nil || s.record.Get().SiteLinks == (pki.Pair{}) {
		return pki.Anchors{}
	}
	return s.site.Issuer.Anchors()
}
