package openvpn

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"airlift.example/airlift/internal/pki"
)

// sign has easy-rsa do one batch of the work, and stores all of its results before any of them is used.
func (d *deployment) sign(ctx context.Context, work pkiWork) error {
	work.issue = work.issue[:min(len(work.issue), batchSize)]
	work.revoke = work.revoke[:min(len(work.revoke), batchSize)]
	work.crl = work.crl || len(work.revoke) > 0
	run, err := d.signingFor(work)
	if err != nil {
		return err
	}
	script, err := run.script()
	if err != nil {
		return err
	}
	output, err := d.host.Exec(ctx, script)
	if err != nil {
		return err
	}
	results, err := unpack(output)
	if err != nil {
		return err
	}
	if err := d.record.Update(func(r *record) error { return d.keepResults(r, work, run.keys, results) }); err != nil {
		return err
	}
	d.Advanced()
	return nil
}

func (s *server) signingFor(work pkiWork) (*signing, error) {
	r := s.record.Get()
	run := newSigning(r, s.now)
	if work.server {
		if err := run.issue(serverName, "server", serverDays); err != nil {
			return nil, err
		}
	}
	if work.links {
		if err := run.issue(linksName, "server", serverDays, "--subject-alt-name=IP:"+s.publicAddress); err != nil {
			return nil, err
		}
	}
	for _, id := range work.issue {
		if err := run.issue(id, "client", userDays); err != nil {
			return nil, err
		}
	}
	for _, id := range work.revoke {
		for _, certificate := range r.Users[id].certificates() {
			run.revoke(certificate)
		}
	}
	if work.crl {
		run.renewCRL()
	}
	return run, nil
}

func (s *server) keepResults(r *record, work pkiWork, keys, results map[string]string) error {
	r.Index = results["index.txt"]
	for name, key := range keys {
		// The PEM comes after a description for people.
		text := results["issued/"+name+".crt"]
		pair := pki.Pair{Certificate: text[max(0, strings.Index(text, "-----BEGIN")):], Key: key}
		if pki.Due(pair.Certificate, s.now) {
			return fmt.Errorf("easy-rsa gave no usable certificate for %s; check the host's clock", name)
		}
		switch name {
		case serverName:
			r.Server = pair
		case linksName:
			r.Links = pair
			r.LinksAddress = s.publicAddress
		default:
			user := r.Users[name]
			*user = userRecord{Pair: pair, Former: user.certificates(), Number: user.Number}
		}
	}
	if work.crl {
		if pki.Due(results["crl.pem"], s.now) {
			return errors.New("easy-rsa gave no usable CRL; check the host's clock")
		}
		r.CRL = results["crl.pem"]
	}
	for _, id := range work.revoke {
		r.Users[id] = &userRecord{Revoked: true}
	}
	return nil
}
