package authority

import (
	"context"
	"time"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/reconcile"
)

// The reasons of a CertificateAuthority's conditions, and of the services that use one.
const (
	AwaitsCertificate condition.Reason = "AwaitsCertificate"
	RootMissing       condition.Reason = "RootMissing"
	IssuerExpiring    condition.Reason = "IssuerExpiring"
	IssuerExpired     condition.Reason = "IssuerExpired"
	NotCertified      condition.Reason = "NotCertified"
)

const (
	// notice leaves time for a root that is kept offline. A short-lived CA gets the last third of its life instead.
	notice      = 90 * 24 * time.Hour
	renewRemedy = "have its status.csr signed again, and apply the new certificate"
)

// controller only keeps the conditions up with the clock.
type controller struct{}

// Reconcile implements reconcile.Controller.
func (controller) Reconcile(_ context.Context, pass *reconcile.Pass) error {
	observation := reconcile.Observation{Status: pass.Resource.Status.Observed}
	spec := pass.Resource.Spec.(*Spec)
	if spec.Certificate == "" {
		waiting := condition.New(AwaitsCertificate, "it has no certificate yet").
			WithRemedy("have status.csr signed as a CA, and apply the result and its chain as spec.certificate")
		observation.Warnings = []error{waiting}
		pass.Publish(observation)
		return nil
	}
	issuer, err := spec.issuer()
	if err != nil {
		return err
	}
	if parent := issuer.MissingParent(); parent != "" {
		incomplete := condition.New(RootMissing, "the chain lacks %q, so it could not be checked up to a root", parent).
			WithRemedy("add the missing certificates to spec.certificate")
		observation.Warnings = append(observation.Warnings, incomplete)
	}
	now := time.Now()
	if issuer.Expired(now) {
		pass.Publish(observation)
		_, until := issuer.Validity()
		return condition.New(IssuerExpired, "it is valid only until %s", until.Format(time.RFC3339)).
			WithRemedy(renewRemedy).NeedsOperator()
	}
	if warning := expiryWarning(issuer, "it", now); warning != nil {
		observation.Warnings = append(observation.Warnings, warning)
	}
	pass.Publish(observation)
	return nil
}

// Delete implements reconcile.Controller.
func (controller) Delete(context.Context, *reconcile.Pass) error { return nil }

func expiryWarning(issuer *pki.Issuer, subject string, now time.Time) error {
	from, until := issuer.Validity()
	switch {
	case issuer.Expired(now):
		const message = "%s is valid only until %s, so the certificates are from the resource's own CA, in status.caCert"
		return condition.New(IssuerExpired, message, subject, until.Format(time.RFC3339)).WithRemedy(renewRemedy)
	case until.Sub(now) < min(notice, until.Sub(from)/3):
		return condition.New(IssuerExpiring, "%s expires on %s", subject, until.Format(time.DateOnly)).
			WithRemedy(renewRemedy)
	}
	return nil
}
