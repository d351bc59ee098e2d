package addon

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"airlift.example/airlift/internal/manifest"
	"airlift.example/airlift/roles"
)

// DocumentName is the bundle's document that lists the addons whose roles are in its layers, as a list of Offers.
const DocumentName = "addons.json"

const declarationFile = "meta/airlift.yml"

var (
	// A name becomes that of a role, an nftables table and a directory.
	namePattern = regexp.MustCompile(`^[a-z][a-z0-9_]{0,31}$`)
	unitPattern = regexp.MustCompile(`^[A-Za-z0-9][\w.@-]*\.service$`)
	jobPattern  = regexp.MustCompile(`^\w[\w.-]*$`)
	pathPattern = regexp.MustCompile(`^(/[\w./~-]*)?$`)
)

// Offer is one version of an addon.
type Offer struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Declaration
}

// Declaration is what a role tells Airlift of itself, in meta/airlift.yml and meta/argument_specs.yml.
type Declaration struct {
	// Units are enabled, started and watched by Airlift.
	Units  []string  `json:"units,omitempty"  yaml:"units"`
	Ports  []Port    `json:"ports,omitempty"  yaml:"ports"`
	Health *Endpoint `json:"health,omitempty" yaml:"health"`
	Scrape *Scrape   `json:"scrape,omitempty" yaml:"scrape"`
	// Options are the settings that it takes.
	Options Options `json:"options,omitempty" yaml:"-"`
}

// Port is one on which an addon listens.
type Port struct {
	Port     int    `json:"port"     yaml:"port"`
	Protocol string `json:"protocol" yaml:"protocol"`
}

func (p Port) String() string { return fmt.Sprintf("%d/%s", p.Port, p.Protocol) }

// TCP returns such ports.
func TCP(numbers ...int) (ports []Port) {
	for _, number := range numbers {
		ports = append(ports, Port{Port: number, Protocol: "tcp"})
	}
	return ports
}

// Endpoint is an HTTP path at the host's private address.
type Endpoint struct {
	Port int    `json:"port"           yaml:"port"`
	Path string `json:"path,omitempty" yaml:"path"`
}

// Scrape is a job of Prometheus.
type Scrape struct {
	Job      string `json:"job" yaml:"job"`
	Endpoint `                  yaml:",inline"`
}

// Declare reads and checks the role of the named addon.
func Declare(name string, role fs.FS) (d Declaration, err error) {
	if !namePattern.MatchString(name) {
		return d, errors.New("an addon's name begins with a letter, and holds at most 32 of a-z, 0-9 and _")
	}
	if word, _, _ := strings.Cut(name, "_"); roles.IsReserved(word) {
		return d, fmt.Errorf("an addon's name cannot begin with %q, as Airlift's own files or variables do", word)
	}
	if err := d.read(role); err != nil {
		return d, fmt.Errorf("%s: %w", declarationFile, err)
	}
	d.Options, err = readOptions(name, role)
	return d, err
}

func (d *Declaration) read(role fs.FS) error {
	text, err := fs.ReadFile(role, declarationFile)
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("the role lacks this file, which declares its units and ports; it may be empty")
	}
	if err != nil {
		return err
	}
	documents, err := manifest.Documents(text)
	if err != nil {
		return err
	}
	// A port in a later document would not be limited to the VPC.
	for i, document := range documents {
		if i > 0 && document.Tag != "!!null" {
			return errors.New("it holds more than one YAML document")
		}
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(d); err != nil && !errors.Is(err, io.EOF) {
		return manifest.Explain(err, text)
	}
	for i := range d.Ports {
		if d.Ports[i].Protocol == "" {
			d.Ports[i].Protocol = "tcp"
		}
	}
	return d.check()
}

func (d *Declaration) check() error {
	for _, unit := range d.Units {
		if !unitPattern.MatchString(unit) {
			return fmt.Errorf("units: %q is not a name such as example.service", unit)
		}
	}
	for i, port := range d.Ports {
		switch {
		case port.Port < 1 || port.Port > 65535:
			return fmt.Errorf("ports[%d].port must be from 1 to 65535", i)
		case port.Protocol != "tcp" && port.Protocol != "udp":
			return fmt.Errorf("ports[%d].protocol must be tcp or udp", i)
		case slices.Contains(d.Ports[:i], port):
			return fmt.Errorf("ports: %s is listed twice", port)
		case len(d.Units) == 0:
			return errors.New("ports need units, since a unit loads the rules that limit them to the VPC before it starts")
		}
	}
	if d.Health != nil {
		if err := d.checkEndpoint("health", *d.Health); err != nil {
			return err
		}
	}
	if d.Scrape == nil {
		return nil
	}
	if !jobPattern.MatchString(d.Scrape.Job) {
		return errors.New("scrape.job is required, and holds only letters, digits, _, . and -")
	}
	return d.checkEndpoint("scrape", d.Scrape.Endpoint)
}

func (d *Declaration) checkEndpoint(field string, endpoint Endpoint) error {
	if !slices.Contains(d.Ports, Port{Port: endpoint.Port, Protocol: "tcp"}) {
		return fmt.Errorf("%s.port must be one of the TCP ports in ports", field)
	}
	if !pathPattern.MatchString(endpoint.Path) {
		return fmt.Errorf("%s.path must be a plain path such as /metrics", field)
	}
	return nil
}
