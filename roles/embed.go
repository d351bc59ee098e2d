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

// UndoScripts returns the scripts whose undo has been corrected since a release of
// Airlift put them on hosts, for agent.Host.ReleaseWith.
func UndoScripts() map[string]string {
	return map[string]string{"/etc/airlift-openvpn/ufw.sh": ufwScript}
}
