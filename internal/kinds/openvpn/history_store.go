package openvpn

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/store"
)

// put stores the entries, and brings their users' presence into line.
func (h history) put(tx *store.Tx, entries []entry) error {
	byUser := map[string][]entry{}
	for _, e := range entries {
		byUser[e.User] = append(byUser[e.User], e)
	}
	for _, id := range slices.Sorted(maps.Keys(byUser)) {
		if err := h.putOfUser(tx, id, byUser[id]); err != nil {
			return err
		}
	}
	return nil
}

func (h history) putOfUser(tx *store.Tx, id string, entries []entry) error {
	user, err := tx.Get(id)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	// A host cannot add to the history of what is not its server's.
	if user != nil && !isUserOf(user, h.serverID) {
		user = nil
		id = ""
	}
	for _, e := range entries {
		detail, err := json.Marshal(e)
		if err != nil {
			return err
		}
		err = tx.PutActivity(store.Activity{
			ID: e.ID, Resource: store.Party{ID: h.serverID}, Subject: store.Party{ID: id},
			Ended: unixTime(e.Ended), Detail: string(detail),
		})
		if err != nil {
			return err
		}
	}
	sessions := slices.DeleteFunc(entries, func(e entry) bool { return e.Attempts > 0 })
	if user == nil || resource.StatusOf[UserStatus](user) == nil || len(sessions) == 0 {
		return nil
	}
	return h.notePresence(tx, user, sessions)
}

func isUserOf(r *resource.Resource, serverID string) bool {
	spec, isUser := r.Spec.(*UserSpec)
	return isUser && resource.Key(spec.OpenVpnID) == serverID
}

func (h history) notePresence(tx *store.Tx, user *resource.Resource, sessions []entry) error {
	presence := &resource.StatusOf[UserStatus](user).Presence
	for _, e := range sessions {
		presence.LastSeen = unixTime(max(e.Began, e.Ended)).Truncate(time.Second)
		presence.Source = e.Source
		if e.Displaced {
			presence.LastConflict = &Conflict{presence.LastSeen, e.Source, user.Spec.(*UserSpec).Devices()}
		}
	}
	query := store.ActivityQuery{ResourceID: h.serverID, SubjectID: user.Key(), Ongoing: true, Limit: mostDevices}
	open, err := tx.Activities(query)
	if err != nil {
		return err
	}
	presence.Connected = new(len(open) > 0)
	var latest float64
	for _, a := range open {
		if e := entryOf(a); e.Began > latest {
			latest = e.Began
			presence.Source = e.Source
		}
	}
	if h.told != nil {
		tx.AfterCommit(func() { h.told(user) })
	}
	return tx.SetStatus(user)
}
