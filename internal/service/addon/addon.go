// Package addon knows the programs that can run beside a service. An addon NAME is the bundle's component NAME, with
// an Ansible role that is either in that layer or embedded as addon_NAME. The role "addons" runs them all.
package addon

import (
	"fmt"
	"regexp"
	"slices"

	"airlift.example/airlift/internal/resource"
)

// maxSettingsBytes bounds one addon's settings, as JSON.
const maxSettingsBytes = 64 << 10

var ansibleKey = regexp.MustCompile(`[{,]"__ansible\w*":`)

// NodeExporter is the addon whose endpoints have a status field of their own.
const NodeExporter = "node_exporter"

// Addon is a program that runs beside a service, on each of its hosts.
type Addon struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Settings are variables for its role. An empty map differs from none, since it clears them in a PUT.
	Settings map[string]any `json:"settings,omitzero"`
}

func (a Addon) String() string { return a.Name + "@" + a.Version }

// Status is the addons' part of a service's status.
type Status struct {
	Addons                []string `json:"addons"`
	NodeExporterEndpoints []string `json:"nodeExporterEndpoints"`
}

// Validate checks spec.addons by itself.
func Validate(p *resource.Problems, addons []Addon) {
	listed := map[string]bool{}
	for i, a := range addons {
		path := fmt.Sprintf("spec.addons[%d]", i)
		p.RequireText(path+".name", a.Name, 32)
		p.RequireText(path+".version", a.Version, 16)
		if listed[a.Name] {
			p.Add(path+".name", "%q is listed twice", a.Name)
		}
		listed[a.Name] = true
		settings := asJSON(a.Settings)
		if len(settings) > maxSettingsBytes {
			p.Add(path+".settings", "is larger than %d KiB", maxSettingsBytes>>10)
		}
		// Ansible reads a mapping with such a key as a value of another type.
		if ansibleKey.MatchString(settings) {
			p.Add(path+".settings", "cannot have a key that begins with __ansible")
		}
	}
}

// KeepAbsent returns the addons of a PUT, with all that it has left out taken from the old ones.
func KeepAbsent(sent, old []Addon) []Addon {
	if sent == nil {
		return old
	}
	for i, a := range sent {
		at := slices.IndexFunc(old, func(before Addon) bool { return before.Name == a.Name })
		if a.Settings == nil && at >= 0 {
			sent[i].Settings = old[at].Settings
		}
	}
	return sent
}
