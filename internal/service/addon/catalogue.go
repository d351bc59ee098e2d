package addon

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"strings"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/resource"
)

const rolePrefix = "addon_"

// Catalogue holds the addons that the daemon knows.
type Catalogue struct {
	// offers are those of the bundle, in its order.
	offers []Offer
	// inLayer holds the NAME@VERSION of each whose layer has its role.
	inLayer map[string]bool
	// embedded is by name, and serves for any version.
	embedded map[string]Declaration
}

// Load reads the embedded roles and the bundle's list.
func Load(roles fs.FS, b *bundle.Bundle) (*Catalogue, error) {
	c := &Catalogue{inLayer: map[string]bool{}, embedded: map[string]Declaration{}}
	text, err := b.Document(DocumentName)
	if err == nil {
		err = json.Unmarshal(text, &c.offers)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the bundle's %s: %w", DocumentName, err)
	}
	for _, offer := range c.offers {
		c.inLayer[offer.addon().String()] = true
	}
	names, err := fs.Glob(roles, rolePrefix+"*")
	if err != nil {
		return nil, err
	}
	for _, role := range names {
		if err := c.addEmbedded(roles, role, b.Manifest); err != nil {
			return nil, fmt.Errorf("role %s: %w", role, err)
		}
	}
	return c, nil
}

func (c *Catalogue) addEmbedded(roles fs.FS, role string, manifest bundle.Manifest) error {
	files, err := fs.Sub(roles, role)
	if err != nil {
		return err
	}
	name := strings.TrimPrefix(role, rolePrefix)
	c.embedded[name], err = Declare(name, files)
	for _, version := range manifest.Versions(name) {
		if offer := (Offer{name, version, c.embedded[name]}); !c.inLayer[offer.addon().String()] {
			c.offers = append(c.offers, offer)
		}
	}
	return err
}

func (o Offer) addon() Addon { return Addon{Name: o.Name, Version: o.Version} }

// Names lists the addons that the bundle has.
func (c *Catalogue) Names() []string {
	var names []string
	for _, offer := range c.offers {
		names = append(names, offer.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (c *Catalogue) isOffered(a Addon) bool {
	return slices.ContainsFunc(c.offers, func(o Offer) bool { return o.Name == a.Name && o.Version == a.Version })
}

// Declaration takes that of another version for an installed addon that the bundle no longer has. Without any, it
// is empty.
func (c *Catalogue) Declaration(a Addon) Declaration {
	found := c.embedded[a.Name]
	for _, offer := range c.offers {
		if offer.Name == a.Name && offer.Version == a.Version {
			return offer.Declaration
		}
		if offer.Name == a.Name {
			found = offer.Declaration
		}
	}
	return found
}

// Admit checks that the addons are offered, that their settings are valid, and that no port is taken twice. The
// service's own ports are given. One that is installed already stays acceptable, whatever the bundle now says of it.
func (c *Catalogue) Admit(p *resource.Problems, wanted, installed []Addon, own ...Port) {
	holders := map[Port]string{}
	for _, port := range own {
		holders[port] = "the service itself"
	}
	for i := range wanted {
		a := &wanted[i]
		path := fmt.Sprintf("spec.addons[%d]", i)
		a.Version = strings.TrimPrefix(a.Version, "v")
		if len(a.Settings) == 0 {
			a.Settings = nil
		}
		switch {
		case slices.ContainsFunc(installed, func(before Addon) bool { return reflect.DeepEqual(before, *a) }):
		case !c.isOffered(*a):
			p.Add(path, "%q is not offered; the bundle has %s", a.String(), c.describeOffers())
			continue
		default:
			c.Declaration(*a).Options.check(p, path+".settings", a.Settings)
		}
		for _, port := range c.Declaration(*a).Ports {
			if holder, taken := holders[port]; taken {
				p.Add(path, "%s listens on port %s, as %s does", a.Name, port, holder)
			}
			holders[port] = a.Name
		}
	}
}

func (c *Catalogue) describeOffers() string {
	var names []string
	for _, offer := range c.offers {
		names = append(names, offer.addon().String())
	}
	return cmp.Or(strings.Join(names, ", "), "no addons")
}

// Installation is one entry of the variable airlift_addons, as the role "addons" describes it.
type Installation struct {
	Name     string         `json:"name"`
	Embedded bool           `json:"embedded"`
	Units    []string       `json:"units"`
	Ports    []Port         `json:"ports"`
	Settings map[string]any `json:"settings"`
}

// Extend adds the addons to a service's run, and their ports to its needs.
func (c *Catalogue) Extend(run *agent.Run, needs *agent.Needs, addons []Addon) {
	installations := []Installation{}
	// Sorted, so that their order in the spec is no input of the run.
	byName := func(a, b Addon) int { return strings.Compare(a.Name, b.Name) }
	for _, a := range slices.SortedFunc(slices.Values(addons), byName) {
		declared := c.Declaration(a)
		settings := map[string]any{}
		maps.Copy(settings, a.Settings)
		maps.Copy(run.Vars, a.Settings)
		installations = append(installations, Installation{
			Name:     a.Name,
			Embedded: !c.inLayer[a.String()],
			Units:    append([]string{}, declared.Units...),
			Ports:    append([]Port{}, declared.Ports...),
			Settings: settings,
		})
		run.Layers = append(run.Layers, agent.LayerRef{Name: a.Name, Version: a.Version})
		declared.needPorts(needs)
	}
	run.Vars["airlift_addons"] = installations
	needs.Layers = run.Layers
}

func (d Declaration) needPorts(needs *agent.Needs) {
	if needs.UDPPorts == nil {
		needs.UDPPorts = map[int]string{}
	}
	for _, port := range d.Ports {
		if port.Protocol == "udp" {
			needs.UDPPorts[port.Port] = d.Units[0]
		} else {
			needs.Ports[port.Port] = d.Units[0]
		}
	}
}

// Ports returns those on which the addons listen, in order.
func (c *Catalogue) Ports(addons []Addon) []Port {
	ports := []Port{}
	for _, a := range addons {
		ports = append(ports, c.Declaration(a).Ports...)
	}
	slices.SortFunc(ports, func(a, b Port) int { return cmp.Or(a.Port-b.Port, cmp.Compare(a.Protocol, b.Protocol)) })
	return ports
}
