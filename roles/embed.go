// Package roles embeds Airlift's Ansible roles.
package roles

import (
	"embed"
	"io/fs"
)

//go:embed */*
var files embed.FS

// Files returns the roles, for agent.NewContent.
func Files() fs.FS { return files }

//go:embed openvpn/files/ufw.sh
var ufwScript string

//go:embed openvpn/files/sysctls.sh
var sysctlsScript string

//go:embed openvpn/files/packages.sh
var packagesScript string

// PackagesScript returns the script that installs a VPN server's packages, for the preflight to simulate that.
func PackagesScript() string { return packagesScript }

// UndoScripts returns the scripts whose undo has been corrected since a release of
// Airlift put them on hosts, for agent.Host.ReleaseWith.
func UndoScripts() map[string]string {
	return map[string]string{"/etc/airlift-openvpn/ufw.sh": sysctlsScript + ufwScript}
}
