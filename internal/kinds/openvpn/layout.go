package openvpn

import (
	"embed"
	"sync"

	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/roles"
)

//go:embed scripts
var scriptFiles embed.FS

// role returns the names and paths that the role uses on a host.
var role = sync.OnceValue(func() roles.Variables { return roles.Vars("openvpn") })

func vpnUnit() string   { return role().Text("openvpn_unit") }
func linksUnit() string { return role().Text("openvpn_links_unit") }

func scripts() hosts.Scripts {
	return hosts.Scripts{Owner: "openvpn", Files: scriptFiles, Settings: role()}
}

func probeScript() hosts.Script { return scripts().Script("probe", nil) }
