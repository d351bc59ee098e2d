package addon

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"

	"airlift.example/airlift/internal/condition"
	"airlift.example/airlift/internal/hosts"
)

// Sighting is what answers on one host.
type Sighting struct {
	address string
	up      map[string]bool
}

// Observe runs each addon's health check at a host's private address. Its error tells of all that fail.
// It is for a host without drift, on which each addon's units are known to run.
func (c *Catalogue) Observe(ctx context.Context, host hosts.Host, addons []Addon, address string) (Sighting, error) {
	seen := Sighting{address, map[string]bool{}}
	var errs []error
	for _, a := range addons {
		var err error
		if health := c.Declaration(a).Health; health != nil {
			err = health.check(ctx, host, a.Name, address)
		}
		seen.up[a.Name] = err == nil
		errs = append(errs, condition.Wrap(condition.Degraded, err))
	}
	return seen, errors.Join(errs...)
}

// Status lists the addons that are healthy on all of a service's hosts, and each exporter that is.
func (c *Catalogue) Status(addons []Addon, sightings ...Sighting) Status {
	status := Status{Addons: []string{}, NodeExporterEndpoints: []string{}}
	for _, a := range addons {
		if !slices.ContainsFunc(sightings, func(host Sighting) bool { return !host.up[a.Name] }) {
			status.Addons = append(status.Addons, a.String())
		}
		scrape := c.Declaration(a).Scrape
		for _, host := range sightings {
			if a.Name == NodeExporter && scrape != nil && host.up[a.Name] {
				status.NodeExporterEndpoints = append(status.NodeExporterEndpoints, scrape.at(host.address))
			}
		}
	}
	return status
}

func (e Endpoint) at(address string) string { return net.JoinHostPort(address, strconv.Itoa(e.Port)) }

func (e Endpoint) check(ctx context.Context, host hosts.Host, name, address string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+e.at(address)+cmp.Or(e.Path, "/"), nil)
	if err != nil {
		return err
	}
	response, err := hosts.HTTPClient(host, new(tls.Config)).Do(request)
	if err != nil {
		return fmt.Errorf("%s does not answer: %w", name, err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s answers %s", name, response.Status)
	}
	return nil
}
