package etcd

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"

	"airlift.example/airlift/internal/kinds/network"
)

// A member always has certificates of the cluster's own CA. With a CertificateAuthority it shows clients one from that
// instead. Nothing on a host ever trusts the site's CA, so no other certificate of the site is a way in.

const serverName = "airlift-etcd-server"

// renewCertificates issues those that are due, or would differ.
func (r *record) renewCertificates(kept *memberRecord, m *member, spec *Spec, site *pki.Issuer) (err error) {
	// The loopback names are for an operator's SSH tunnel, and for the stage.
	names := slices.Concat([]string{m.address, "127.0.0.1", "localhost"}, strings.Fields(m.publicAddress), spec.ExtraSANs)
	issuedFor := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, names, r.Authority.Trusted())))
	now := time.Now()
	due := func(pair pki.Pair) bool {
		// The first test spares most passes the parsing of the CA.
		return pki.Due(pair.Certificate, now) && pki.Renewable(pair.Certificate, expiry(r.Authority.Certificate), now)
	}
	if kept.IssuedFor != issuedFor || due(kept.Server) || due(kept.Peer) {
		kept.IssuedFor = issuedFor
		kept.Server, err = r.Authority.Issue(serverName, names...)
		if err != nil {
			return err
		}
		kept.Peer, err = r.Authority.Issue(peerName, m.address)
		if err != nil {
			return err
		}
	}
	kept.SiteServer, err = site.Renew(kept.SiteServer, serverName, names, now)
	if kept.SiteServer != (pki.Pair{}) && !slices.Contains(r.SiteIssuers, site.Anchors()) {
		r.SiteIssuers = append(r.SiteIssuers, site.Anchors())
	}
	return err
}

// served is the certificate that the member is to show to clients.
func (m memberRecord) served() pki.Pair { return cmp.Or(m.SiteServer, m.Server) }

func (c *cluster) hasItsCertificate(m *member) bool {
	return m.fact("certificate") == fmt.Sprintf("%x", sha256.Sum256([]byte(c.recordOf(m).served().PEM())))
}

// issuersInUse drops the former ones once no host can still have a certificate of theirs.
func (c *cluster) issuersInUse() []pki.Anchors {
	known := c.record.Get().SiteIssuers
	if len(known) == 0 {
		return nil
	}
	var inUse []pki.Anchors
	for _, m := range c.members {
		if m.vacant() {
			continue
		}
		if !c.hasItsCertificate(m) {
			return known
		}
		if c.recordOf(m).SiteServer != (pki.Pair{}) {
			inUse = []pki.Anchors{c.site.Issuer.Anchors()}
		}
	}
	return inUse
}

// clientsTrust is what a client needs to trust every member, during a change too.
func (r *record) clientsTrust() string {
	trusted := r.Authority.Trusted()
	for _, site := range r.SiteIssuers {
		if !strings.Contains(trusted, site.Root) {
			trusted += site.Root
		}
	}
	return trusted
}

// daemonTrusts is the same for the daemon, with the site's intermediates in place of its roots.
func (r *record) daemonTrusts() string {
	trusted := r.Authority.Trusted()
	for _, site := range r.SiteIssuers {
		trusted += site.Issuer
	}
	return trusted
}

func (c *cluster) siteWarnings() []error {
	var addresses []string
	for _, m := range c.members {
		if !m.vacant() {
			addresses = slices.Concat(addresses, []string{m.address}, strings.Fields(m.publicAddress))
		}
	}
	return c.site.Warnings(addresses...)
}

// ServedNames implements authority.Server. It has whole subnets, since a member may move to any Machine there.
func (e *Spec) ServedNames(tx *store.Tx, r *resource.Resource) ([]string, error) {
	names := slices.Clone(e.ExtraSANs)
	for _, instance := range e.Instances {
		subnet, err := tx.Get(instance.VpcSubnetID)
		if err != nil {
			return nil, err
		}
		names = append(names, subnet.Spec.(*network.SubnetSpec).IPv4CIDR)
	}
	for _, instance := range resource.StatusOrZero[Status](r).Instances {
		names = append(names, strings.Fields(instance.PublicIPv4)...)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
