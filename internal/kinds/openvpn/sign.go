package openvpn

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/resource"
)

// A profile cannot be renewed without its holder, and an expired CRL turns everyone away.
const (
	userLife = 3650 * 24 * time.Hour
	crlLife  = userLife
)

// The common names of the two server certificates. A profile accepts only the first.
const (
	serverName = "server"
	linksName  = "links"
)

// pkiWork is what the CA has to do. The lists hold users' ids.
type pkiWork struct {
	server, links, crl bool
	issue, revoke      []string
	// reissue holds those in revoke who stay.
	reissue []string
}

func (d *deployment) pkiWork() pkiWork {
	r := d.record.Get()
	work := pkiWork{server: d.needsServerKey(), links: d.needsLinksCertificate(), crl: pki.Due(r.CRL, d.now)}
	staying := map[string]bool{}
	for _, user := range d.users {
		switch id := user.Key(); {
		case user.Deleting():
		case d.awaitsRekey(user) && r.Users[id].Certificate != "":
			work.reissue = append(work.reissue, id)
		default:
			staying[id] = true
			if pki.Due(r.Users[id].Certificate, d.now) {
				work.issue = append(work.issue, id)
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(r.Users)) {
		if !staying[id] && r.Users[id].Certificate != "" {
			work.revoke = append(work.revoke, id)
		}
	}
	return work
}

func (d *deployment) needsLinksCertificate() bool {
	r := d.record.Get()
	from, until := pki.Validity(r.Links.Certificate)
	tooLong := until.Sub(from) > pki.ServedLife && !d.hasOldKeeper()
	forOtherNames := r.LinksAddress != strings.Join(d.linkNames(), " ")
	return d.publicAddress != "" && (forOtherNames || tooLong || pki.Due(r.Links.Certificate, d.now))
}

func (w pkiWork) issues() bool { return w.server || w.links || w.crl || len(w.issue) > 0 }

func (w pkiWork) String() string {
	var parts []string
	if w.server || w.links {
		parts = append(parts, "the server's certificates")
	}
	if w.crl {
		parts = append(parts, "the CRL")
	}
	if len(w.issue) > 0 {
		parts = append(parts, "certificates for "+users(len(w.issue)))
	}
	if len(parts) < 2 {
		return strings.Join(parts, "")
	}
	last := len(parts) - 1
	return strings.Join(parts[:last], ", ") + " and " + parts[last]
}

// issue stores all that it has signed before any of it is used.
func (d *deployment) issue(ctx context.Context) (err error) {
	work := d.seen.pki
	var key serverKey
	if work.server {
		key, err = d.stageServerKey(ctx)
		if err != nil {
			return err
		}
	}
	err = d.record.Update(func(r *record) error {
		if work.server {
			d.keepServerKey(r, key)
		}
		if err := d.issueForUsers(r, work.issue); err != nil {
			return err
		}
		return d.issueForServer(r, work)
	})
	if err != nil {
		return err
	}
	d.Advanced()
	return nil
}

func (s *server) issueForServer(r *record, work pkiWork) (err error) {
	if work.links {
		r.Links, err = r.Authority.IssueServer(linksName, s.linkNames()...)
		if err != nil {
			return err
		}
		r.LinksAddress = strings.Join(s.linkNames(), " ")
	}
	if work.crl {
		r.CRL, err = r.Authority.RevocationList(r.Revoked, crlLife)
	}
	return err
}

func (s *server) issueForUsers(r *record, ids []string) error {
	byID := s.usersByID()
	for _, id := range ids {
		pair, err := r.Authority.IssueClient(id, userLife)
		if err != nil {
			return err
		}
		entry := r.Users[id]
		if entry.Certificate == "" { // a renewal revokes nothing, and so answers no rekey
			entry.Rekeys = resource.StatusOrZero[UserStatus](byID[id]).Rekeys
		}
		entry.Former = entry.certificates()
		entry.Pair = pair
		entry.Revoked = false
	}
	s.giveSecrets(r)
	return nil
}

func (d *deployment) revoke(context.Context) error {
	work := d.seen.pki
	err := d.record.Update(func(r *record) (err error) {
		for _, id := range work.revoke {
			if err := r.revoke(id, slices.Contains(work.reissue, id)); err != nil {
				return err
			}
		}
		r.CRL, err = r.Authority.RevocationList(r.Revoked, crlLife)
		return err
	})
	if err != nil {
		return err
	}
	d.Advanced()
	return nil
}

// revoke also drops the user's TOTP secret, which a lost device may have had too.
func (r *record) revoke(id string, stays bool) error {
	entry := r.Users[id]
	for _, certificate := range entry.certificates() {
		serial, err := pki.Serial(certificate)
		if err != nil {
			return err
		}
		r.Revoked = append(r.Revoked, pki.Revocation{Serial: serial, Time: time.Now().Add(-pki.Backdate).UTC()})
	}
	r.Users[id] = &userRecord{Revoked: true}
	if stays {
		r.Users[id] = &userRecord{Revoked: true, Number: entry.Number, MoreNumbers: entry.MoreNumbers, Rekeys: entry.Rekeys}
	}
	return nil
}
