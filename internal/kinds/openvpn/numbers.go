package openvpn

import (
	"maps"
	"slices"

	"airlift.example/airlift/internal/resource"
)

// numbers returns the places of the user's devices in the tunnel's range.
func (u *userRecord) numbers() []int {
	if u.Number == 0 {
		return nil
	}
	return append([]int{u.Number}, u.MoreNumbers...)
}

// enroll gives each user an entry and, while there are any, a number from first to last for each device. Numbers go
// round, so that a new user does not inherit the open flows of one who has just left.
func (r *record) enroll(users []*resource.Resource, first, last int) {
	listed := map[string]bool{}
	for _, user := range users {
		listed[user.Key()] = true
		if r.Users[user.Key()] == nil {
			r.Users[user.Key()] = &userRecord{}
		}
		u := r.Users[user.Key()]
		u.MoreNumbers = u.MoreNumbers[:min(len(u.MoreNumbers), user.Spec.(*UserSpec).Devices()-1)]
	}
	maps.DeleteFunc(r.Users, func(id string, u *userRecord) bool { return !listed[id] && u.Certificate == "" })

	taken := r.keepNumbersUpTo(last)
	hasRoom := func() bool { return len(taken) <= last-first }
	staying := slices.DeleteFunc(slices.Clone(users), (*resource.Resource).Deleting)
	for _, user := range staying {
		if u := r.Users[user.Key()]; u.Number == 0 && hasRoom() {
			u.Number = r.takeNumber(taken, first, last)
		}
	}
	for _, user := range staying {
		u := r.Users[user.Key()]
		for len(u.numbers()) < user.Spec.(*UserSpec).Devices() && hasRoom() {
			u.MoreNumbers = append(u.MoreNumbers, r.takeNumber(taken, first, last))
		}
	}
}

// keepNumbersUpTo takes back those that a smaller range no longer has, and returns the rest.
func (r *record) keepNumbersUpTo(last int) map[int]bool {
	taken := map[int]bool{}
	for _, u := range r.Users {
		if u.Number > last {
			u.Number = 0
			u.MoreNumbers = nil
		}
		u.MoreNumbers = slices.DeleteFunc(u.MoreNumbers, func(number int) bool { return number > last })
		for _, number := range u.numbers() {
			taken[number] = true
		}
	}
	return taken
}

// takeNumber needs one to be free.
func (r *record) takeNumber(taken map[int]bool, first, last int) int {
	for {
		r.LastNumber++
		if r.LastNumber < first || r.LastNumber > last {
			r.LastNumber = first
		}
		if !taken[r.LastNumber] {
			taken[r.LastNumber] = true
			return r.LastNumber
		}
	}
}
