package etcd

import (
	"embed"
	"maps"
	"sync"

	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/roles"
)

//go:embed scripts
var scriptFiles embed.FS

// role returns the ports, names and paths that the role uses on a host.
var role = sync.OnceValue(func() roles.Variables { return roles.Vars("etcd") })

func clientPort() int        { return role().Int("etcd_client_port") }
func peerPort() int          { return role().Int("etcd_peer_port") }
func metricsPort() int       { return role().Int("etcd_metrics_port") }
func unit() string           { return role().Text("etcd_unit") }
func defaultDataDir() string { return role().Text("etcd_default_data_dir") }

// httpPort serves what needs no login, so it is not the client port where other networks reach that.
func (c *cluster) httpPort() int {
	takesOutsidePasswords := c.usesPassword() && len(c.spec.AllowedClientCIDRs) > 0
	if c.spec.CreatePublicIPv4 || takesOutsidePasswords {
		return role().Int("etcd_split_http_port")
	}
	return clientPort()
}

// Scripts are those that the controller runs on hosts.
func Scripts() hosts.Scripts {
	return hosts.Scripts{Owner: "etcd", Files: scriptFiles, Settings: role()}
}

// script gives each script the data directory as $data, beside its own variables.
func (c *cluster) script(name string, vars hosts.Vars) hosts.Script {
	script := Scripts().Script(name, hosts.Vars{"data": c.spec.DataDir})
	maps.Copy(script.Vars, vars)
	return script
}
