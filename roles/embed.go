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
