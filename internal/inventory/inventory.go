// Package inventory reads an Ansible inventory, and turns its hosts into Machines.
//
// It follows ansible-core in syntax and in the precedence of variables, but evaluates no Jinja and runs no plugin. An
// inventory may hold passwords anywhere, so errors name a place and never quote a value.
package inventory

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

const (
	maxHosts  = 50_000
	maxGroups = 10_000
	// maxDepth bounds how deeply groups are nested.
	maxDepth = 50

	allGroup       = "all"
	ungroupedGroup = "ungrouped"
)

// Inventory is the hosts and groups of one file.
type Inventory struct {
	// Hosts are in the order in which they first appear.
	Hosts []*Host

	hosts  map[string]*Host
	groups map[string]*group
}

// Host is one host of an inventory.
type Host struct {
	Name string

	layers
	parents []*group
}

type group struct {
	name string
	layers
	parents []*group
	// depth is the length of the longest way to the group "all".
	depth int
}

// layers are the variables of a host or a group.
type layers struct {
	inline Variables
	// fromFiles are those of host_vars or group_vars.
	fromFiles Variables
	// encrypted lists the files there that only Ansible Vault can read.
	encrypted []string
}

func newInventory() *Inventory {
	inv := &Inventory{hosts: map[string]*Host{}, groups: map[string]*group{}}
	for _, name := range []string{allGroup, ungroupedGroup} {
		inv.groups[name] = &group{name: name, layers: layers{inline: Variables{}}}
	}
	return inv
}

func (inv *Inventory) group(name string) (*group, error) {
	if g, found := inv.groups[name]; found {
		return g, nil
	}
	if len(inv.groups) >= maxGroups {
		return nil, fmt.Errorf("there are more than %d groups", maxGroups)
	}
	g := &group{name: name, layers: layers{inline: Variables{}}}
	inv.groups[name] = g
	return g, nil
}

// addHosts puts the hosts of a pattern such as db[01:03]:2222 in a group.
func (inv *Inventory) addHosts(g *group, pattern string, variables Variables) error {
	names, port, err := expandPattern(pattern)
	if err != nil {
		return err
	}
	for _, name := range names {
		host, found := inv.hosts[name]
		if !found {
			if len(inv.Hosts) >= maxHosts {
				return fmt.Errorf("there are more than %d hosts", maxHosts)
			}
			host = &Host{Name: name, layers: layers{inline: Variables{}}}
			// Ansible takes the port only where it first meets the host.
			if port != "" {
				host.inline["ansible_port"] = Value{Text: port}
			}
			inv.hosts[name] = host
			inv.Hosts = append(inv.Hosts, host)
		}
		host.parents = appendNew(host.parents, g)
		maps.Copy(host.inline, variables)
	}
	return nil
}

func appendNew(groups []*group, g *group) []*group {
	if slices.Contains(groups, g) {
		return groups
	}
	return append(groups, g)
}

// finish applies what Ansible implies: all groups are in "all", and a host that is in no other is "ungrouped".
func (inv *Inventory) finish() error {
	all := inv.groups[allGroup]
	ungrouped := inv.groups[ungroupedGroup]
	if len(all.parents) > 0 {
		return fmt.Errorf("the group all cannot be a child of %s", all.parents[0].name)
	}
	names := slices.Sorted(maps.Keys(inv.groups))
	for _, name := range names {
		if g := inv.groups[name]; g != all && len(g.parents) == 0 {
			g.parents = []*group{all}
		}
	}
	for _, name := range names {
		if err := inv.groups[name].findDepth(nil); err != nil {
			return err
		}
	}
	for _, host := range inv.Hosts {
		host.parents = slices.DeleteFunc(host.parents, func(g *group) bool { return g == all || g == ungrouped })
		if len(host.parents) == 0 {
			host.parents = []*group{ungrouped}
		}
	}
	return nil
}

func (g *group) findDepth(descendants []*group) error {
	if slices.Contains(descendants, g) {
		return fmt.Errorf("the group %s is among its own children", g.name)
	}
	if g.depth > 0 {
		return nil
	}
	depth := 0
	for _, parent := range g.parents {
		if err := parent.findDepth(append(descendants, g)); err != nil {
			return err
		}
		depth = max(depth, parent.depth+1)
	}
	if depth > maxDepth {
		return fmt.Errorf("the group %s is nested more than %d deep", g.name, maxDepth)
	}
	g.depth = depth
	return nil
}

func (g *group) priority() int {
	priority, err := strconv.Atoi(g.inline["ansible_group_priority"].Text)
	if err != nil {
		return 1
	}
	return priority
}

// ancestors returns the host's groups and theirs, so that a later one's variables win.
func (h *Host) ancestors() []*group {
	found := map[*group]bool{}
	for queue := slices.Clone(h.parents); len(queue) > 0; queue = queue[1:] {
		if g := queue[0]; !found[g] {
			found[g] = true
			queue = append(queue, g.parents...)
		}
	}
	return slices.SortedFunc(maps.Keys(found), func(a, b *group) int {
		return cmp.Or(cmp.Compare(a.depth, b.depth), cmp.Compare(a.priority(), b.priority()), cmp.Compare(a.name, b.name))
	})
}

// Groups returns the names of the host's groups and of their parents, without the two that Ansible implies.
func (h *Host) Groups() []string {
	var names []string
	for _, g := range h.ancestors() {
		if g.name != allGroup && g.name != ungroupedGroup {
			names = append(names, g.name)
		}
	}
	slices.Sort(names)
	return names
}

// Variables returns what holds for the host. Even group_vars/all wins over any group's variables in the inventory.
func (h *Host) Variables() Variables {
	merged := Variables{}
	groups := h.ancestors()
	for _, g := range groups {
		maps.Copy(merged, g.inline)
	}
	for _, g := range groups {
		maps.Copy(merged, g.fromFiles)
	}
	maps.Copy(merged, h.inline)
	maps.Copy(merged, h.fromFiles)
	return merged
}

// setsOutsideGroupVars tells whether the inventory itself or host_vars sets a variable for the host.
func (h *Host) setsOutsideGroupVars(name string) bool {
	inGroup := slices.ContainsFunc(h.ancestors(), func(g *group) bool { return g.inline.has(name) })
	return inGroup || h.inline.has(name) || h.fromFiles.has(name)
}

func (h *Host) encryptedFiles() []string {
	var files []string
	for _, g := range h.ancestors() {
		files = append(files, g.encrypted...)
	}
	return append(files, h.encrypted...)
}
