package authority

import (
	"cmp"
	"errors"
	"time"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/resource"
)

type rules struct{ admission *admission.Service }

func (r rules) admit(c *admission.Change) error {
	spec := c.New.Spec.(*Spec)
	old := &Spec{}
	var status Status
	if c.Old != nil {
		old = c.Old.Spec.(*Spec)
		status = resource.StatusOrZero[Status](c.Old)
	}
	// The manifest that has asked for a CSR may be applied again after the certificate has come.
	spec.Certificate = cmp.Or(spec.Certificate, old.Certificate)
	if c.Old != nil && *spec == *old {
		return nil
	}
	if spec.PrivateKey == "" && spec.Certificate != "" {
		c.Add("spec.privateKey", "is required with a certificate; give neither to have a key and a CSR made")
		return nil
	}
	if spec.PrivateKey == "" {
		key, err := pki.NewKey()
		if err != nil {
			return err
		}
		spec.PrivateKey = key
	}
	key, problem := pki.ParseKey(spec.PrivateKey)
	if problem != nil {
		c.Add("spec.privateKey", "%s", problem)
		return nil //nolint:nilerr // it is a problem of the request, and no failure to admit it
	}
	if spec.PrivateKey != old.PrivateKey {
		request, err := pki.AuthorityRequest(c.New.Metadata.Name, key)
		if err != nil {
			return err
		}
		status.CSR = request
	}
	c.New.Status.Observed = &status
	if spec.Certificate == "" {
		return nil
	}
	issuer := checkCertificate(c, spec, spec.PrivateKey == old.PrivateKey)
	if issuer == nil {
		return nil
	}
	status.Subject = issuer.Subject()
	status.RootCert = issuer.Anchors().Root
	_, status.ExpiresAt = issuer.Validity()
	return r.renewServers(c, issuer)
}

// checkCertificate returns nil if it has found a problem.
func checkCertificate(c *admission.Change, spec *Spec, keepsKey bool) *pki.Issuer {
	issuer, err := spec.issuer()
	if err == nil {
		err = issuer.Check(time.Now())
	}
	switch {
	case err == nil:
		return issuer
	case errors.Is(err, pki.ErrWrongKey) && keepsKey:
		c.Add("spec.certificate", "is not for the stored key; have status.csr signed, or give its own key as privateKey")
	case errors.Is(err, pki.ErrWrongKey):
		c.Add("spec.privateKey", "%s", err)
	default:
		c.Add("spec.certificate", "%s", err)
	}
	return nil
}

// renewServers refuses a certificate that could not serve those who use the CA, and otherwise has them take it up.
func (r rules) renewServers(c *admission.Change, issuer *pki.Issuer) error {
	referrers, err := c.Tx.Referrers(c.New.Key())
	if err != nil {
		return err
	}
	for _, referrer := range referrers {
		server, certified := referrer.Spec.(Server)
		if !certified || referrer.Deleting() {
			continue
		}
		names, err := server.ServedNames(c.Tx, referrer)
		if err != nil {
			return err
		}
		for _, name := range names {
			if reason := issuer.Forbids(name); reason != nil {
				c.Add("spec.certificate", "cannot serve %s: %s", c.Rights.Name(referrer), reason)
				break
			}
		}
		if len(c.Problems) > 0 {
			continue
		}
		if err := r.admission.NewGeneration(c.Tx, referrer); err != nil {
			return err
		}
	}
	return nil
}
