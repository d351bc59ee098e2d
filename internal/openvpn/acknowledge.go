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

// acknowledge tells the users and the settings, in their status, what the host was seen to enforce.
func (s *server) acknowledge(ctx context.Context, seen situation) error {
	if s.predecessor != nil {
		return nil // this host is not the one that the users reach yet
	}
	inForce := s.enforces() && s.serves() && !seen.unpublished && !seen.vpn.needsStart() && !seen.attach && (!seen.needsRun || seen.unfit)
	news := map[*resource.Resource]resource.Observed{}
	for _, user := range s.users {
		if status, known := s.statusOf(user, inForce); known && !reflect.DeepEqual(status, user.Status.Observed) {
			news[user] = status
		}
	}
	for _, settings := range s.settings {
		if inForce && appliedOn(settings, s.resource) != settings.Metadata.Generation {
			news[settings] = resource.Observed{AccessStatus: s.applied(settings)}
		}
	}
	if len(news) == 0 {
		return nil
	}
	return s.Store.Write(ctx, func(tx *store.Tx) error {
		for r, status := range news {
			r.Status.Observed = status
			if err := s.tell(tx, r); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *server) tell(tx *store.Tx, told *resource.Resource) error {
	current, err := tx.Get(told.Key())
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	// Settings may serve other servers too.
	if others := current.Status.AccessStatus; others != nil && told.Kind == resource.KindOpenVpnUserSettings {
		merged := maps.Clone(others.AppliedOn)
		maps.Copy(merged, told.Status.AppliedOn)
		told.Status.AppliedOn = merged
	}
	current.Status.Observed = told.Status.Observed
	tx.AfterCommit(func() { s.Wake(told.Kind, told.Key()) })
	return tx.SetStatus(current)
}

func (s *server) applied(r *resource.Resource) *resource.AccessStatus {
	return &resource.AccessStatus{AppliedOn: map[string]int64{s.resource.Key(): r.Metadata.Generation}}
}

func appliedOn(r, server *resource.Resource) int64 {
	if r.Status.AccessStatus == nil {
		return 0
	}
	return r.Status.AppliedOn[server.Key()]
}

// statusOf has nothing to tell until the user's access is seen to be as it should.
func (s *server) statusOf(user *resource.Resource, inForce bool) (status resource.Observed, known bool) {
	entry, access := s.record.Users[user.Key()], s.accessOf(user)
	status = resource.Observed{VpnUserStatus: &resource.VpnUserStatus{Access: access}, AccessStatus: s.applied(user)}
	shutOut := s.fault == nil && s.probe["installed"] != nil && !s.probe.says(clientsDir, user.Key())
	if access == resource.AccessRevoked {
		return status, entry.Certificate == "" && (!entry.Revoked || shutOut && s.probe.has(s.crl()))
	}
	if entry.Certificate == "" {
		return status, false
	}
	if status.Config = s.profile(entry); access != resource.AccessActive {
		return status, shutOut
	}
	g := s.grants[user.Key()]
	status.TunnelIPv4 = g.Addresses[0]
	for _, name := range s.probe["unresolved"] {
		if slices.Contains(g.AllowedNames, name) || slices.Contains(g.DeniedNames, name) {
			status.UnresolvedDomains = append(status.UnresolvedDomains, name)
		}
	}
	return status, inForce
}
