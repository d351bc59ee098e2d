package openvpn

import (
	"fmt"
	"strconv"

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
	}}
}

func settingsView() view.View {
	allowed := func(s *SettingsSpec) string {
		return view.List(s.AllowedIPv4CIDRs, s.AllowedIPv6CIDRs, s.AllowedDomains)
	}
	denied := func(s *SettingsSpec) string {
		return view.List(s.DeniedIPv4CIDRs, s.DeniedIPv6CIDRs, s.DeniedDomains)
	}
	return view.View{Columns: []view.Column{
		{Heading: "ALLOWED", Value: view.OfSpec(allowed)},
		{Heading: "DENIED", Value: view.OfSpec(denied)},
	}}
}
