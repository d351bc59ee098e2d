// Package authority has the kind CertificateAuthority: an intermediate of the site's own CA, which signs the
// certificates that services show to their clients.
package authority

import (
	"time"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/admission"
	"airlift.example/airlift/internal/metrics"
	"airlift.example/airlift/internal/pki"
	"airlift.example/airlift/internal/registry"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/server"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/store"
	"airlift.example/airlift/internal/view"
)

// Kind is the kind's name.
const Kind = "CertificateAuthority"

// Spec is an intermediate CA. Each field keeps its value if it is absent.
type Spec struct {
	resource.PlainSpec
	// Certificate is followed by its chain, in PEM.
	Certificate string `json:"certificate,omitempty"`
	// PrivateKey is made by the daemon if it is not given. No reply ever has it.
	PrivateKey string `json:"privateKey,omitempty"`
}

// Secrets implements resource.Spec.
func (s *Spec) Secrets() map[string]*string {
	return map[string]*string{"spec.privateKey": &s.PrivateKey}
}

func (s *Spec) issuer() (*pki.Issuer, error) {
	key, err := pki.ParseKey(s.PrivateKey)
	if err != nil {
		return nil, err
	}
	return pki.NewIssuer(s.Certificate, key)
}

// Status is what a CertificateAuthority adds to the status.
type Status struct {
	// CSR asks for a certificate of the key: the first one, or a renewal.
	CSR string `json:"csr"`
	// The rest is set once it has a certificate. ExpiresAt is that of the first in the chain to expire.
	Subject   string    `json:"subject,omitempty"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	// RootCert is the last certificate of the chain, which clients must trust.
	RootCert string `json:"rootCert,omitempty"`
}

// Authorities describes the kind.
func Authorities() registry.Descriptor {
	return registry.Descriptor{
		Group: "iam", Aliases: []string{"ca", "cas"},
		Kind: resource.Kind{
			Name: Kind, Segment: "certificate-authority", Array: "certificateAuthorities",
			NewSpec:   func() resource.Spec { return new(Spec) },
			NewStatus: func() any { return new(Status) },
		},
		View:          authorityView(),
		DeleteWarning: func(r *resource.Resource) string { return "this destroys the key of " + r.String() },
		Behaviour: func(runtime *registry.Runtime) registry.Behaviour {
			return registry.Behaviour{
				Rules:      admission.Rules{Admit: rules{runtime.Admission}.admit},
				API:        server.API{Redact: hideKey},
				Controller: controller{},
				Metrics:    reportMetrics,
			}
		},
	}
}

// hideKey holds even for a caller who may read secrets.
func hideKey(_ *store.Tx, _ access.Rights, r *resource.Resource) error {
	r.Spec.(*Spec).PrivateKey = ""
	return nil
}

func reportMetrics(r *resource.Resource, set metrics.Set) {
	if expiry := resource.StatusOrZero[Status](r).ExpiresAt; !expiry.IsZero() {
		service.ReportExpiry(set, "ca", expiry)
	}
}

func authorityView() view.View {
	expiry := func(s Status) string {
		if s.ExpiresAt.IsZero() {
			return ""
		}
		return s.ExpiresAt.Format(time.DateOnly)
	}
	return view.View{
		Columns: []view.Column{
			{Heading: "SUBJECT", Value: view.OfStatus(func(s Status) string { return s.Subject })},
			{Heading: "EXPIRES", Value: view.OfStatus(expiry)},
		},
		Sections: func(r *resource.Resource) []view.Section {
			status := resource.StatusOrZero[Status](r)
			if status.RootCert == "" {
				return []view.Section{{Title: "Certificate request, to be signed as a CA", Output: status.CSR}}
			}
			return []view.Section{
				{Title: "Root certificate, for clients to trust", Output: status.RootCert},
				{Title: "Certificate request, for a renewal", Output: status.CSR},
			}
		},
	}
}
