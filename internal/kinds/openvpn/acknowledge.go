package openvpn

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// RecordObservation implements service.Deployment. It tells the users and the settings, in their status, what the
// host was seen to enforce.
func (d *deployment) RecordObservation(ctx context.Context) error {
	if d.predecessor != nil {
		return nil // this host is not the one that the users reach yet
	}
	if err := d.recordAddress(); err != nil {
		return err
	}
	inForce := d.accessInForce()
	news := map[*resource.Resource]any{}
	for _, user := range d.users {
		status, known := d.statusOf(user, inForce)
		if known && !reflect.DeepEqual(status, user.Status.Observed) {
			news[user] = status
		}
	}
	for _, settings := range d.settings {
		if inForce && appliedOn(settings, d.Resource) != settings.Metadata.Generation {
			news[settings] = &SettingsStatus{AppliedOn: d.applied(settings)}
		}
	}
	if len(news) == 0 {
		return nil
	}
	return d.Store.Write(ctx, func(tx *store.Tx) error {
		for r, status := range news {
			if err := d.acknowledge(tx, r, status); err != nil {
				return err
			}
		}
		return nil
	})
}

// accessInForce says that an active user can connect now, and gets the access that was decided.
func (d *deployment) accessInForce() bool {
	seen := d.seen
	changePending := seen.unpublished || seen.vpn.needsStart() || seen.attach || seen.canRun()
	return d.enforces() && d.serves() && !changePending
}

func (d *deployment) acknowledge(tx *store.Tx, r *resource.Resource, status any) error {
	current, err := tx.Get(r.Key())
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	// Settings may serve other servers too.
	if others := resource.StatusOrZero[SettingsStatus](current).AppliedOn; others != nil {
		merged := maps.Clone(others)
		maps.Copy(merged, status.(*SettingsStatus).AppliedOn)
		status = &SettingsStatus{AppliedOn: merged}
	}
	current.Status.Observed = status
	tx.AfterCommit(func() {
		r.Status.Observed = status
		d.Wake(r.Kind, r.Key())
	})
	return tx.SetStatus(current)
}

func (s *server) applied(r *resource.Resource) map[string]int64 {
	return map[string]int64{s.Resource.Key(): r.Metadata.Generation}
}

func appliedOn(r, server *resource.Resource) int64 {
	if r.Kind == SettingsKind {
		return resource.StatusOrZero[SettingsStatus](r).AppliedOn[server.Key()]
	}
	return resource.StatusOrZero[UserStatus](r).AppliedOn[server.Key()]
}

// statusOf has nothing to tell until the user's access is seen to be as it should.
func (d *deployment) statusOf(user *resource.Resource, inForce bool) (status *UserStatus, known bool) {
	entry := d.record.Get().Users[user.Key()]
	access := d.accessOf(user)
	status = &UserStatus{Access: access, AppliedOn: d.applied(user)}
	shutOut := d.isInstalled() && !d.host.Facts.Says("admitted", user.Key())
	if access == AccessRevoked {
		revocationInForce := shutOut && d.isPublished(d.crl())
		return status, entry.Certificate == "" && (!entry.Revoked || revocationInForce)
	}
	if entry.Certificate == "" {
		return status, false
	}
	status.Config = d.profile(entry)
	if access != AccessActive {
		return status, shutOut
	}
	granted := d.grants[user.Key()]
	status.TunnelIPv4 = granted.Addresses[0]
	for _, name := range d.host.Facts["unresolved"] {
		if slices.Contains(granted.AllowedNames, name) || slices.Contains(granted.DeniedNames, name) {
			status.UnresolvedDomains = append(status.UnresolvedDomains, name)
		}
	}
	return status, inForce
}
