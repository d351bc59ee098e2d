// Package playbooks embeds Airlift's playbooks.
package playbooks

import (
	"embed"
	"io/fs"
)

//go:embed *.yml
var files embed.FS

// Files returns the playbooks, for agent.NewContent.
func Files() fs.FS { return files }
