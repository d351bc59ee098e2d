// Package addon knows the programs that can run beside a service. An addon NAME
// is the role addon_NAME together with the bundle's component NAME.
package addon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"airlift.example/airlift/agent"
	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/resource"
)

const rolePrefix = "addon_"

// NodeExporter is the addon that Prometheus can scrape. Its endpoints have a status field of their own.
const NodeExporter = "node_exporter"

// Addon is a program that runs beside a service, on each of its hosts.
type Addon struct {
	Name    string `json:"name"`
	Version string `json:"version"`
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
	}
}

// Catalogue holds the addons that the roles define.
type Catalogue struct {
	manifest bundle.Manifest
	services map[string]service
}

// service is what a role declares in vars/main.yml, as ROLE_port and ROLE_unit.
type service struct {
	port int
	unit string
}

// Load reads the addons' roles.
func Load(roles fs.FS, manifest bundle.Manifest) (*Catalogue, error) {
	c := &Catalogue{manifest: manifest, services: map[string]service{}}
	names, err := fs.Glob(roles, rolePrefix+"*")
	if err != nil {
		return nil, err
	}
	for _, role := range names {
		text, err := fs.ReadFile(roles, role+"/vars/main.yml")
		if err != nil {
			return nil, err
		}
		var vars map[string]any
		if err := yaml.Unmarshal(text, &vars); err != nil {
			return nil, fmt.Errorf("role %s: %w", role, err)
		}
		port, hasPort := vars[role+"_port"].(int)
		unit, hasUnit := vars[role+"_unit"].(string)
		if !hasPort || !hasUnit {
			return nil, fmt.Errorf("role %[1]s must set %[1]s_port and %[1]s_unit", role)
		}
		c.services[strings.TrimPrefix(role, rolePrefix)] = service{port, unit}
	}
	return c, nil
}

// Names lists the addons that the bundle has.
func (c *Catalogue) Names() []string {
	lacking := func(name string) bool { return len(c.manifest.Versions(name)) == 0 }
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.services)), lacking)
}

// Admit checks that the addons are offered. One that is installed already stays
// acceptable even if the bundle no longer has it.
func (c *Catalogue) Admit(p *resource.Problems, wanted, installed []Addon) {
	var offered []Addon
	for _, name := range c.Names() {
		for _, version := range c.manifest.Versions(name) {
			offered = append(offered, Addon{Name: name, Version: version})
		}
	}
	for i := range wanted {
		wanted[i].Version = strings.TrimPrefix(wanted[i].Version, "v")
		if !slices.Contains(offered, wanted[i]) && !slices.Contains(installed, wanted[i]) {
			path := fmt.Sprintf("spec.addons[%d]", i)
			p.Add(path, "%q is not offered; the bundle has %s", wanted[i].String(), describe(offered))
		}
	}
}

func describe(addons []Addon) string {
	if len(addons) == 0 {
		return "no addons"
	}
	var names []string
	for _, a := range addons {
		names = append(names, a.String())
	}
	return strings.Join(names, ", ")
}

// Extend adds the addons to a service's run, and their ports to its needs.
func (c *Catalogue) Extend(run *agent.Run, needs *agent.Needs, addons []Addon) {
	names := []string{}
	// Sorted, so that their order in the spec is no input of the run.
	byName := func(a, b Addon) int { return strings.Compare(a.Name, b.Name) }
	for _, a := range slices.SortedFunc(slices.Values(addons), byName) {
		names = append(names, a.Name)
		run.Layers = append(run.Layers, agent.LayerRef{Name: a.Name, Version: a.Version})
		needs.Ports[c.services[a.Name].port] = c.services[a.Name].unit
	}
	run.Vars["airlift_addons"] = names
	needs.Layers = run.Layers
}

// Port returns the one on which an addon listens.
func (c *Catalogue) Port(name string) int { return c.services[name].port }

// Ports returns those on which the addons listen.
func (c *Catalogue) Ports(addons []Addon) []int {
	ports := []int{}
	for _, a := range addons {
		ports = append(ports, c.services[a.Name].port)
	}
	slices.Sort(ports)
	return ports
}

// Sighting is what answers on one host.
type Sighting struct {
	address string
	up      map[string]bool
}

// Observe asks each addon at a host's private address. Its error tells of all that do not answer.
func (c *Catalogue) Observe(
	ctx context.Context, client *http.Client, addons []Addon, address string,
) (Sighting, error) {
	seen := Sighting{address, map[string]bool{}}
	var errs []error
	for _, a := range addons {
		err := c.probe(ctx, client, a.Name, address)
		seen.up[a.Name] = err == nil
		errs = append(errs, condition.Wrap(condition.Degraded, err))
	}
	return seen, errors.Join(errs...)
}

// Status lists the addons that answer on all of a service's hosts, and each exporter that does.
func (c *Catalogue) Status(addons []Addon, hosts ...Sighting) Status {
	status := Status{Addons: []string{}, NodeExporterEndpoints: []string{}}
	for _, a := range addons {
		if !slices.ContainsFunc(hosts, func(host Sighting) bool { return !host.up[a.Name] }) {
			status.Addons = append(status.Addons, a.String())
		}
	}
	for _, host := range hosts {
		if host.up[NodeExporter] {
			status.NodeExporterEndpoints = append(status.NodeExporterEndpoints, c.endpoint(NodeExporter, host.address))
		}
	}
	return status
}

func (c *Catalogue) endpoint(name, address string) string {
	return net.JoinHostPort(address, strconv.Itoa(c.services[name].port))
}

func (c *Catalogue) probe(ctx context.Context, client *http.Client, name, address string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+c.endpoint(name, address)+"/", nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("%s does not answer: %w", name, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", name, response.Status)
	}
	return nil
}
