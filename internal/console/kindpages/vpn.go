package kindpages

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"airlift.example/airlift/internal/access"
	"airlift.example/airlift/internal/api"
	"airlift.example/airlift/internal/client"
	"airlift.example/airlift/internal/console"
	"airlift.example/airlift/internal/console/form"
	"airlift.example/airlift/internal/kinds/openvpn"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service/addon"
	"airlift.example/airlift/internal/store"
	"airlift.example/airlift/internal/view"
)

const (
	usersShown    = 50
	sessionsShown = 50
)

func vpnServers() console.KindPages {
	return console.KindPages{
		Kind: openvpn.ServerKind, Noun: "VPN server", Title: "VPN servers", Section: services,
		About: "A VPN server gets a free Machine in its subnet, and clients reach it at a floating IP.",
		Hints: vpnServerHints, Panels: usersOfServer,
		Actions: []console.Action{
			addonsAction(func(spec resource.Spec, addons []addon.Addon) { spec.(*openvpn.ServerSpec).Addons = addons }),
			{
				Name: api.VerbReplace, Title: "Move to another VM", Needs: access.Update,
				Run: console.Operation(api.VerbReplace),
				Explanation: "The present VM serves until the server works on the new one, and is then wiped. " +
					"All profiles stay good.",
			},
		},
	}
}

func vpnServerHints(v *console.Visit) (form.Hints, error) {
	daemon, err := v.API.Daemon(v.Context())
	return withServiceHints(daemon, form.Hints{
		"spec.vpcSubnetId":  {Required: true},
		"spec.floatingIpId": {Required: true},
		"spec.port":         {Advanced: true, Placeholder: "1194"},
		"spec.protocol": {
			Advanced: true, Choices: form.Choices(openvpn.UDP, openvpn.TCP), Placeholder: "The default (udp)",
		},
		"spec.tunnelCidr": {Advanced: true, Label: "Range of the clients' addresses", Placeholder: "10.213.0.0/20"},
		"spec.publicHostname": {
			Placeholder: "vpn.example.com", Help: "Profiles use it in place of the floating IP, and so outlast a new one.",
		},
		"spec.requireTotp": {Label: "Ask for a code from an authenticator app", Help: "Users enrol through their links."},
		"spec.mtu": {
			Advanced: true, Label: "MTU", Placeholder: "1360", Help: "The largest packet that the clients' paths carry.",
		},
		"spec.dnsServers": {Advanced: true, Label: "DNS servers"},
		"spec.certificateAuthorityId": {
			Advanced: true, Placeholder: "The server's own", Help: "It signs the certificate of the download links.",
		},
	}), err
}

func usersOfServer(v *console.Visit, r *resource.Resource) ([]console.Block, error) {
	block, err := v.Excerpt("Users", client.Query{Kind: openvpn.UserKind, RefersTo: r.Key(), Limit: usersShown})
	if len(block.Table.Rows) == 0 {
		block.Text = "There are none that you can see."
	}
	if v.May(access.Create, openvpn.UserKind) {
		add := v.NewURL(openvpn.UserKind, "spec.openVpnId", v.API.Spelling(v.Context(), r.Kind, r.Metadata.ID))
		block.Links = append(block.Links, console.Link{Text: "Add a user", URL: add})
	}
	if err != nil {
		return nil, err
	}
	sessions, err := sessionsBlock(v, url.Values{"server": {r.Key()}})
	return []console.Block{block, sessions}, err
}

