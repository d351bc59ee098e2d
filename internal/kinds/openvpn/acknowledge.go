package openvpn

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// conflictShown is long enough for an administrator to come across it.
const conflictShown = 24 * time.Hour

// RecordObservation implements service.Deployment. It tells the users and the settings, in their status, what the
// host was seen to enforce.
func (d *deployment) RecordObservation(ctx context.Context) error {
	if d.predecessor != nil {
		return nil // this host is not the one that the users reach yet
	}
	for _, record := range []func() error{d.recordAddress, d.recordProfileMark, d.recordPackages} {
		if err := record(); err != nil {
			return err
		}
	}
	// A long history must not hold up a revocation.
	if len(d.steps) == 0 || !d.steps[0].urgent {
		d.history().collectFrom(ctx, d.host, len(d.retired) == 0 && !d.host.Retired)
	}
	if err := d.Err(); err != nil {
		return err
	}
	return d.acknowledgeAll(ctx)
}

func (d *deployment) acknowledgeAll(ctx context.Context) error {
	seen := d.enforcement()
	news := map[*resource.Resource]UserStatus{}
	for _, user := range d.users {
		enforced, known := d.statusOf(user, seen)
		if !known {
			continue
		}
		if status, _ := d.completed(enforced, user); !reflect.DeepEqual(status, user.Status.Observed) {
			news[user] = enforced
		}
	}
	applied := slices.DeleteFunc(slices.Collect(maps.Values(d.settings)), func(r *resource.Resource) bool {
		lacking := d.hasOldKeeper() && policyOf([]*SettingsSpec{r.Spec.(*SettingsSpec)}).hasServices()
		return !seen.inForce || lacking || appliedOn(r, d.Resource) == r.Metadata.Generation
	})
	if len(news)+len(applied) == 0 {
		return nil
	}
	return d.Store.Write(ctx, func(tx *store.Tx) error {
		for user, enforced := range news {
			if err := d.acknowledge(tx, user, func(current *resource.Resource) { d.tellUser(current, enforced) }); err != nil {
				return err
			}
		}
		for _, r := range applied {
			if err := d.acknowledge(tx, r, func(current *resource.Resource) { d.tellSettings(current, r) }); err != nil {
				return err
			}
		}
		return nil
	})
}

// acknowledge edits the stored status, since others write to it too.
func (d *deployment) acknowledge(tx *store.Tx, r *resource.Resource, edit func(current *resource.Resource)) error {
	current, err := tx.Get(r.Key())
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	edit(current)
	tx.AfterCommit(func() {
		r.Status.Observed = current.Status.Observed
		d.Wake(r.Kind, r.Key())
	})
	return tx.SetStatus(current)
}

// tellSettings keeps what other servers have told them.
func (d *deployment) tellSettings(current, enforced *resource.Resource) {
	appliedOn := map[string]int64{}
	maps.Copy(appliedOn, resource.StatusOrZero[SettingsStatus](current).AppliedOn)
	maps.Copy(appliedOn, d.applied(enforced))
	current.Status.Observed = &SettingsStatus{AppliedOn: appliedOn}
}

func (d *deployment) tellUser(current *resource.Resource, enforced UserStatus) {
	status, warnings := d.completed(enforced, current)
	current.Status.Observed = status
	found := condition.Of(condition.Warning, warnings...)
	current.Status.Conditions = condition.Replace(current.Status.Conditions, condition.Warning, found, store.Now())
}

// completed adds what the history and the requests have put in the user's status, and the warnings.
func (d *deployment) completed(status UserStatus, user *resource.Resource) (*UserStatus, []error) {
	stored := resource.StatusOrZero[UserStatus](user)
	status.Rekeys = stored.Rekeys
	status.Presence = stored.Presence
	if status.Connected == nil && !d.hasOldKeeper() {
		status.Connected = new(false)
	}
	warnings := d.warningsOf(user, status)
	if len(warnings) > 0 {
		status.Warnings = condition.Texts(warnings)
	}
	return &status, warnings
}

func (d *deployment) warningsOf(user *resource.Resource, status UserStatus) (warnings []error) {
	granted, isActive := d.grants[user.Key()]
	if !isActive {
		return nil
	}
	devices := user.Spec.(*UserSpec).Devices()
	if c := status.LastConflict; c != nil && c.MaxDevices >= devices && d.now.Sub(c.Time) < conflictShown {
		warnings = append(warnings, condition.New(DeviceConflict,
			"the profile was in use on more devices than maxDevices (%d), so the one at %s was disconnected at %s",
			c.MaxDevices, c.Source, c.Time.Format(time.RFC3339)).
			WithRemedy("raise maxDevices or, if someone else has the profile, run `airlift vpn rekey`"))
	}
	if has := 1 + len(granted.MoreDevices); has < devices {
		warnings = append(warnings, condition.New(TunnelFull,
			"the server's tunnelCidr has addresses for only %d of its %d devices", has, devices).WithRemedy("widen it"))
	}
	if granted.routes > mostRoutes {
		warnings = append(warnings, condition.New(TooManyRoutes,
			"its settings make %d routes, and OpenVPN Connect takes only about 1,800", granted.routes).
			WithRemedy("allow wider ranges, and deny what is to stay closed in them"))
	}
	return warnings
}

// enforcement is what the host was seen to hold to.
type enforcement struct {
	// inForce says that an active user can connect now, and gets the access that was decided.
	inForce, crlIsPublished bool
	admitted                map[string]bool
}

func (d *deployment) enforcement() enforcement {
	seen := d.seen
	changePending := seen.unpublished || seen.vpn.needsStart() || seen.attach || seen.canRun()
	found := enforcement{
		inForce:        d.enforces() && d.serves() && !changePending,
		crlIsPublished: d.isPublished(d.crl()),
		admitted:       map[string]bool{},
	}
	for _, id := range d.host.Facts["admitted"] {
		found.admitted[id] = true
	}
	return found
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
func (d *deployment) statusOf(user *resource.Resource, seen enforcement) (status UserStatus, known bool) {
	entry := d.record.Get().Users[user.Key()]
	access := d.accessOf(user)
	status = UserStatus{Access: access, AppliedOn: d.applied(user), RekeysDone: entry.Rekeys}
	shutOut := d.isInstalled() && !seen.admitted[user.Key()]
	if access == AccessRevoked {
		return status, entry.Certificate == "" && (!entry.Revoked || shutOut && seen.crlIsPublished)
	}
	if entry.Certificate == "" || d.awaitsRekey(user) {
		return status, false
	}
	status.Config = d.profile(entry)
	if access != AccessActive {
		return status, shutOut && (entry.Rekeys == 0 || seen.crlIsPublished)
	}
	granted := d.grants[user.Key()]
	status.TunnelIPv4 = granted.Addresses[0]
	for _, name := range d.host.Facts["unresolved"] {
		if slices.Contains(granted.names, name) {
			status.UnresolvedDomains = append(status.UnresolvedDomains, name)
		}
	}
	lacksKeeper := d.hasOldKeeper() && (d.spec.requiresTOTP() || d.needsNewKeeper(user))
	return status, seen.inForce && !lacksKeeper
}
