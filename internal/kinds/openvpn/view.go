package openvpn

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
	"airlift.example/airlift/internal/view"
)

func serverView() view.View {
	port := func(s *ServerSpec) string { return fmt.Sprintf("%d/%s", s.Port, s.Protocol) }
	connected := func(s ServerStatus) string { return strconv.Itoa(s.ConnectedUsers) }
	unresolved := func(s ServerStatus) string { return view.List(s.UnresolvedDomains) }
	v := service.DefaultView()
	v.Columns = []view.Column{
		{Heading: "ADDRESS", Value: view.OfStatus(func(s ServerStatus) string { return s.PublicIPv4 })},
		{Heading: "PORT", Value: view.OfSpec(port)},
		{Heading: "CONNECTED", Value: view.OfStatus(connected)},
		service.AddonsColumn(),
		{Heading: "MACHINE", Value: view.OfStatus(func(s ServerStatus) string { return s.Machine }), Wide: true},
		{Heading: "TUNNEL", Value: view.OfSpec(func(s *ServerSpec) string { return s.TunnelCIDR }), Wide: true},
		{Heading: "UNRESOLVED", Value: view.OfStatus(unresolved)},
	}
	// A column names its one host.
	v.Sections = nil
	return v
}

func userView() view.View {
	unresolved := func(s UserStatus) string { return view.List(s.UnresolvedDomains) }
	return view.View{Columns: []view.Column{
		{Heading: "ACCESS", Value: view.OfStatus(func(s UserStatus) string { return s.Access })},
		{Heading: "ADDRESS", Value: view.OfStatus(func(s UserStatus) string { return s.TunnelIPv4 })},
		{Heading: "EXPIRES", Value: view.OfSpec(func(s *UserSpec) string { return view.Optional(s.ExpiresAt) })},
		{Heading: "UNRESOLVED", Value: view.OfStatus(unresolved)},
		{Heading: "SEEN", Value: view.OfStatus(lastSeen), Ages: true},
		{Heading: "SOURCE", Value: view.OfStatus(func(s UserStatus) string { return s.Source })},
	}, Warnings: func(r *resource.Resource) []string { return resource.StatusOrZero[UserStatus](r).Warnings }}
}

func lastSeen(s UserStatus) string {
	switch {
	case s.Connected == nil:
		return ""
	case *s.Connected:
		return "connected"
	case s.LastSeen.IsZero():
		return "never"
	}
	return view.Age(s.LastSeen) + " ago"
}

// SessionTable shows sessions and refused logins, with times in the location.
func SessionTable(sessions []Session, location *time.Location) view.Table {
	table := view.Table{
		Headings: []string{"USER", "SERVER", "SOURCE", "ADDRESS", "BEGAN", "ENDED", "RECEIVED", "SENT", "RESULT"},
	}
	format := func(at time.Time) string {
		if at.IsZero() {
			return ""
		}
		return at.In(location).Format(time.DateTime)
	}
	for _, s := range sessions {
		received := view.Size(s.BytesReceived)
		sent := view.Size(s.BytesSent)
		result := cmp.Or(s.Reason, s.State)
		if s.State == SessionRefused {
			received = ""
			sent = ""
			result = refusalText(s)
		}
		table.Rows = append(table.Rows, []string{
			cmp.Or(s.User, s.UserID), cmp.Or(s.Server, s.ServerID), s.Source, s.TunnelIPv4,
			format(s.Began), format(s.Ended), received, sent, result,
		})
	}
	return table
}

func refusalText(s Session) string {
	if s.Attempts > 1 {
		return fmt.Sprintf("refused %d times: %s", s.Attempts, s.Reason)
	}
	return "refused: " + s.Reason
}

func settingsView() view.View {
	allowed := func(s *SettingsSpec) string {
		return view.List(s.AllowedIPv4CIDRs, s.AllowedIPv6CIDRs, s.AllowedDomains, serviceTexts(s.AllowedServices))
	}
	denied := func(s *SettingsSpec) string {
		return view.List(s.DeniedIPv4CIDRs, s.DeniedIPv6CIDRs, s.DeniedDomains, serviceTexts(s.DeniedServices))
	}
	return view.View{Columns: []view.Column{
		{Heading: "ALLOWED", Value: view.OfSpec(allowed)},
		{Heading: "DENIED", Value: view.OfSpec(denied)},
	}}
}
