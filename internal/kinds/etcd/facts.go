package etcd

import (
	"fmt"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/hosts"
	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/service"
)

// These read what scripts/probe.sh has printed.

// probeScript is read once, since each host gets it at each resync.
var probeScript = sync.OnceValue(func() hosts.Script { return Scripts().Script("probe", nil) })

// probe asks for the routes to the peers only while something is to be done or is wrong.
func (c *cluster) probe(own *member) hosts.Script {
	script := probeScript()
	script.Vars = maps.Clone(script.Vars)
	script.Vars["data"] = c.spec.DataDir
	if sighting := c.lastFacts(own).Text("sighting"); sighting != "" {
		script.Vars["last_sighting"] = sighting
	}
	for _, m := range c.members {
		if m != own && !m.vacant() && c.Resource.Status.State != resource.Reconciled {
			script.Args = append(script.Args, m.address)
		}
	}
	return script
}

func (c *cluster) lastFacts(m *member) service.Facts {
	stored, _ := c.memory.facts.Load(m.key)
	facts, _ := stored.(service.Facts)
	return facts
}

// completeFacts adds what the probe has left out, and keeps those of a member that serves for the next pass.
func (c *cluster) completeFacts(m *member) {
	if m.Facts.Has("as-before") {
		maps.Copy(m.Facts, c.lastFacts(m))
		return
	}
	kept := service.Facts{}
	if m.Facts.Has("open") && !m.Facts.Has("stale") && m.fact("SubState") == "running" {
		for _, key := range []string{
			"sighting", "mount", "certificate", "running", "open", "SubState", "NRestarts", "InvocationID", "UnitFileState",
		} {
			kept[key] = m.Facts[key]
		}
	}
	c.memory.facts.Store(m.key, kept)
}

// runID differs for each start of etcd. It is empty while none runs.
func (m *member) runID() string {
	if !m.Facts.Has("running") {
		return ""
	}
	return m.fact("InvocationID")
}

func (m *member) uptime() time.Duration { return time.Duration(m.Facts.Int("uptime")) * time.Second }

// keepsExiting says that systemd has restarted etcd, and that this has not lasted.
func (m *member) keepsExiting() bool {
	restarts := m.Facts.Int("NRestarts")
	if m.Facts.Has("running") {
		return restarts >= 2 && m.uptime() < time.Minute
	}
	return restarts >= 1 && m.awaitsRestart()
}

func (m *member) awaitsRestart() bool { return strings.HasPrefix(m.fact("SubState"), "auto-restart") }

// freeBytes is what etcd's account may still write to the data's file system.
func (m *member) freeBytes() (free int64, known bool) {
	var blocks, blockSize, freeInodes, inodes int64
	if _, err := fmt.Sscan(m.Facts.Text("free"), &blocks, &blockSize, &freeInodes, &inodes); err != nil {
		return 0, false
	}
	// Some file systems count no inodes at all.
	if inodes > 0 && freeInodes == 0 {
		return 0, true
	}
	return blocks * blockSize, true
}

// lacks is false if the free space is not known.
func (m *member) lacks(bytes int64) bool {
	free, known := m.freeBytes()
	return known && free < bytes
}

// sizes returns those of the files and directories in the data directory that match a pattern, by name.
func (m *member) sizes(pattern string) map[string]int64 {
	found := map[string]int64{}
	for _, line := range m.Facts["size"] {
		var bytes int64
		_, name, _ := strings.Cut(line, " ")
		matches, _ := path.Match(pattern, name) // the patterns are constants
		if _, err := fmt.Sscan(line, &bytes); err == nil && matches {
			found[name] = bytes
		}
	}
	return found
}

func (m *member) sizeOf(patterns ...string) (total int64) {
	for _, pattern := range patterns {
		for _, bytes := range m.sizes(pattern) {
			total += bytes
		}
	}
	return total
}

// checkRoutes fails if the host would call a peer from an address that the peer's firewall drops.
func (c *cluster) checkRoutes(m *member) error {
	for _, route := range m.Facts["route"] {
		words := strings.Fields(route)
		at := slices.Index(words, "src")
		if at < 0 || at+1 == len(words) {
			continue
		}
		source, err := netip.ParseAddr(words[at+1])
		if err != nil || slices.ContainsFunc(c.vpc, func(within netip.Prefix) bool { return within.Contains(source) }) {
			continue
		}
		const message = "the host would call its peer %s from the address %s, which is outside the VPC"
		return condition.New(condition.PreflightFailed, message, words[0], source).
			WithRemedy("give its route to the VPC the source address %s", m.address).NeedsOperator()
	}
	return nil
}
