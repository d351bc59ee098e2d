package machine

import (
	"fmt"
	"time"

	"golang.org/x/crypto/ssh"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/view"
)

func keyView() view.View {
	fingerprint := view.OfStatus(func(s KeyStatus) string { return fingerprintCell(s.PublicKey) })
	return view.View{
		Columns: []view.Column{{Heading: "FINGERPRINT", Value: fingerprint}},
		Details: func(r *resource.Resource) []view.Field {
			status := resource.StatusOrZero[KeyStatus](r)
			fields := []view.Field{{Name: "public key", Value: status.PublicKey}}
			if expiry := status.CertificateExpiresAt; !expiry.IsZero() {
				fields = append(fields, view.Field{Name: "certificate expires", Value: expiry.Format(time.RFC3339)})
			}
			return fields
		},
		Warnings: func(r *resource.Resource) []string {
			if warning := r.Spec.(*KeySpec).certificateWarning("its certificate", time.Now()); warning != "" {
				return []string{warning}
			}
			return nil
		},
	}
}

func machineView() view.View {
	hostKey := view.OfStatus(func(s Status) string { return fingerprintCell(s.HostKey) })
	return view.View{
		Columns: []view.Column{
			{Heading: "ADDRESS", Value: view.OfSpec(func(s *Spec) string { return s.PrivateIPv4 })},
			{Heading: "CLAIMED FOR", Value: view.OfStatus(func(s Status) string { return s.ClaimedFor })},
			{Heading: "FIT FOR", Value: fitForCell},
			{Heading: "SSH", Value: view.OfSpec(loginCell), Wide: true},
			{Heading: "OS", Value: view.OfStatus(func(s Status) string { return s.OS }), Wide: true},
			{Heading: "ARCHITECTURE", Value: view.OfStatus(func(s Status) string { return s.Architecture }), Wide: true},
			{Heading: "HOST KEY", Value: hostKey, Wide: true},
		},
		Warnings: shownWarnings,
	}
}

func loginCell(spec *Spec) string {
	route := spec.Route()
	own := route[len(route)-1]
	return own.User + "@" + own.Address
}

// fitForCell is empty for a Machine that is in use, or whose host has not been examined.
func fitForCell(r *resource.Resource) string {
	status := resource.StatusOrZero[Status](r)
	examined := len(status.Fitness) > 0 && r.Status.State == resource.Reconciled
	if !examined || status.ClaimedBy != "" {
		return ""
	}
	var kinds []string
	for _, verdict := range status.Fitness {
		if verdict.Problem == "" {
			kinds = append(kinds, verdict.Kind)
		}
	}
	if len(kinds) == 0 {
		return "nothing"
	}
	return view.List(kinds)
}

func shownWarnings(r *resource.Resource) []string {
	status := resource.StatusOrZero[Status](r)
	var warnings []string
	for _, verdict := range status.Fitness {
		if verdict.Problem != "" && status.ClaimedBy == "" {
			warnings = append(warnings, fmt.Sprintf("not fit for %s: %s", verdict.Kind, verdict.Problem))
		}
	}
	return append(warnings, status.HostWarnings...)
}

func fingerprintCell(publicKey string) string {
	key, isAuthority, err := ParseHostTrust(publicKey)
	if err != nil {
		return ""
	}
	if isAuthority {
		return "CA " + ssh.FingerprintSHA256(key)
	}
	return ssh.FingerprintSHA256(key)
}