func sessionsBlock(v *console.Visit, query url.Values) (console.Block, error) {
	query.Set("since", store.ActivityKept.String())
	query.Set("limit", strconv.Itoa(sessionsShown))
	var list openvpn.SessionList
	err := v.API.Call(v.Context(), http.MethodGet, openvpn.SessionsPath+"?"+query.Encode(), nil, &list)
	block := console.Block{Title: "Sessions"}
	notes := list.Problems
	switch {
	case len(list.Sessions) == 0:
		notes = append(notes, "There are none that you can see")
	case list.Next != "":
		notes = append(notes, fmt.Sprintf("These are the latest %d, in UTC. `airlift vpn sessions` lists all", sessionsShown))
	default:
		notes = append(notes, "Times are in UTC")
	}
	block.Text = strings.Join(notes, ". ") + "."
	if len(list.Sessions) > 0 {
		table := withoutColumn(withoutColumn(openvpn.SessionTable(list.Sessions, time.UTC), "SERVER"), "ADDRESS")
		if query.Has("user") {
			table = withoutColumn(table, "USER")
		}
		block.Table = console.Convert(table)
	}
	return block, err
}

func withoutColumn(table view.Table, heading string) view.Table {
	at := slices.Index(table.Headings, heading)
	table.Headings = slices.Delete(table.Headings, at, at+1)
	for i, row := range table.Rows {
		table.Rows[i] = slices.Delete(row, at, at+1)
	}
	return table
}

func vpnUsers() console.KindPages {
	return console.KindPages{
		Kind: openvpn.UserKind, Noun: "VPN user", Title: "VPN users", Section: services,
		About: "A VPN user has one profile, for one device unless you allow more.",
		Hints: fixed(form.Hints{
			"spec.openVpnId":          {Required: true},
			"spec.openVpnSettingsIds": {Label: "Access settings", Help: "They say what the user may reach."},
			"spec.maxDevices":         {Label: "Devices at once", Placeholder: "1"},
			"spec.expiresAt":          {Help: "A date such as 2027-03-01, or a time. Empty is never."},
		}),
		Panels: panelsOfUser,
		Actions: []console.Action{
			{
				Name: "profile", Title: "Download the profile", Needs: access.ReadSecrets, Prominent: true,
				Offered: hasProfile, Run: downloadProfile,
				Explanation: "The file holds the user's private key. The audit log records this.",
			},
			{
				Name: "link", Title: "Make a link", Needs: access.ReadSecrets, Prominent: true,
				Offered: hasProfile, Fields: linkFields, Run: makeLink,
				Explanation: "The VPN server itself serves a page with the profile at the link, to whoever has it.",
			},
			{
				Name: openvpn.VerbRekey, Title: "Replace the key", Needs: access.Update, Offered: hasProfile,
				Run: console.Operation(openvpn.VerbRekey),
				Explanation: "This is for a lost device. The user's profile is revoked for good, its sessions and links end, " +
					"and it needs a new link. Its settings and its history stay.",
			},
			switchAction("disable", "Disable", true, "The user's tunnel is cut. The profile works again once it is enabled."),
			switchAction("enable", "Enable", false, "The user's profile works again."),
		},
	}
}

func panelsOfUser(v *console.Visit, r *resource.Resource) ([]console.Block, error) {
	blocks, err := accessOfUser(v, r)
	if err != nil {
		return nil, err
	}
	sessions, err := sessionsBlock(v, url.Values{"server": {r.Spec.(*openvpn.UserSpec).OpenVpnID}, "user": {r.Key()}})
	return append(blocks, sessions), err
}

// accessOfUser shows the settings that the user has.
func accessOfUser(v *console.Visit, r *resource.Resource) ([]console.Block, error) {
	var settings []*resource.Resource
	for _, id := range r.Spec.(*openvpn.UserSpec).SettingsIDs {
		found, err := v.API.Get(v.Context(), v.API.Kinds.Named(openvpn.SettingsKind), id)
		if client.HasCode(err, api.CodeNotFound) {
			continue // the visitor may not read it
		}
		if err != nil {
			return nil, err
		}
		settings = append(settings, found)
	}
	if len(settings) == 0 {
		return nil, nil
	}
	return []console.Block{{Title: "Access", Table: v.TableOf(openvpn.SettingsKind, settings)}}, nil
}

