package openvpn

import (
	"fmt"
	"slices"
	"time"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// These are preview.Warners. They tell when a change ends sessions or outdates profiles.

const (
	reconnects       = "clients reconnect by themselves"
	endsConnections  = "open connections that are no longer allowed end"
	needsNewProfiles = "this outdates every profile, so each user needs a new one"
)

func warnOfServerChange(tx *store.Tx, old, next *resource.Resource) (warnings []string, err error) {
	users, err := tx.Referrers(old.Key())
	if err != nil || len(users) == 0 || next == nil {
		return nil, err
	}
	was := old.Spec.(*ServerSpec)
	will := next.Spec.(*ServerSpec)
	movesEntry := resource.Key(was.FloatingIPID) != resource.Key(will.FloatingIPID)
	movesPort := was.Port != will.Port || was.Protocol != will.Protocol
	beginsCodes := will.requiresTOTP() && !was.requiresTOTP()
	sessions := fmt.Sprintf("all sessions (%s connected now)", connectedAmong(users))
	isOutdated := slices.ContainsFunc(old.Status.Conditions, func(c condition.Condition) bool {
		return c.Reason == condition.OutdatedContent
	})

	var ending string
	switch {
	case movesEntry, movesPort, beginsCodes, was.TunnelCIDR != will.TunnelCIDR,
		largestInnerPacket(was) != largestInnerPacket(will):
		ending = "this ends " + sessions
	case isOutdated:
		ending = "the host gets the daemon's newer content with this, which may end " + sessions
	case !slices.Equal(was.DNSServers, will.DNSServers):
		ending = "this ends the sessions of the users whose DNS servers change"
	}
	var outdating string
	switch {
	case beginsCodes:
		outdating = "this outdates every profile, so each user needs a new link, with which to enrol for codes"
	case movesPort, movesEntry && was.hostname() == "":
		outdating = needsNewProfiles
	case was.hostname() != will.hostname():
		outdating = "this changes every profile; the present ones work for as long as their address leads to the server"
	case movesEntry:
		outdating = fmt.Sprintf("the profiles stay good once %s leads to the new address", will.hostname())
	case was.requiresTOTP() && !will.requiresTOTP():
		outdating = "the present profiles go on asking for a code, and any answer will do"
	}
	if ending != "" && outdating == "" {
		ending += "; " + reconnects
	}
	return slices.DeleteFunc([]string{ending, outdating}, func(text string) bool { return text == "" }), nil
}

func warnOfUserChange(tx *store.Tx, old, next *resource.Resource) ([]string, error) {
	was := old.Spec.(*UserSpec)
	if next == nil {
		return []string{"this ends the user's sessions, and revokes its profile for good"}, nil
	}
	will := next.Spec.(*UserSpec)
	switch {
	case !mayConnect(was):
		return nil, nil
	case !mayConnect(will):
		return []string{"this ends the user's sessions"}, nil
	}
	before, err := readPolicy(tx, was.SettingsIDs)
	if err != nil {
		return nil, err
	}
	after, err := readPolicy(tx, will.SettingsIDs)
	if err != nil {
		return nil, err
	}
	warnings := policyWarnings(before, after, "the user's sessions")
	if will.Devices() < was.Devices() {
		warnings = append(warnings, "this may end the sessions of some of the user's devices")
	}
	return warnings, nil
}

func warnOfSettingsChange(tx *store.Tx, old, next *resource.Resource) ([]string, error) {
	users, err := tx.Referrers(old.Key())
	if err != nil || len(users) == 0 || next == nil {
		return nil, err
	}
	before := policyOf([]*SettingsSpec{old.Spec.(*SettingsSpec)})
	after := policyOf([]*SettingsSpec{next.Spec.(*SettingsSpec)})
	return policyWarnings(before, after, fmt.Sprintf("its users' sessions (%s connected now)", connectedAmong(users))), nil
}

func policyWarnings(before, after policy, sessions string) []string {
	oldRanges, oldNames := before.routed()
	newRanges, newNames := after.routed()
	if !slices.Equal(joined(oldRanges), joined(newRanges)) || !slices.Equal(oldNames, newNames) {
		return []string{"this changes routes, and so ends " + sessions + "; " + reconnects}
	}
	narrows := lacksAny(before.denials(), after.denials()) || lacksAny(after.permissions(), before.permissions())
	if narrows {
		return []string{endsConnections}
	}
	return nil
}

func (p policy) denials() []string {
	return slices.Concat(rangeTexts(p.denied), foldNames(p.deniedNames), serviceTexts(p.deniedServices))
}

func (p policy) permissions() []string {
	return slices.Concat(rangeTexts(p.allowed), foldNames(p.allowedNames), serviceTexts(p.allowedServices))
}

func lacksAny(texts, wanted []string) bool {
	has := map[string]bool{}
	for _, text := range texts {
		has[text] = true
	}
	return slices.ContainsFunc(wanted, func(text string) bool { return !has[text] })
}

func mayConnect(spec *UserSpec) bool {
	return !spec.isDisabled() && (spec.Expiry().IsZero() || spec.Expiry().After(time.Now()))
}

func readPolicy(tx *store.Tx, settingsIDs []string) (policy, error) {
	var settings []*SettingsSpec
	for _, id := range settingsIDs {
		r, err := tx.Get(id)
		if err != nil {
			return policy{}, err
		}
		settings = append(settings, r.Spec.(*SettingsSpec))
	}
	return policyOf(settings), nil
}

func connectedAmong(all []*resource.Resource) string {
	count := 0
	for _, user := range all {
		if connected := resource.StatusOrZero[UserStatus](user).Connected; connected != nil && *connected {
			count++
		}
	}
	return users(count)
}
