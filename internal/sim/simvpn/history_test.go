package simvpn_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"airlift.example/airlift/internal/kinds/openvpn"
	"airlift.example/airlift/internal/sim"
	"airlift.example/airlift/internal/sim/simvpn"
)

const source = "198.51.100.7"

func (s site) sessions(query string) (list openvpn.SessionList) {
	s.Call(http.MethodGet, openvpn.SessionsPath+"?"+query, nil, &list)
	return list
}

func (s site) summaries(query string) (lines []string) {
	for _, each := range s.sessions(query).Sessions {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(each.User, " ", each.State, " ", each.Reason)))
	}
	return lines
}

func (s site) note(e simvpn.Entry) {
	s.On(s.status().Machine, func(m *sim.Machine) { s.vpn.Note(m, e) })
}

func (s site) logIn(name, id string) simvpn.Entry {
	e := simvpn.Entry{ID: id, User: s.Get(user(name)).Metadata.ID, Source: source, Began: time.Now().Unix()}
	s.note(e)
	return e
}

func (s site) logOut(e simvpn.Entry) {
	e.Ended = time.Now().Unix()
	e.Reason = "disconnected"
	s.note(e)
}

func (s site) awaitAnn(connected bool) (status openvpn.UserStatus) {
	s.Await(fmt.Sprint("connected to be ", connected), func() bool {
		s.Status(user("ann"), &status)
		return *status.Connected == connected
	})
	return status
}

func TestHistoryOutlivesTheUserAndTheServer(t *testing.T) {
	run(t, 1, func(s site) {
		s.create("ann", "bob")
		ann := s.logIn("ann", "1")
		assert.Equal(s, source, s.awaitAnn(true).Source)
		s.RequireIdle()
		s.logOut(ann)
		left := time.Now()
		assert.WithinDuration(s, left, s.awaitAnn(false).LastSeen, time.Second)
		s.logIn("bob", "2")
		s.deleteAll("ann", "bob")

		time.Sleep(time.Minute)
		assert.Empty(s, s.summaries("since=30s"))
		assert.Equal(s, []string{"bob ended the server left its host", "ann ended disconnected"}, s.summaries("server=gate"))
		assert.Len(s, s.summaries("user=ann"), 1)
	})
}

func TestSessionsEndWithTheirHost(t *testing.T) {
	run(t, 2, func(s site) {
		s.create("ann")
		s.logIn("ann", "1")
		s.awaitAnn(true)
		s.logOut(s.logIn("ann", "2"))
		s.replace()
		s.awaitAnn(false)
		assert.Equal(s, []string{"ann ended the server left its host", "ann ended disconnected"}, s.summaries(""))
		s.RequireIdle()
	})
}

func TestLongHistoryComesWholeInPages(t *testing.T) {
	const count = 6000
	run(t, 1, func(s site) {
		s.create("ann")
		id := s.Get(user("ann")).Metadata.ID
		now := time.Now().Unix()
		s.On("vm-1", func(m *sim.Machine) {
			var text strings.Builder
			for n := range count {
				fmt.Fprintf(&text, `{"id": "a-%d", "user": %q, "source": %q, "began": %d, "ended": %[4]d}`+"\n", n, id, source, now)
			}
			s.vpn.Append(m, text.String())
		})
		seen := map[string]bool{}
		for query := "limit=2500"; query != ""; {
			page := s.sessions(query)
			for _, each := range page.Sessions {
				require.False(s, seen[each.ID])
				seen[each.ID] = true
			}
			query = ""
			if page.Next != "" {
				query = "limit=2500&after=" + page.Next
			}
		}
		assert.Len(s, seen, count)
	})
}

func TestDamagedHistoryCostsOnlyItsOwnLines(t *testing.T) {
	run(t, 1, func(s site) {
		s.create("ann")
		s.On("vm-1", func(m *sim.Machine) {
			s.vpn.Append(m, `{"id": "a-1", "us`+"\n\x00\x00\n"+`{"id": "a-2", "began": 1e300}`+"\n")
			s.vpn.Append(m, strings.Repeat("x", 1<<20)+"\n")
		})
		s.logIn("ann", "3")
		s.note(simvpn.Entry{ID: "4", User: s.Get(gate()).Metadata.ID, Began: time.Now().Unix()})
		s.On("vm-1", func(m *sim.Machine) { s.vpn.Append(m, `{"id": "half`) })
		list := s.sessions("")
		require.Len(s, list.Sessions, 2)
		assert.Empty(s, list.Sessions[0].UserID, "it is no user of this server")
		assert.Equal(s, "ann", list.Sessions[1].User)
		s.RequireIdle()
	})
}

func TestConflictIsAWarningForADay(t *testing.T) {
	run(t, 1, func(s site) {
		s.create("ann")
		yesterday := time.Now().Add(2*time.Minute - 24*time.Hour).Unix()
		id := s.Get(user("ann")).Metadata.ID
		s.note(simvpn.Entry{ID: "1", User: id, Source: source, Began: yesterday, Ended: yesterday, Displaced: true})
		assert.Contains(s, s.AwaitCondition(user("ann"), openvpn.DeviceConflict).Message, source)
		assert.True(s, s.Get(user("ann")).Reconciled())
		time.Sleep(2*time.Minute + sim.Resync)
		assert.Empty(s, s.Get(user("ann")).Status.Conditions)
	})
}