func switchAction(name, title string, disabled bool, explanation string) console.Action {
	return console.Action{
		Name: name, Title: title, Needs: access.Update, Explanation: explanation,
		Offered: func(r *resource.Resource) bool {
			now := r.Spec.(*openvpn.UserSpec).Disabled
			return (now != nil && *now) != disabled
		},
		Edit: func(r *resource.Resource, _ url.Values) error {
			r.Spec.(*openvpn.UserSpec).Disabled = &disabled
			return nil
		},
	}
}

func hasProfile(r *resource.Resource) bool {
	return resource.StatusOf[openvpn.UserStatus](r) != nil && !r.Deleting()
}

func downloadProfile(v *console.Visit, r *resource.Resource, _ url.Values) (*console.Page, error) {
	r, err := v.WithSecrets(r)
	if err != nil {
		return nil, err
	}
	profile := resource.StatusOrZero[openvpn.UserStatus](r).Config
	if profile == "" {
		return nil, console.Invalid("the profile", "it is not there yet, or you may not read it")
	}
	return console.TextFile(r.Metadata.Name+".ovpn", profile), nil
}

func linkFields(*console.Visit, *resource.Resource) ([]form.Field, error) {
	hint := form.Hint{Label: "It works for", Control: form.Radios, Choices: []form.Choice{
		{Value: "15m", Label: "15 minutes"}, {Value: "24h", Label: "a day"}, {Value: "168h", Label: "a week"},
	}}
	return []form.Field{
		{Path: "ttl", Hint: hint, Values: []string{"15m"}},
		{Path: "once", Hint: form.Hint{Label: "End it at the first download", Control: form.Checkbox}},
	}, nil
}

func makeLink(v *console.Visit, r *resource.Resource, values url.Values) (*console.Page, error) {
	var link openvpn.Link
	err := v.Post(r, "link", openvpn.LinkRequest{TTL: values.Get("ttl"), Once: values.Get("once") != ""}, &link)
	return &console.Page{Blocks: []console.Block{
		{Title: "Link", Text: "It works until " + link.ExpiresAt.UTC().Format(time.DateTime) + " UTC.", Output: link.URL},
		{
			Title: "Without a browser",
			Text:  "A browser warns of a certificate from the VPN's own CA. This command checks the server's key.",
			Output: "curl --fail --insecure --pinnedpubkey '" + link.PublicKey + "' --output " + link.FileName +
				" '" + link.DownloadURL + "'",
		},
	}}, err
}

func vpnSettings() console.KindPages {
	address := form.Hint{Placeholder: "An address, a range or a domain"}
	protocol := form.Hint{Required: true, Choices: form.Choices(openvpn.TCP, openvpn.UDP, openvpn.ICMP)}
	ports := form.Hint{Placeholder: "443, 8000-8100", Help: "Empty is all."}
	return console.KindPages{
		Kind: openvpn.SettingsKind, Noun: "access setting", Title: "VPN access", Section: services,
		About: "An access setting says what the VPN users who have it may reach. A denial wins.",
		Hints: fixed(form.Hints{
			"spec.allowedIpV4Cidrs":           {Label: "Allowed IPv4 ranges", Placeholder: "10.20.0.0/16"},
			"spec.allowedIpV6Cidrs":           {Label: "Allowed IPv6 ranges", Advanced: true},
			"spec.deniedIpV4Cidrs":            {Label: "Denied IPv4 ranges"},
			"spec.deniedIpV6Cidrs":            {Label: "Denied IPv6 ranges", Advanced: true},
			"spec.allowedServices":            {Help: "Each opens one protocol, or some of its ports."},
			"spec.allowedServices[].address":  address,
			"spec.allowedServices[].protocol": protocol,
			"spec.allowedServices[].ports":    ports,
			"spec.deniedServices[].address":   address,
			"spec.deniedServices[].protocol":  protocol,
			"spec.deniedServices[].ports":     ports,
		}),
	}
}
