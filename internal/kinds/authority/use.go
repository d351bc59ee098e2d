package authority

import (
	"cmp"
	"time"

	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

const referencePath = "spec.certificateAuthorityId"

// Server is the spec of a service that can have its certificates from a CertificateAuthority.
type Server interface {
	// ServedNames returns the domain names, addresses and ranges for which it may need one.
	ServedNames(*store.Tx, *resource.Resource) ([]string, error)
}

// References returns the reference of a spec's field certificateAuthorityId, if that is set.
func References(id *string) []resource.Reference {
	if id == nil || *id == "" {
		return nil
	}
	return []resource.Reference{resource.Ref(referencePath, Kind, id)}
}

// AdmitUse is a Server's admission rule for that field. It returns the field's value: in a PUT an absent one is kept,
// and an empty one is cleared.
func AdmitUse(c *admission.Change, id, old *string) (*string, error) {
	if !c.Whole {
		id = cmp.Or(id, old)
	}
	if id == nil || *id == "" {
		return nil, nil
	}
	use, err := Load(c.Tx, id)
	if err != nil {
		return nil, err
	}
	name := c.Rights.Name(use.resource)
	isNew := old == nil || resource.Key(*old) != resource.Key(*id)
	switch {
	case use.Issuer == nil:
		c.Add(referencePath, "%s has no certificate yet; have its status.csr signed, and apply the result", name)
		return id, nil
	case isNew && use.Issuer.Expired(time.Now()):
		c.Add(referencePath, "%s has expired", name)
		return id, nil
	}
	names, err := c.New.Spec.(Server).ServedNames(c.Tx, c.New)
	for _, served := range names {
		if reason := use.Issuer.Forbids(served); reason != nil {
			c.Add(referencePath, "%s cannot certify %s: %s", name, served, reason)
		}
	}
	return id, err
}

// Use is the CertificateAuthority of a service. It is zero for a service that has none.
type Use struct {
	Issuer   *pki.Issuer
	resource *resource.Resource
}

// Load reads the one that a spec's field names.
func Load(tx *store.Tx, id *string) (Use, error) {
	if id == nil || *id == "" {
		return Use{}, nil
	}
	r, err := tx.Get(*id)
	if err != nil || r.Spec.(*Spec).Certificate == "" {
		return Use{resource: r}, err
	}
	issuer, err := r.Spec.(*Spec).issuer()
	return Use{Issuer: issuer, resource: r}, err
}

// Warnings are for the status of a service that is reached at the addresses. Those of a new VM or a new floating IP
// may not have been known at admission.
func (u Use) Warnings(addresses ...string) []error {
	if u.Issuer == nil {
		return nil
	}
	var warnings []error
	if warning := expiryWarning(u.Issuer, "the CertificateAuthority", time.Now()); warning != nil {
		warnings = append(warnings, warning)
	}
	for _, address := range addresses {
		if reason := u.Issuer.Forbids(address); reason != nil {
			warning := condition.New(NotCertified, "the CertificateAuthority cannot certify %s: %s", address, reason.Error())
			warnings = append(warnings, warning.WithRemedy("give it a certificate that permits this address"))
		}
	}
	return warnings
}
